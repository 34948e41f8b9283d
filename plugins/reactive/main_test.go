package reactive_test

import (
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and so can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

const tick = 100 * time.Millisecond

type (
	hull   int
	shield int
	cargo  struct{ Items []string }
	leaky  struct{ Items []string }
)

func (c cargo) Clone() cargo { return cargo{slices.Clone(c.Items)} }

// A world is a started room whose ships are the entities with a hull.
type world struct {
	counted   map[database.State]countedState
	uncounted bool // for a test that counts allocations
	*app.Room
	t      require.TestingT
	db     *database.DB
	hull   *database.Component[hull]
	shield *database.Component[shield]
	ships  *groups.Group
	log    []string
	errs   []error
}

func newWorld(t *testing.T) *world {
	w := openWorld(t)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func openWorld(t require.TestingT, options ...app.Option) *world {
	return openWorldIn(t, app.Manual(), options...)
}

func openWorldIn(t require.TestingT, mode app.Option, options ...app.Option) *world {
	w := &world{t: t}
	room, err := app.NewRoom(append([]app.Option{
		mode, app.TickRate(10), app.Logger(slog.New(slog.DiscardHandler)),
		app.OnError(func(err error) { w.errs = append(w.errs, err) }),
	}, options...)...)
	require.NoError(t, err)
	w.Room, w.db = room, room.DB()
	w.hull, w.shield = database.Register[hull](w.db), database.Register[shield](w.db, database.Sparse())
	w.ships = groups.New(w.db, groups.With(w.hull))
	require.NoError(t, room.Start())
	return w
}

func (w *world) add(name string, logic app.Logic, options ...app.SystemOption) {
	require.NoError(w.t, w.Add(name, logic, options...))
}

func (w *world) step(ticks int) {
	for range ticks {
		w.checkCounts()
		require.NoError(w.t, w.Step())
		w.checkCounts()
	}
}

type countedState struct {
	changes uint64
	data    []byte
}

// checkCounts holds every test's systems to the rule of database.CountingState, which a commit log relies on.
func (w *world) checkCounts() {
	last := w.counted
	w.counted = map[database.State]countedState{}
	for name, state := range w.db.States() {
		s, ok := state.(interface {
			database.CountingState
			MarshalForSave([]core.Key, []database.AnyComponent) ([]byte, error)
		})
		if !ok || w.uncounted {
			continue
		}
		now := countedState{changes: s.Changes()}
		now.data, _ = s.MarshalForSave(nil, nil) // some tests have values that cannot be saved
		if before, known := last[state]; known && before.changes == now.changes {
			require.Equal(w.t, before.data, now.data, "%s has changed, and its count has not", name)
		}
		w.counted[state] = now
	}
}

func (w *world) ship(points hull) core.Key { return w.db.Spawn(w.hull.Of(points)) }

func (w *world) note(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

// notes returns a handler that logs what it reads of a ship's hull.
func (w *world) notes(what string) func(core.Key) {
	return func(key core.Key) {
		if points, ok := w.hull.Get(key); ok {
			w.note("%s %d", what, points)
		} else {
			w.note("%s of nothing", what)
		}
	}
}

// expect checks what was logged since it was last called.
func (w *world) expect(lines ...string) {
	if t, ok := w.t.(*testing.T); ok {
		t.Helper()
	}
	require.Equal(w.t, lines, w.log)
	w.log = nil
}
