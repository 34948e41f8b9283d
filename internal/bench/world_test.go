package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type (
	Position struct{ X, Y float64 }
	Velocity struct{ X, Y float64 }
	// An Extra is a further component of the same size, one for each T.
	Extra[T any] struct{ X, Y float64 }
)

// A world has the components that most benchmarks use.
type world struct {
	*database.DB
	pos *database.Component[Position]
	vel *database.Component[Velocity]
	c0  *database.Component[Extra[[0]int]]
	c1  *database.Component[Extra[[1]int]]
	c2  *database.Component[Extra[[2]int]]
	c3  *database.Component[Extra[[3]int]]
	c4  *database.Component[Extra[[4]int]]
	c5  *database.Component[Extra[[5]int]]
	c6  *database.Component[Extra[[6]int]]
	c7  *database.Component[Extra[[7]int]]
	c8  *database.Component[Extra[[8]int]]
	c9  *database.Component[Extra[[9]int]]
}

func newWorld(velocity ...database.ComponentOption) *world {
	return worldOf(database.New(database.Debug(false)), velocity...) // also under the race detector
}

func worldOf(db *database.DB, velocity ...database.ComponentOption) *world {
	w := &world{DB: db, pos: database.Register[Position](db), vel: database.Register[Velocity](db, velocity...)}
	register(db, &w.c0)
	register(db, &w.c1)
	register(db, &w.c2)
	register(db, &w.c3)
	register(db, &w.c4)
	register(db, &w.c5)
	register(db, &w.c6)
	register(db, &w.c7)
	register(db, &w.c8)
	register(db, &w.c9)
	return w
}

func register[T any](db *database.DB, handle **database.Component[T]) {
	*handle = database.Register[T](db)
}

func zero[T any](c *database.Component[T]) database.Value {
	var value T
	return c.Of(value)
}

// extras returns a value of each of the ten further components.
func (w *world) extras() []database.Value {
	return []database.Value{
		zero(w.c0), zero(w.c1), zero(w.c2), zero(w.c3), zero(w.c4),
		zero(w.c5), zero(w.c6), zero(w.c7), zero(w.c8), zero(w.c9),
	}
}

// moving returns a position and a velocity that adds 2 to X+Y in each pass.
func (w *world) moving() []database.Value {
	return []database.Value{zero(w.pos), w.vel.Of(Velocity{1, 1})}
}

func (w *world) spawn(n int, values ...database.Value) []core.Key {
	keys := make([]core.Key, n)
	w.SpawnInto(keys, values...)
	return keys
}

// scatter spawns n entities over the 2^bits archetypes that add extras to base.
func (w *world) scatter(n, bits int, base ...database.Value) {
	extras := w.extras()[:bits]
	for i := range n {
		w.Spawn(slices.Concat(base, subset(extras, i))...)
	}
}

// subset returns the items whose bits are set in mask.
func subset[T any](items []T, mask int) []T {
	var chosen []T
	for bit, item := range items {
		if mask&(1<<bit) != 0 {
			chosen = append(chosen, item)
		}
	}
	return chosen
}

// travelled returns the sum of every position's X and Y.
func (w *world) travelled() float64 {
	sum := 0.0
	for _, column := range w.pos.Columns() {
		sum += distance(column)
	}
	return sum
}

func distance(positions []Position) float64 {
	sum := 0.0
	for _, p := range positions {
		sum += p.X + p.Y
	}
	return sum
}

// sized runs a benchmark at the usual sizes, and reports its time per entity.
func sized(b *testing.B, name string, run func(b *testing.B, n int)) {
	for _, n := range []int{1000, 16000, 1000000} {
		b.Run(fmt.Sprintf("%s/n=%d", name, n), func(b *testing.B) {
			run(b, n)
			perEntity(b, n)
		})
	}
}

func perEntity(b *testing.B, n int) {
	b.ReportAllocs()
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(n), "ns/entity")
}

// repeat times pass, and returns how often it ran. Keeping the work in a function
// of its own has it compiled as a user's would be, apart from b.Loop's rules.
func repeat(b *testing.B, pass func()) int {
	pass()
	for b.Loop() {
		pass()
	}
	return b.N + 1
}

// repeatAfter is repeat with an untimed step before each pass.
func repeatAfter(b *testing.B, prepare, pass func()) {
	prepare()
	pass()
	for b.Loop() {
		b.StopTimer()
		prepare()
		b.StartTimer()
		pass()
	}
}
