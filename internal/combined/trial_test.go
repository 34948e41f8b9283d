package combined

import (
	"cmp"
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
	"github.com/shoal-ecs/shoal/plugins/relations"
)

const (
	quickSeed, quickOperations = 1, 200_000
	trialTicks                 = 150
)

var (
	firstSeed   = flag.Uint64("seed", quickSeed, "the seed of the first world that is held to the model; each gives the next")
	leastOps    = flag.Int("operations", quickOperations, "hold worlds to the model until this many operations have changed them")
	allRestless = flag.Bool("restless", false, "disturb every world in every tick, which is much slower")
)

func TestEveryPluginAtOnceAgreesWithTheModel(t *testing.T) {
	sum := runTrials(t, *allRestless, func(sum *tally) bool { return sum.total < *leastOps })
	if *leastOps >= quickOperations {
		assert.Positive(t, sum.updates)
	}
}

// The test above spends most of its time on plain operations, so a short run of it
// would miss some disturbances.
func TestEveryDisturbanceLeavesTheRoomRight(t *testing.T) {
	const giveUp = 200 // worlds
	sum := runTrials(t, true, func(sum *tally) bool { return sum.missed() != nil && sum.worlds < giveUp })
	if !t.Failed() {
		assert.Empty(t, sum.missed())
	}
}

// runTrials holds one world after another to the model, for as long as more says.
func runTrials(t *testing.T, restless bool, more func(*tally) bool) *tally {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // a world is a few megabytes
	sum, began := &tally{done: map[string]int{}, met: map[string]int{}}, time.Now()
	seed := *firstSeed
	defer func() {
		if t.Failed() {
			t.Logf("to repeat: go test ./internal/combined -run Model -seed %d -operations 1 -restless=%t", seed, restless)
		}
	}()
	for ; more(sum); seed = rand.New(rand.NewPCG(seed, 1)).Uint64() {
		if runTrial(t, seed, restless, sum); t.Failed() {
			return sum
		}
	}
	t.Logf("%v; %.0f operations a second", sum, float64(sum.total)/time.Since(began).Seconds())
	return sum
}

// A tally counts as operations only the test's own calls that changed a world.
type tally struct {
	done, met                      map[string]int // operations, and the situations that they were made in
	total, queued, idle            int
	worlds, ticks, checks, updates int
}

func (t *tally) count(name string) {
	t.done[name]++
	t.total++
}

func (t *tally) calls() int { return t.total + t.idle }

func (t *tally) meet(situation string) { t.met[situation]++ }

// missed returns the operations and the situations that a run has yet to try.
func (t *tally) missed() (missed []string) {
	all := []string{
		"together", "roll-back", "rewind", "rewind-journal", "restore", "restart",
		"probe in a single change", "probe in a bulk change", "probe in the queue", "probe in settling",
		"panic in a rewind", "panic in a roll-back", "made in a rewind", "made in a roll-back",
		"a full check inside changed",
	}
	for _, at := range slices.Concat(panicSites, historySites) {
		all = append(all, "panic in "+string(at))
	}
	for _, kind := range lateKinds {
		all = append(all, "made "+kind.name)
	}
	for _, r := range runaways {
		all = append(all, "runaway through "+r.name)
	}
	for _, op := range operations {
		all = append(all, op.name)
	}
	for _, name := range all {
		if t.done[name]+t.met[name] == 0 {
			missed = append(missed, name)
		}
	}
	return missed
}

func listCounts(counts map[string]int) string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		list = append(list, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(list, ", ")
}

func (t *tally) String() string {
	return fmt.Sprintf("met: %s\n%d operations (%s), %d of them in a held world; %d more calls changed nothing; "+
		"%d worlds, %d ticks, %d full checks, %d of the mirror",
		listCounts(t.met), t.total, listCounts(t.done), t.queued, t.idle, t.worlds, t.ticks, t.checks, t.updates)
}

// A trial is one world's life beside its model.
type trial struct {
	*subject
	habits
	model *model
	dice  *rand.Rand
	tally *tally

	script   func() // what the input system does in this tick
	barred   traits // of the operations that must not be chosen now
	cascades int    // that have been abandoned
	serials  Serial
	trail    []call // since the tick began

	past       []*model // at the end of each tick that can be rewound to
	saved      []byte
	savedModel *model
	checkpoint database.Checkpoint // of the second journal
	unsealed   database.Checkpoint // from after the last seal
	marked     *model              // at that checkpoint, or nil if it cannot be reached

	podium    []core.Key // the model's leaders, during a check
	values    []database.Value
	got, want []core.Key
	images    map[Serial]core.Key
}

type call struct {
	name       string
	key, other core.Key
}

func (c call) String() string { return fmt.Sprintf("%s(%v, %v)", c.name, c.key, c.other) }

func runTrial(t *testing.T, seed uint64, restless bool, sum *tally) {
	dice := rand.New(rand.NewPCG(seed, 0))
	tr := &trial{habits: newHabits(dice, restless), model: new(model), dice: dice, tally: sum, images: map[Serial]core.Key{}}
	defer func() {
		if failure := recover(); failure != nil {
			t.Errorf("%v\n%s", failure, debug.Stack())
		}
		if t.Failed() {
			t.Logf("in tick %d, after %v", tr.model.tick, tr.trail)
		}
		if cloneProbe.Store(nil); tr.subject != nil && !tr.Held() {
			tr.close()
		}
	}()
	sum.worlds++
	tr.open(t, false)
	tr.saved, tr.savedModel = tr.blank, tr.model
	tr.load() // undoes the ticks that the client took to join, whose number varies
	for range trialTicks {
		if tr.step(); t.Failed() {
			return
		}
		tr.timeTravel()
	}
	tr.lastTick()
}

// open gives the trial a new room. One that will load links of Likes must know of them.
func (tr *trial) open(t *testing.T, withLikes bool) {
	tr.subject = openSubject(t, tr.dice, tr.probed, func(core.Step) {
		if tr.script != nil {
			tr.script()
		}
	})
	if withLikes {
		tr.likes = relations.Many[Likes](tr.DB)
	}
}

func (tr *trial) step() {
	tr.trail = tr.trail[:0]
	tr.tally.ticks++
	tr.model.tick++
	tr.model.burn()
	tr.script = func() { tr.play(tr.dice.IntN(tr.pace)) }
	must(tr.room.Step())
	if tr.script = nil; tr.t.Failed() {
		return
	}
	m := tr.model
	m.update()
	tr.checkMirror() // an update leaves before the timeline's last turn
	m.burn()
	tr.verify()
	must(tr.Check())
	tr.past = append(tr.past[max(0, len(tr.past)-rememberedTicks):], m.clone())
	for closing := tr.dice.IntN(3) == 0; closing && len(tr.late) != 0; {
		tr.closeOldestLate()
	}
}

// play makes about so many calls: most by themselves, and some with the world held or together.
//
// In one stretch of sixteen, it also rolls calls back and arms the probe. Each of those can have
// the database plan every change again, which costs far less if they come in bursts.
func (tr *trial) play(calls int) {
	disturbed := tr.restless || tr.dice.IntN(16) == 0
	for end := tr.tally.calls() + calls; tr.tally.calls() < end && !tr.t.Failed(); {
		switch n := tr.dice.IntN(1024); {
		case n < 48:
			tr.queue(1 + tr.dice.IntN(12))
		case n < 58:
			tr.settle()
		case n < 59:
			tr.settleWatched()
		case n < 60:
			tr.settleAndVerify()
		case n < 66:
			tr.together(1 + tr.dice.IntN(12))
		case n < 68 && tr.shadow != nil:
			tr.shadow.read()
		case n >= 900 && disturbed:
			tr.disturb()
		default:
			tr.operate()
		}
	}
}

func (tr *trial) disturb() {
	switch n := tr.dice.IntN(16); {
	case n == 0:
		tr.attempt()
	case !tr.probed:
	case n < 10:
		tr.panicInChange()
	default:
		tr.makeInChange()
	}
}

func (tr *trial) settle() {
	tr.trail = append(tr.trail, call{name: "settle"})
	tr.Settle()
	tr.model.settle()
}

func (tr *trial) settleAndVerify() {
	tr.settle()
	tr.verify()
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

// together makes calls as one change, in which each entity moves at most once.
func (tr *trial) together(calls int) {
	m, before := tr.model, tr.model.clone()
	tr.trail = append(tr.trail, call{name: "together"})
	tr.Together(func() {
		for range calls {
			tr.operateWith(merges)
		}
	})
	for i := range m.entities {
		m.react(&m.entities[i], cmp.Or(before.find(m.entities[i].key), new(entity)))
	}
	tr.tally.count("together")
	// The model does not know whether a health that is gone was written first, which
	// would show if it came back before the world settled.
	tr.settle()
}

func (tr *trial) operate()                     { tr.operateAmong(0, 0) }
func (tr *trial) operateWith(wanted traits)    { tr.operateAmong(wanted, 0) }
func (tr *trial) operateWithout(barred traits) { tr.operateAmong(0, barred) }

func (tr *trial) operateAmong(wanted, barred traits) {
	if barred |= tr.barred; len(tr.model.entities) >= tr.crowd {
		barred |= grows
	}
	if tr.Held() {
		wanted |= queues
	}
	var op *operation
	for op == nil || op.traits&(wanted|barred) != wanted {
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
