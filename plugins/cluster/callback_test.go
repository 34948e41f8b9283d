package cluster_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A Fuse is a component whose methods panic if it names them.
type Fuse struct{ In string }

// defused lets a Fuse be unmarshalled after all. Only one test unmarshals any.
var defused atomic.Bool

func (f Fuse) blow(in string) {
	if f.In == in {
		panic("a bug in " + in)
	}
}

func (f Fuse) Clone() Fuse { f.blow("Clone"); return f }

func (f Fuse) MarshalBinary() ([]byte, error) { f.blow("Marshal"); return []byte(f.In), nil }

func (f *Fuse) UnmarshalBinary(data []byte) error {
	if f.In = string(data); !defused.Load() {
		f.blow("Unmarshal")
	}
	return nil
}

func TestAPanicInOneDepartureHoldsUpNoOther(t *testing.T) {
	p := newHarbour(t).join()
	north, south := p.open("north", app.Component[Fuse]()), p.open("south")
	for _, in := range []string{"Clone", "Marshal"} {
		north.do(func(db *database.DB) {
			bomb := db.Spawn(database.Register[Fuse](db).Of(Fuse{in}))
			var refusal error
			direct := db.Guard(func() { refusal = north.gate.Send(bomb, "south") })
			queued := db.Guard(func() {
				db.Hold()
				check(north.gate.Send(bomb, "south"))
				check(north.gate.Send(db.Spawn(), "south"))
				db.Release()
			})
			assert.Contains(t, fmt.Sprint(refusal), "panicked")
			assert.Contains(t, fmt.Sprint(direct), "a bug in "+in)
			assert.Contains(t, fmt.Sprint(queued), "a bug in "+in)
			assert.True(t, db.Destroy(bomb), "it has stayed")
			assert.NotZero(t, north.gate.PendingCount())
		})
	}
	require.False(t, t.Failed())
	north.drainInto(south)
	assert.Equal(t, []int{0, 2}, []int{north.count(), south.count()})
}

func TestAHandOffWhoseUnmarshallerPanicsIsKept(t *testing.T) {
	p := newHarbour(t).join()
	defused.Store(false)
	north, south := p.open("north", app.Component[Fuse]()), p.open("south", app.Component[Fuse]())
	north.do(func(db *database.DB) {
		check(north.gate.Send(db.Spawn(database.Register[Fuse](db).Of(Fuse{"Unmarshal"})), "south"))
	})
	north.drainInto(south)
	require.ErrorIs(t, next(t, south.errors), cluster.ErrSetAside)
	south.do(func(*database.DB) { south.gate.Retry() })
	refused := ask(south, south.gate.Refused)
	require.Len(t, refused, 1)
	require.ErrorContains(t, refused[0].Err, "a bug in Unmarshal")

	defused.Store(true)
	south.do(func(*database.DB) { south.gate.Retry() })
	assert.Equal(t, 1, south.count())
}

// refuseAnArk has the zone refuse a hand-off named "ark", with 7 tons, because it has an ark of its own.
func (z *zone) refuseAnArk(from *zone) {
	z.spawn("ark", 0)
	from.spawn("ark", 7)
	require.NoError(z, from.send("ark", z.room.Name()))
	require.ErrorIs(z, next(z, z.errors), cluster.ErrSetAside)
}

func TestAnArrivalIsLiveWhateverCausedItsRetry(t *testing.T) {
	p := newHarbour(t).join()
	north, south := p.open("north"), p.open("south")
	south.refuseAnArk(north)
	var origins []database.Origin
	south.do(func(db *database.DB) {
		app.BusOf[cluster.Arrived](db).Stream().Subscribe(func(cluster.Arrived) { origins = append(origins, db.Origin()) })
		db.Removed().Subscribe(func(database.Event) { south.gate.Retry() })
		check(south.gate.Send(ships.Forge("ark"), "west"))
	})
	assert.Equal(t, []database.Origin{database.Live}, origins)
}

func TestAnArrivalKeepsTheOptionsOfItsComponents(t *testing.T) {
	p := newHarbour(t).join()
	type Smuggled Contraband // the receiver's name for it
	north := p.open("north", app.Component[Contraband](database.Name("contraband")))
	south := p.open("south", app.Component[Smuggled](database.Name("contraband"), database.Sparse()))
	north.do(func(db *database.DB) {
		check(north.gate.Send(db.Spawn(database.Register[Contraband](db).Of(Contraband{3})), "south"))
	})
	north.drainInto(south)
	south.do(func(db *database.DB) {
		smuggled := database.Register[Smuggled](db, database.Name("contraband"), database.Sparse())
		var got []Smuggled
		smuggled.Columns()(func(_ []core.Key, values []Smuggled) bool { got = append(got, values...); return true })
		assert.Equal(t, []Smuggled{{3}}, got)
	})
}

const cascadeLimit = 4

// runAway fails the room with a cascade, in one of whose generations it calls during. It
// then calls after, still on the loop.
func (z *zone) runAway(generation int, during, after func(*database.DB)) {
	db := z.room.DB()
	var again *database.Deferred[int]
	require.NoError(z, z.room.Post(func() {
		again = database.NewDeferred(db, "a runaway", func(n int) {
			if again.Call(n + 1); n == generation {
				during(db)
			}
		})
		again.Call(1)
		after(db)
	}))
	next(z, z.room.Done())
	require.ErrorIs(z, z.room.Err(), database.ErrCascade)
}

func TestARunawayCascadeLosesNoDeparture(t *testing.T) {
	p := newHarbour(t).join()
	for generation := 1; generation <= cascadeLimit; generation++ {
		z := p.open(fmt.Sprint("north ", generation), app.CascadeLimit(cascadeLimit))
		for _, name := range []string{"ark", "tug", "yawl"} {
			z.spawn(name, 1)
		}
		z.runAway(generation, func(db *database.DB) {
			db.Spawn(z.tree.Under(ships.Forge("ark"))) // so that the ark waits, and the tug waits for it
			check(z.gate.Send(ships.Forge("ark"), "south"))
			check(z.gate.Send(ships.Forge("tug"), "south"))
		}, func(db *database.DB) {
			check(z.gate.Send(ships.Forge("yawl"), "south"))
			stayed := slices.DeleteFunc([]string{"ark", "tug", "yawl"}, func(name string) bool { return !db.Alive(ships.Forge(name)) })
			assert.Equal(t, 3-len(stayed), z.gate.PendingCount(), "generation %d", generation)
		})
	}
}

func TestARunawayCascadeLosesNoArrival(t *testing.T) {
	p := newHarbour(t).join()
	north := p.open("north")
	for generation := 1; generation <= cascadeLimit; generation++ {
		z := p.open(fmt.Sprint("south ", generation), app.CascadeLimit(cascadeLimit))
		z.refuseAnArk(north)
		z.do((*database.DB).Clear)
		z.runAway(generation, func(*database.DB) { z.gate.Retry() }, func(db *database.DB) {
			assert.Equal(t, 1, db.Count()+len(z.gate.Refused()), "generation %d", generation)
		})
	}
}

func TestAPartyIsInPlaceBeforeAnybodyHearsOfIt(t *testing.T) {
	p := newHarbour(t).join()
	north, south, west := p.open("north"), p.open("south"), p.open("west")
	found := make(chan [3]int, 2) // the tons that each tows, the entities there are, and the ark's children
	south.do(func(db *database.DB) {
		south.cargo.Added().Subscribe(func(e database.ValueEvent[Cargo]) {
			towed, _ := south.cargo.Get(e.Value.Tow)
			found <- [3]int{towed.Tons, db.Count(), south.tree.ChildCount(ships.Forge("ark"))}
			if e.Value.Tons == 9 {
				check(south.gate.Send(e.Key, "west"))
			}
		})
	})
	north.do(func(db *database.DB) {
		ark := db.Spawn(database.Named(ships.Forge("ark")))
		north.cargo.Set(ark, Cargo{Tons: 9, Tow: db.Spawn(north.cargo.Of(Cargo{Tons: 1, Tow: ark}), north.tree.Under(ark))})
		check(north.gate.Send(ark, "south"))
	})
	assert.ElementsMatch(t, [][3]int{{1, 2, 1}, {9, 2, 1}}, [][3]int{next(t, found), next(t, found)})
	west.await("ark")
	assert.Equal(t, []int{0, 2}, []int{south.count(), west.count()})
}

func TestNoJournalGoesBackPastAHandOff(t *testing.T) {
	p := newHarbour(t).join()
	north, south := p.open("north"), p.open("south")
	north.spawn("ark", 1)
	var attempts []func() error
	for _, z := range []*zone{north, north, south, south} {
		z.do(func(db *database.DB) {
			journal, err := db.NewJournal()
			check(err)
			before, err := journal.FullCheckpoint()
			check(err)
			attempts = append(attempts, func() error { return ask(z, func() error { return journal.Rewind(before) }) })
		})
	}
	require.NoError(t, north.send("ark", "south"))
	south.await("ark")
	for _, rewind := range attempts {
		require.Error(t, rewind())
	}
	assert.Equal(t, []int{0, 1}, []int{north.count(), south.count()})
}

// A subscriber may call the gate while the world is half replaced.
func TestNothingIsLostOrDoubledInTheMiddleOfGoingBack(t *testing.T) {
	p := newHarbour(t).join()
	north := p.open("north")
	for name, mark := range map[string]func(*database.DB) (goBack func() error){
		"restore": func(db *database.DB) func() error {
			saved, err := snapshots.Marshal(db)
			check(err)
			return func() error { return snapshots.Unmarshal(db, saved) }
		},
		"rewind": func(db *database.DB) func() error {
			journal, err := db.NewJournal()
			check(err)
			before := journal.Checkpoint()
			return func() error { return journal.Rewind(before) }
		},
	} {
		for _, when := range []string{"changing", "removed"} {
			z := p.open(name + " " + when)
			z.refuseAnArk(north)
			z.spawn("tug", 1)
			z.do(func(db *database.DB) {
				db.Destroy(ships.Forge("ark"))
				goBack, meddled := mark(db), false
				extra := db.Spawn()
				meddle := func(now bool) {
					if now && !meddled {
						meddled = true
						z.gate.Retry()
						_ = z.gate.Send(ships.Forge("tug"), "west")
					}
				}
				db.History().Subscribe(func(database.HistoryEvent) { meddle(when == "changing") })
				db.Removed().Subscribe(func(database.Event) { meddle(when == "removed") })
				if err := goBack(); z.room.Name() == "rewind changing" { // the hand-off comes first, and seals the journal
					assert.ErrorIs(t, err, database.ErrUnreachable)
					db.Destroy(extra)
				} else {
					assert.NoError(t, err)
				}
				db.Settle()
				assert.True(t, db.Alive(ships.Forge("ark")), z.room.Name())
				assert.Empty(t, z.gate.Refused(), z.room.Name())
				assert.Equal(t, 2, db.Count()+z.gate.PendingCount(), z.room.Name())
			})
		}
	}
}
