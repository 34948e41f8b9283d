package batches_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// Rule 5: every arity and form reads and writes the right values, whether terms
// are dense, sparse or optional, and across the runs that a sparse filter makes.
func TestEveryArityAndForm(t *testing.T) {
	for i, formsOf := range []func(*world, ...batches.Option) forms{forms1, forms2, forms3, forms4, forms5, forms6} {
		for name, storage := range map[string][]database.ComponentOption{"dense": nil, "sparse": {database.Sparse()}} {
			t.Run(fmt.Sprint(i+1, " ", name), func(t *testing.T) { testArity(t, newWorld(t, storage...), i+1, formsOf) })
		}
	}
}

func testArity(t *testing.T, w *world, arity int, formsOf func(*world, ...batches.Option) forms) {
	const absent = -1
	want, keys := map[int][]int{}, map[int]core.Key{}
	for id := range 40 {
		keys[id] = w.spawn(id)
		numbers := []int{id, id + 100, id + 200, id + 300, id + 400, id + 500}
		if id%2 == 0 {
			w.tag.Set(keys[id], Tag{})
		}
		if id%3 == 0 {
			w.b.Remove(keys[id])
			numbers[1] = absent
		}
		if id%7 == 0 {
			w.flag.Set(keys[id], Flag{})
		} else {
			want[id] = numbers[:arity]
		}
	}
	options := []batches.Option{batches.Without(w.flag)}
	if arity > 1 {
		options = append(options, batches.Optional(w.b))
	}
	const bump = 1000
	bumped := 0
	for form, loop := range formsOf(w, options...) {
		got := map[int][]int{}
		loop(func(key core.Key, numbers ...*int) {
			id := *numbers[0] - bumped
			if form != "All" {
				require.Equal(t, keys[id], key, form)
			}
			for _, number := range numbers {
				if number == nil {
					got[id] = append(got[id], absent)
				} else {
					got[id] = append(got[id], *number-bumped)
					*number += bump
				}
			}
		})
		require.Equal(t, want, got, form)
		require.False(t, w.Held(), form)
		bumped += bump
	}
	a, _ := w.a.Get(keys[1])
	require.Equal(t, 1+bumped, a.N)
}

func forms1(w *world, options ...batches.Option) forms {
	batch := batches.New1(w.a, options...)
	all := chunkForms(w, &batch.Batch, func(chunk batches.Chunk1[A], v visitor) {
		a := chunk.Columns()
		for i, key := range chunk.Keys() {
			v(key, nth(a, i))
		}
	})
	all["Each"] = func(v visitor) {
		batch.Each(func(key core.Key, a *A) { v(key, n(a)) })
	}
	all["System"] = func(v visitor) {
		w.run(batch.System(func(_ *batches.Pass, key core.Key, a *A) { v(key, n(a)) }))
	}
	all["All"] = func(v visitor) {
		for a := range batch.All() {
			v(core.Key{}, n(a))
		}
	}
	return all
}

func forms2(w *world, options ...batches.Option) forms {
	batch := batches.New2(w.a, w.b, options...)
	all := chunkForms(w, &batch.Batch, func(chunk batches.Chunk2[A, B], v visitor) {
		a, b := chunk.Columns()
		for i, key := range chunk.Keys() {
			v(key, nth(a, i), nth(b, i))
		}
	})
	all["Each"] = func(v visitor) {
		batch.Each(func(key core.Key, a *A, b *B) { v(key, n(a), n(b)) })
	}
	all["System"] = func(v visitor) {
		w.run(batch.System(func(_ *batches.Pass, key core.Key, a *A, b *B) { v(key, n(a), n(b)) }))
	}
	all["All"] = func(v visitor) {
		for a, b := range batch.All() {
			v(core.Key{}, n(a), n(b))
		}
	}
	return all
}

func forms3(w *world, options ...batches.Option) forms {
	batch := batches.New3(w.a, w.b, w.c, options...)
	all := chunkForms(w, &batch.Batch, func(chunk batches.Chunk3[A, B, C], v visitor) {
		a, b, c := chunk.Columns()
		for i, key := range chunk.Keys() {
			v(key, nth(a, i), nth(b, i), nth(c, i))
		}
	})
	all["Each"] = func(v visitor) {
		batch.Each(func(key core.Key, a *A, b *B, c *C) { v(key, n(a), n(b), n(c)) })
	}
	all["System"] = func(v visitor) {
		w.run(batch.System(func(_ *batches.Pass, key core.Key, a *A, b *B, c *C) { v(key, n(a), n(b), n(c)) }))
	}
	return all
}

func forms4(w *world, options ...batches.Option) forms {
	batch := batches.New4(w.a, w.b, w.c, w.d, options...)
	all := chunkForms(w, &batch.Batch, func(chunk batches.Chunk4[A, B, C, D], v visitor) {
		a, b, c, d := chunk.Columns()
		for i, key := range chunk.Keys() {
			v(key, nth(a, i), nth(b, i), nth(c, i), nth(d, i))
		}
	})
	all["Each"] = func(v visitor) {
		batch.Each(func(key core.Key, a *A, b *B, c *C, d *D) { v(key, n(a), n(b), n(c), n(d)) })
	}
	all["System"] = func(v visitor) {
		w.run(batch.System(func(_ *batches.Pass, key core.Key, a *A, b *B, c *C, d *D) { v(key, n(a), n(b), n(c), n(d)) }))
	}
	return all
}

func forms5(w *world, options ...batches.Option) forms {
	batch := batches.New5(w.a, w.b, w.c, w.d, w.e, options...)
	all := chunkForms(w, &batch.Batch, func(chunk batches.Chunk5[A, B, C, D, E], v visitor) {
		a, b, c, d, e := chunk.Columns()
		for i, key := range chunk.Keys() {
			v(key, nth(a, i), nth(b, i), nth(c, i), nth(d, i), nth(e, i))
		}
	})
	all["Each"] = func(v visitor) {
		batch.Each(func(key core.Key, a *A, b *B, c *C, d *D, e *E) { v(key, n(a), n(b), n(c), n(d), n(e)) })
	}
	all["System"] = func(v visitor) {
		w.run(batch.System(func(_ *batches.Pass, key core.Key, a *A, b *B, c *C, d *D, e *E) {
			v(key, n(a), n(b), n(c), n(d), n(e))
		}))
	}
	return all
}

func forms6(w *world, options ...batches.Option) forms {
	batch := batches.New6(w.a, w.b, w.c, w.d, w.e, w.f, options...)
	all := chunkForms(w, &batch.Batch, func(chunk batches.Chunk6[A, B, C, D, E, F], v visitor) {
		a, b, c, d, e, f := chunk.Columns()
		for i, key := range chunk.Keys() {
			v(key, nth(a, i), nth(b, i), nth(c, i), nth(d, i), nth(e, i), nth(f, i))
		}
	})
	all["Each"] = func(v visitor) {
		batch.Each(func(key core.Key, a *A, b *B, c *C, d *D, e *E, f *F) { v(key, n(a), n(b), n(c), n(d), n(e), n(f)) })
	}
	all["System"] = func(v visitor) {
		w.run(batch.System(func(_ *batches.Pass, key core.Key, a *A, b *B, c *C, d *D, e *E, f *F) {
			v(key, n(a), n(b), n(c), n(d), n(e), n(f))
		}))
	}
	return all
}
