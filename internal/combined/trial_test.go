package combined

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const (
	quickSeed, quickOperations = 1, 200_000
	trialTicks                 = 150
)

var (
	firstSeed = flag.Uint64("seed", quickSeed, "the seed of the first world that is held to the model; each gives the next")
	leastOps  = flag.Int("operations", quickOperations, "hold worlds to the model until this many operations have changed them")
)

func TestEveryPluginAtOnceAgreesWithTheModel(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // a world is a few megabytes
	sum, began := &tally{done: map[string]int{}}, time.Now()
	seed := *firstSeed
	defer func() {
		if t.Failed() {
			t.Logf("to repeat: go test ./internal/combined -run Model -seed %d -operations 1", seed)
		}
	}()
	for ; sum.total < *leastOps; seed = rand.New(rand.NewPCG(seed, 1)).Uint64() {
		if runTrial(t, seed, sum); t.Failed() {
			return
		}
	}
	if *firstSeed == quickSeed && *leastOps >= quickOperations {
		assert.Len(t, sum.done, len(operations)+3, "every operation, rewinding, restoring and restarting have been tried")
		assert.Positive(t, sum.updates)
	}
	t.Logf("%v; %.0f operations a second", sum, float64(sum.total)/time.Since(began).Seconds())
}

// A tally counts as operations only the test's own calls that changed a world.
type tally struct {
	done                           map[string]int
	total, queued, idle            int
	worlds, ticks, checks, updates int
}

func (t *tally) count(name string) {
	t.done[name]++
	t.total++
}

func (t *tally) String() string {
	var kinds []string
	for _, name := range slices.Sorted(maps.Keys(t.done)) {
		kinds = append(kinds, fmt.Sprint(name, " ", t.done[name]))
	}
	return fmt.Sprintf("%d operations (%s), %d of them in a held world; %d more calls changed nothing; "+
		"%d worlds, %d ticks, %d full checks, %d of the mirror",
		t.total, strings.Join(kinds, ", "), t.queued, t.idle, t.worlds, t.ticks, t.checks, t.updates)
}

// A trial is one world's life beside its model.
type trial struct {
	*subject
	habits
	model *model
	dice  *rand.Rand
	tally *tally

	playing bool
	serials Serial
	trail   []call // since the tick began

	past       []*model // at the end of each tick that can be rewound to
	saved      []byte
	savedModel *model

	values    []database.Value
	got, want []core.Key
	images    map[Serial]core.Key
}

type call struct {
	name       string
	key, other core.Key
}

func (c call) String() string { return fmt.Sprintf("%s(%v, %v)", c.name, c.key, c.other) }

func runTrial(t *testing.T, seed uint64, sum *tally) {
	dice := rand.New(rand.NewPCG(seed, 0))
	tr := &trial{habits: newHabits(dice), model: new(model), dice: dice, tally: sum, images: map[Serial]core.Key{}}
	defer func() {
		if failure := recover(); failure != nil {
			t.Errorf("tick %d: %v\nafter %v\n%s", tr.model.tick, failure, tr.trail, debug.Stack())
		}
		if tr.subject != nil && !tr.Held() {
			tr.close()
		}
	}()
	sum.worlds++
	tr.subject = openSubject(t, dice, tr.input)
	tr.saved, tr.savedModel = tr.blank, tr.model
	tr.restore() // undoes the ticks that the client took to join, whose number varies
	for range trialTicks {
		if tr.step(); t.Failed() {
			return
		}
		tr.timeTravel()
	}
}

func (tr *trial) step() {
	m := tr.model
	tr.trail = tr.trail[:0]
	tr.tally.ticks++
	m.tick++
	m.burn()
	tr.playing = true
	must(tr.room.Step())
	tr.playing = false
	m.update()
	tr.checkMirror() // an update leaves before the timeline's last turn
	m.burn()
	tr.verify()
	tr.past = append(tr.past[max(0, len(tr.past)-rememberedTicks):], m.clone())
}

// input makes a tick's calls, some of them in runs with the world held, as it is
// in a loop.
func (tr *trial) input(core.Step) {
	if !tr.playing {
		return
	}
	for left := tr.dice.IntN(tr.pace); left > 0; left-- {
		switch n := tr.dice.IntN(512); {
		case n < 24:
			burst := min(left, 1+tr.dice.IntN(12))
			tr.queue(burst)
			left -= burst - 1
		case n < 32:
			tr.trail = append(tr.trail, call{name: "settle"})
			tr.Settle()
			if tr.model.settle(); n == 24 {
				tr.verify()
			}
		default:
			tr.operate()
		}
	}
}

func (tr *trial) queue(calls int) {
	count := tr.Count()
	tr.trail = append(tr.trail, call{name: "hold"})
	tr.Hold()
	for range calls {
		tr.operate()
	}
	expect("the count of a held world", core.Key{}, tr.Count(), count)
	tr.trail = append(tr.trail, call{name: "release"})
	tr.Release()
}

func (tr *trial) operate() {
	var op *operation
	for op == nil || tr.Held() && op.traits&queues == 0 || op.traits&grows != 0 && len(tr.model.entities) >= tr.crowd {
		op = tr.deck[tr.dice.IntN(len(tr.deck))]
	}
	key, other := tr.anyone(), tr.anyone()
	tr.trail = append(tr.trail, call{op.name, key, other})
	if !op.do(tr, key, other) {
		tr.tally.idle++
		return
	}
	if tr.tally.count(op.name); tr.Held() {
		tr.tally.queued++
	} else {
		expect("the count", key, tr.Count(), len(tr.model.entities))
	}
}

// timeTravel now and then saves the world between two ticks, or takes it back.
func (tr *trial) timeTravel() {
	var name string
	switch n := tr.dice.IntN(600 * tr.calm); {
	case n < 15:
		tr.save()
		return
	case n < 60:
		name = "rewind"
		tr.past = tr.past[:1+tr.dice.IntN(len(tr.past)-1)]
		tr.model = tr.past[len(tr.past)-1].clone()
		tr.trail = append(tr.trail, call{name: name})
		must(tr.line.Rewind(time.Duration(tr.model.tick) * tick))
		tr.verify()
	case n < 70:
		name = "restore"
		tr.restore()
	case n < 76:
		name = "restart" // in a room that may store its components otherwise
		tr.save()
		old := tr.subject
		tr.subject = nil
		old.close()
		tr.subject = openSubject(old.t, tr.dice, tr.input)
		tr.restore()
	default:
		return
	}
	tr.tally.count(name)
}

func (tr *trial) save() {
	data, err := snapshots.Marshal(tr.DB)
	must(err)
	tr.saved, tr.savedModel = data, tr.model.clone()
}

func (tr *trial) restore() {
	tr.trail = append(tr.trail, call{name: "restore"})
	must(snapshots.Unmarshal(tr.DB, tr.saved))
	tr.model, tr.past = tr.savedModel.clone(), []*model{tr.savedModel}
	tr.verify()
}
