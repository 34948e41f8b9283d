package cluster_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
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
			assert.ErrorContains(t, db.Guard(func() {
				assert.ErrorContains(t, north.gate.Send(bomb, "south"), "panicked")
			}), "a bug in "+in)
			assert.ErrorContains(t, db.Guard(func() {
				db.Hold()
				check(north.gate.Send(bomb, "south"))
				check(north.gate.Send(db.Spawn(), "south"))
				db.Release()
			}), "a bug in "+in)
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
