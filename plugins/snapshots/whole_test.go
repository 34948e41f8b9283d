package snapshots_test

// These tests check that a scene, a parcel or a snapshot comes whole or not at all.

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// arrivals returns the ways in which entities come to a world together.
func arrivals(t *testing.T) map[string]func(*world) {
	parcel := newWorld().populate().export(t)
	return map[string]func(*world){
		"scene": func(w *world) { w.stage(t, harbour(t)) },
		"parcel": func(w *world) {
			_, err := w.saver().Import(parcel)
			require.NoError(t, err)
		},
	}
}

func TestEntitiesThatComeTogetherAreAllInPlaceForSubscribers(t *testing.T) {
	for name, arrive := range arrivals(t) {
		t.Run(name, func(t *testing.T) {
			var heard [2][]database.Event
			var worlds [2]*world
			for i, queued := range []bool{false, true} {
				w := newWorld()
				var seen [][]any
				w.Events().Subscribe(func(e database.AnyEvent) { heard[i], seen = append(heard[i], e.Event), append(seen, contents(w.DB)) })
				if worlds[i] = w; queued {
					w.Hold()
					arrive(w)
					w.Release()
				} else {
					arrive(w)
				}
				require.NotEmpty(t, seen)
				for _, then := range seen {
					require.Equal(t, contents(w.DB), then)
				}
			}
			assert.Equal(t, heard[0], heard[1], "queued as direct")
			assert.Equal(t, marshal(t, worlds[0].DB), marshal(t, worlds[1].DB))
		})
	}
}

func TestASceneKeepsItsOrderWhateverRefersToWhat(t *testing.T) {
	w := newWorld()
	var heard []int
	w.health.Added().Subscribe(func(e database.ValueEvent[Health]) { heard = append(heard, e.Value.Points) })
	w.stage(t, `{"entities": [
		{"components": {"Health": {"points": 1}, "Guard": {"post": "last"}}},
		{"components": {"Health": {"points": 2}}},
		{"id": "last", "components": {"Health": {"points": 3}}}]}`)
	assert.Equal(t, []int{1, 2, 3}, heard)
}

func (w *world) expectSilence(t *testing.T) {
	w.Added().Subscribe(func(e database.Event) {
		if _, named := w.NameOf(e.Key); !named {
			t.Errorf("%v was announced", e.Key)
		}
	})
}

func TestASceneThatFailsAnnouncesNothing(t *testing.T) {
	w := newWorld()
	scene := w.scene(t, `{"entities": [{"components": {"Asleep": true}}, {"name": "taken"}]}`)
	w.expectSilence(t)
	w.Hold()
	w.Spawn(database.Named(core.Entity().Forge("taken")))
	_, err := scene.Spawn()
	w.Release()
	require.Error(t, err)
	assert.Equal(t, 1, w.Count())
}

// A bomb's own methods panic while it is armed. No test that arms it runs in parallel.
type bomb struct{ Fuse []byte }

var armed bool

func arm(t *testing.T) (disarm func()) {
	armed, disarm = true, func() { armed = false }
	t.Cleanup(disarm)
	return disarm
}

func (b bomb) Clone() bomb {
	if armed {
		panic("boom")
	}
	return bomb{slices.Clone(b.Fuse)}
}

func (bomb) MarshalText() ([]byte, error) { return nil, nil }

func (b *bomb) UnmarshalText([]byte) error {
	*b = b.Clone()
	return nil
}

func TestAPanicInASceneSpawnsNothing(t *testing.T) {
	w := newWorld()
	database.Register[bomb](w.DB, database.Name("bomb"))
	scene := w.scene(t, `{"entities": [{"components": {"Asleep": true}}, {"components": {"bomb": ""}}]}`)
	w.expectSilence(t)
	arm(t)
	require.ErrorContains(t, w.Guard(func() { _, _ = scene.Spawn() }), "boom")
	assert.Zero(t, w.Count())
}

func TestAPanicInAParcelImportsNothing(t *testing.T) {
	from, to := newWorld().populate(), newWorld()
	from.Spawn(database.Register[bomb](from.DB).Of(bomb{}))
	database.Register[bomb](to.DB)
	parcel := from.export(t)
	disarm := arm(t)
	require.ErrorContains(t, to.Guard(func() { _, _ = to.saver().Import(parcel) }), "boom")
	require.Zero(t, to.Count())
	disarm()
	_, err := to.saver().Import(parcel)
	assert.NoError(t, err, "its names are still free")
}

// A touchy state takes a text before it panics at it.
type touchy struct{ motto }

func (s *touchy) UnmarshalBinary(data []byte) error {
	if s.motto.UnmarshalBinary(data) != nil {
		panic("boom")
	}
	return nil
}

func TestAPanicInALoadLeavesTheWorldAsItWas(t *testing.T) {
	open := func(count int, text string) *world {
		w := newWorld().populate()
		w.SpawnMany(count)
		for name, state := range map[string]database.State{"count": codec.State(&count), "touchy": &touchy{motto{text}}} {
			_, err := w.AddState(name, state)
			require.NoError(t, err)
		}
		return w
	}
	migration := snapshots.Migrate(1, func(Health) (Health, error) { panic("boom") })
	for name, c := range map[string]struct {
		text    string
		options []snapshots.Option
	}{
		"a state":     {"rude", nil},
		"a migration": {"kind", []snapshots.Option{migration}},
	} {
		t.Run(name, func(t *testing.T) {
			file, w := marshal(t, open(1, c.text).DB), open(2, "mine")
			before := marshal(t, w.DB)
			require.ErrorContains(t, w.Guard(func() { _ = snapshots.Unmarshal(w.DB, file, c.options...) }), "boom")
			assert.Equal(t, before, marshal(t, w.DB))
			assert.True(t, snapshots.Fresh(w.DB)(core.Step{}))
		})
	}
}

func TestASubscriberThatPanicsDoesNotCutALoadShort(t *testing.T) {
	saved, _ := withMottoes(t, "saved")
	file := marshal(t, saved.populate().DB)
	w, _ := withMottoes(t, "mine")
	w.populate().Events().Subscribe(func(database.AnyEvent) { panic("boom") })
	require.ErrorContains(t, w.Guard(func() { assert.NoError(t, snapshots.Unmarshal(w.DB, file)) }), "boom")
	assert.Equal(t, file, marshal(t, w.DB))
	assert.False(t, snapshots.Fresh(w.DB)(core.Step{}))
}

// A stagedCounter counts what a load asks of it.
type stagedCounter struct {
	motto
	decodes int
}

func (s *stagedCounter) Decode(data []byte) (commit func(), err error) {
	s.decodes++
	return func() { s.text = string(data) }, nil
}

func (*stagedCounter) UnmarshalBinary([]byte) error { panic("a staged state is only decoded") }

func TestAStagedStateIsDecodedOnce(t *testing.T) {
	w, state := newWorld(), &stagedCounter{motto: motto{"saved"}}
	_, err := w.AddState("staged", state)
	require.NoError(t, err)
	file := marshal(t, w.DB)
	state.text = "later"
	require.NoError(t, snapshots.Unmarshal(w.DB, file))
	assert.Equal(t, &stagedCounter{motto{"saved"}, 1}, state)
}

func TestAPanicInASaveIsToldToThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, open := newWorld(), make(chan struct{})
		w.Spawn(database.Register[bomb](w.DB).Of(bomb{}))
		saver := snapshots.New(w.DB, gatedStore{snapshots.Dir(t.TempDir()), func(context.Context) error { <-open; return nil }})
		writing := saver.Begin()
		synctest.Wait()
		waiting := saver.Begin()
		disarm := arm(t)
		require.ErrorContains(t, w.Guard(func() { saver.Begin() }), "boom")
		disarm()
		close(open)
		require.NoError(t, <-writing)
		require.ErrorContains(t, <-waiting, "panicked")
		assert.NoError(t, saver.Save(t.Context()))
	})
}

func TestBytesNeverRegisterAComponent(t *testing.T) {
	from, db := newWorld().populate(), database.New()
	_, err := snapshots.New(db, snapshots.Dir("unused")).Import(from.export(t))
	require.Error(t, err)
	require.Error(t, snapshots.Unmarshal(db, marshal(t, from.DB)))
	assert.Empty(t, slices.Collect(db.Components()), "so the program's own names and options stand")
}
