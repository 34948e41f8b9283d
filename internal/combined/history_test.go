package combined

// The ways back: the timeline's rewind, a restore, a restart from a save, and the
// rewind of a second journal, within a tick or across ticks. Any of them may meet
// a panic, or a callback that makes a late object.

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A counter is a plain database.State.
type counter struct {
	value uint64
	probe *probe
}

func (c *counter) MarshalBinary() ([]byte, error) {
	c.probe.pass(inMarshal, core.Key{})
	return binary.AppendUvarint(nil, c.value), nil
}

// UnmarshalBinary panics, if at all, when it has done its work. So a rewind that
// goes on must be whole, and one that gives up must put the old value back.
func (c *counter) UnmarshalBinary(data []byte) error {
	c.value, _ = binary.Uvarint(data)
	c.probe.pass(inUnmarshal, core.Key{})
	return nil
}

// historySites are passed on the way back. They are listed often enough to be met
// about as often as the subscribers' together.
var historySites = slices.Repeat([]site{inHistory, inMarshal, inUnmarshal}, 4)

// timeTravel now and then saves the world between two ticks, or takes it back.
func (tr *trial) timeTravel() {
	var name string
	switch n := tr.dice.IntN(600 * tr.calm); {
	case n < 15:
		tr.save()
		return
	case n < 60 && len(tr.past) > 1:
		name = "rewind"
		tr.rewind()
	case n < 60:
		return
	case n < 70:
		name = "restore"
		tr.goBack(name, tr.savedModel, func() error { return snapshots.Unmarshal(tr.DB, tr.saved) }, func() {
			tr.past, tr.marked = []*model{tr.savedModel}, nil
		})
	case n < 75:
		name = "restart"
		tr.restart()
	case n < 105 && tr.journal != nil:
		tr.mark()
		return
	case n < 200 && tr.marked != nil:
		name = "rewind-journal"
		tr.rewindToMark()
	default:
		return
	}
	tr.tally.count(name)
}

// goBack makes a call that should bring back a past, and calls arrived if it has. Only
// a panic in a state's own methods may stop the call, which must then change nothing.
func (tr *trial) goBack(name string, past *model, back func() error, arrived func()) {
	tr.trail = append(tr.trail, call{name: name})
	epoch := tr.Epoch()
	var at site
	switch n := tr.dice.IntN(4); {
	case tr.probed && n == 1:
		at = oneOf(tr.dice, slices.Concat(panicSites, historySites)...)
		tr.armPanic(at)
		tr.guard(func() {
			must(back())
			tr.Settle()
		})
		if tr.probe.disarm() {
			tr.tally.meet("panic in " + string(at))
			tr.tally.meet("panic in a " + name)
		}
	case tr.probed && n == 2:
		tr.armLate(oneOf(tr.dice, append(slices.Clip(subscriberSites), inHistory)...), tr.dice.IntN(3))
		must(back())
		if tr.probe.disarm() {
			tr.tally.meet("made in a " + name)
		}
	default:
		must(back())
	}
	if tr.Epoch() != epoch {
		tr.model = past.clone()
		arrived()
	} else if !tr.probe.fired || at != inMarshal && at != inUnmarshal {
		panic("the " + name + " did not happen")
	}
	tr.Settle()
	tr.verify()
	tr.noteSeal()
}

func (tr *trial) rewind() {
	past := tr.past[:1+tr.dice.IntN(len(tr.past)-1)]
	then := past[len(past)-1]
	tr.goBack("rewind", then, func() error { return tr.line.Rewind(time.Duration(then.tick) * tick) }, func() {
		if tr.past = past; tr.marked != nil && tr.marked.tick >= then.tick {
			tr.marked = nil
		}
	})
}

func (tr *trial) save() {
	if tr.dice.IntN(2) == 0 && tr.probed {
		tr.probe.arm(inMarshal, 0, func(core.Key) { panic(errInjected) })
		tr.guard(func() {
			_, err := snapshots.Marshal(tr.DB)
			must(err)
		})
		expect("a save's marshalling the state", core.Key{}, tr.probe.disarm(), true)
		tr.tally.meet("panic in " + string(inMarshal))
	}
	data, err := snapshots.Marshal(tr.DB)
	must(err)
	tr.saved, tr.savedModel = data, tr.model.clone()
}

// restart resumes in a new room, which may store its components otherwise.
func (tr *trial) restart() {
	tr.save()
	if tr.lastTick(); tr.t.Failed() {
		return
	}
	old := tr.subject
	tr.subject = nil
	old.close()
	tr.open(old.t, old.likes != nil)
	tr.load()
}

func (tr *trial) load() {
	tr.trail = append(tr.trail, call{name: "load"})
	must(snapshots.Unmarshal(tr.DB, tr.saved))
	tr.model, tr.past, tr.marked = tr.savedModel.clone(), []*model{tr.savedModel}, nil
	tr.unsealed = tr.Journal().Checkpoint()
	tr.verify()
}

// noteSeal gives up the past if a panic in Clone has sealed the journals.
func (tr *trial) noteSeal() {
	if tr.Journal().Sealed(tr.unsealed) {
		tr.past, tr.marked, tr.unsealed = nil, nil, tr.Journal().Checkpoint()
	}
}

// mark has the second journal keep the end of this tick, and nothing earlier.
func (tr *trial) mark() {
	checkpoint, err := tr.journal.FullCheckpoint()
	must(err)
	tr.journal.Forget(checkpoint)
	tr.checkpoint, tr.marked = checkpoint, tr.past[len(tr.past)-1]
}

// rewindToMark goes back behind the timeline's back, perhaps beyond its window.
func (tr *trial) rewindToMark() {
	tr.goBack("rewind-journal", tr.marked, func() error { return tr.journal.Rewind(tr.checkpoint) }, func() {
		if at := slices.Index(tr.past, tr.marked); at >= 0 {
			tr.past = tr.past[:at+1]
		} else {
			tr.past = []*model{tr.marked}
		}
	})
}

// attempt makes some calls as a transaction that fails: a journal undoes them all.
func (tr *trial) attempt() {
	tr.settle()
	journal := tr.journal
	if journal == nil {
		journal = tr.newJournal()
		defer journal.Close()
	}
	checkpoint, err := journal.FullCheckpoint()
	must(err)
	if tr.marked == nil {
		journal.Forget(checkpoint)
	}
	before := tr.model.clone()
	tr.trail = append(tr.trail, call{name: "checkpoint"})
	for range 1 + tr.dice.IntN(12) {
		if tr.operate(); tr.dice.IntN(8) == 0 {
			tr.settle()
		}
	}
	tr.goBack("roll-back", before, func() error { return journal.Rewind(checkpoint) }, func() {})
	tr.tally.count("roll-back")
}

func (s *subject) newJournal() *database.Journal {
	journal, err := s.NewJournal()
	must(err)
	must(journal.IncludeAll())
	return journal
}
