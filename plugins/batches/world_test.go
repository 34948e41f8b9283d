package batches_test

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The components differ in size and layout, so that a loop which mixes up its
// columns cannot pass.
type (
	num[Padding any] struct {
		_ Padding
		N int
	}
	A = num[struct{}]
	B = num[string]
	C = num[[3]int]
	D = num[[4]int]
	E = num[[5]*int]
	F = num[[33]byte]

	Tag  struct{}
	Flag struct{} // sparse
)

// n returns the address of a component's number, or nil. It is small enough to be
// inlined with a loop, where the compiler must not drop its test.
func n[P any](c *num[P]) *int {
	if c == nil {
		return nil
	}
	return &c.N
}

// nth is n for an element of a column, which may be absent.
func nth[P any](column []num[P], i int) *int {
	if column == nil {
		return nil
	}
	return &column[i].N
}

type world struct {
	*database.DB
	t    *testing.T
	room *app.Room
	a    *database.Component[A]
	b    *database.Component[B]
	c    *database.Component[C]
	d    *database.Component[D]
	e    *database.Component[E]
	f    *database.Component[F]
	tag  *database.Component[Tag]
	flag *database.Component[Flag]
}

// newWorld returns a manual room's world, with options for component b.
func newWorld(t *testing.T, options ...database.ComponentOption) *world {
	t.Helper()
	room, err := app.NewRoom(app.Manual(), app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	require.NoError(t, room.Start())
	t.Cleanup(func() { _ = room.Close() })
	db := room.DB()
	return &world{
		db, t, room,
		database.Register[A](db), database.Register[B](db, options...), database.Register[C](db),
		database.Register[D](db), database.Register[E](db), database.Register[F](db),
		database.Register[Tag](db), database.Register[Flag](db, database.Sparse()),
	}
}

// spawn makes an entity whose a is id, and whose b to f are id+100 to id+500.
func (w *world) spawn(id int, more ...database.Value) core.Key {
	return w.Spawn(append([]database.Value{
		w.a.Of(A{N: id}), w.b.Of(B{N: id + 100}), w.c.Of(C{N: id + 200}),
		w.d.Of(D{N: id + 300}), w.e.Of(E{N: id + 400}), w.f.Of(F{N: id + 500}),
	}, more...)...)
}

// run runs logic for one tick.
func (w *world) run(logic app.Logic) {
	w.t.Helper()
	require.NoError(w.t, w.room.Add("system", logic))
	require.NoError(w.t, w.room.Step())
	require.NoError(w.t, w.room.Remove("system"))
}

// changes returns a function that settles the world, and returns the entities
// whose c has changed since it was last called.
func changes[T any](c *database.Component[T]) func() []core.Key {
	var keys []core.Key
	c.Changed().Subscribe(func(e database.ValueEvent[T]) { keys = append(keys, e.Key) })
	return func() []core.Key {
		c.DB().Settle()
		changed := slices.Clone(keys)
		keys = nil
		return changed
	}
}

// A visitor is given an entity's numbers, and its key unless the loop has none.
type visitor func(key core.Key, numbers ...*int)

// forms has each way to loop over a batch, by name.
type forms map[string]func(visitor)

// chunkForms returns the forms that go by chunk, for which each visits one. The
// worlds are too small for a parallel form to use a second goroutine.
func chunkForms[K any](w *world, batch *batches.Batch[K], each func(K, visitor)) forms {
	return forms{
		"Chunks": func(v visitor) {
			for chunk := range batch.Chunks() {
				each(chunk, v)
			}
		},
		"Parallel":    func(v visitor) { batch.Parallel(func(chunk K, _ *database.Buffer) { each(chunk, v) }) },
		"ChunkSystem": func(v visitor) { w.run(batch.ChunkSystem(func(_ *batches.Pass, chunk K) { each(chunk, v) })) },
		"ParallelSystem": func(v visitor) {
			w.run(batch.ParallelSystem(func(_ core.Step, chunk K, _ *database.Buffer) { each(chunk, v) }))
		},
	}
}
