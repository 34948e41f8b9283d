package batches_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

func TestOptionsChooseTheEntities(t *testing.T) {
	w := newWorld(t)
	w.spawn(0)
	w.spawn(1, w.tag.Of(Tag{}))
	w.spawn(2, w.flag.Of(Flag{}))
	w.spawn(3, w.tag.Of(Tag{}), w.flag.Of(Flag{}))
	w.spawn(4, w.b.Without())
	w.spawn(5, w.a.Without())
	for want, options := range map[string][]batches.Option{
		"[0 1 2 3]":   {batches.With()},
		"[1 3]":       {batches.With(w.tag)},
		"[2 3]":       {batches.With(w.flag)},
		"[3]":         {batches.With(w.flag, w.tag)},
		"[0 2]":       {batches.Without(w.tag)},
		"[0 1]":       {batches.Without(w.flag)},
		"[1 2 3]":     {batches.WithAny(w.tag, w.flag)},
		"[0 1 2 3 4]": {batches.Optional(w.b), batches.ReadOnly(w.b)},
		"[4]":         {batches.Optional(w.b), batches.Without(w.b)},
	} {
		for form, loop := range forms2(w, options...) {
			var ids []int
			loop(func(_ core.Key, numbers ...*int) { ids = append(ids, *numbers[0]) })
			slices.Sort(ids)
			assert.Equal(t, want, fmt.Sprint(ids), form)
		}
	}
}

func TestOptionalTagsArePresentOrNil(t *testing.T) {
	w := newWorld(t)
	for id := range 8 {
		key := w.spawn(id)
		if id&1 != 0 {
			w.tag.Set(key, Tag{})
		}
		if id&2 != 0 {
			w.flag.Set(key, Flag{})
		}
	}
	visits := 0
	batches.New2(w.tag, w.flag, batches.Optional(w.tag, w.flag)).Each(func(key core.Key, tag *Tag, flag *Flag) {
		assert.Equal(t, w.tag.Has(key), tag != nil)
		assert.Equal(t, w.flag.Has(key), flag != nil)
		visits++
	})
	assert.Equal(t, 8, visits)
}

// Rule 5: a sparse filter splits chunks into runs, and a sparse term into rows.
func TestSparseTermsSplitChunks(t *testing.T) {
	w := newWorld(t, database.Sparse())
	for id := range 6 {
		if key := w.spawn(id); id != 2 {
			w.flag.Set(key, Flag{})
		}
	}
	var runs [][]C
	for chunk := range batches.New1(w.a, batches.With(w.flag)).Chunks() {
		runs = append(runs, w.c.Peek(chunk.Rows))
	}
	assert.Equal(t, [][]C{{{N: 200}, {N: 201}}, {{N: 203}, {N: 204}, {N: 205}}}, runs)
	assert.Len(t, slices.Collect(batches.New1(w.b).Chunks()), 6)
	assert.Len(t, slices.Collect(batches.New1(w.a).Chunks()), 1)
}

func TestEqualTermsShareABatch(t *testing.T) {
	w := newWorld(t)
	batch := batches.New2(w.a, w.b, batches.With(w.c, w.d), batches.ReadOnly(w.b))
	assert.Same(t, batch, batches.New2(w.a, w.b, batches.ReadOnly(w.b), batches.With(w.d), batches.With(w.c)))
	assert.NotSame(t, batch, batches.New2(w.a, w.b, batches.With(w.c, w.d)))
	assert.NotSame(t, batch, batches.New2(w.a, w.b, batches.ReadOnly(w.b)))

	group := groups.New(w.DB, groups.With(w.a, w.b, w.c, w.d))
	assert.Same(t, group, batch.Group())
	assert.Same(t, group, batches.New4(w.d, w.c, w.b, w.a).Group())
	group.Release()

	key := w.spawn(0, w.tag.Of(Tag{})) // of an archetype younger than the batch
	assert.Len(t, slices.Collect(batch.Chunks()), 1)
	w.Destroy(key)
	assert.Empty(t, slices.Collect(batch.Chunks()))
}

func TestMistakesInTermsPanicByName(t *testing.T) {
	w, other := newWorld(t), newWorld(t)
	for want, mistake := range map[string]func(){
		"batches_test.Tag is a typed term twice":    func() { batches.New2(w.tag, w.tag) },
		"batches_test.Tag is Optional, ReadOnly or": func() { batches.New1(w.a, batches.ReadOnly(w.tag)) },
		"Tag is both required and excluded":         func() { batches.New1(w.tag, batches.Without(w.tag)) },
		"Flag belong to different worlds":           func() { batches.New2(w.tag, other.flag) },
		"Flag belongs to another world":             func() { batches.New1(w.tag, batches.With(other.flag)) },
		"Tag]: get one from database.Register":      func() { batches.New1[Tag](nil) },
	} {
		require.ErrorContains(t, w.Guard(mistake), want)
	}
}

// Rule 6: what a loop hands out counts as written, unless it says otherwise.
func TestWhatCountsAsChanged(t *testing.T) {
	for _, storage := range [][]database.ComponentOption{nil, {database.Sparse()}} {
		w := newWorld(t, storage...)
		first, _, bare := w.spawn(0), w.spawn(1, w.flag.Of(Flag{})), w.spawn(2, w.b.Without())
		loops := forms4(w, batches.Without(w.flag), batches.Optional(w.b), batches.ReadOnly(w.c), batches.Marked(w.d))
		loops["Each"](func(core.Key, ...*int) {}) // so that the batch has seen no subscribers
		a, b, c, d := changes(w.a), changes(w.b), changes(w.c), changes(w.d)
		for form, loop := range loops {
			loop(func(core.Key, ...*int) {})
			assert.ElementsMatch(t, []core.Key{first, bare}, a(), form)
			assert.Equal(t, []core.Key{first}, b(), form)
			assert.Empty(t, c(), form)
			assert.Empty(t, d(), form)
		}
	}
}

// Rule 6: a loop that marks its own writes wakes subscribers for those alone.
func TestMarkedRows(t *testing.T) {
	w := newWorld(t)
	_, chosen, _ := w.spawn(0), w.spawn(1), w.spawn(2)
	changed, batch := changes(w.a), batches.New1(w.a, batches.Marked(w.a))
	batch.Each(func(key core.Key, a *A) {
		if a.N == 1 {
			w.a.Mark(key)
		}
	})
	assert.Equal(t, []core.Key{chosen}, changed())
	batch.Parallel(func(chunk batches.Chunk1[A], buffer *database.Buffer) { buffer.Mark(chunk.Keys()[1], w.a) })
	assert.Equal(t, []core.Key{chosen}, changed())
}

// Rule 12: leaving a loop early applies its queue, and marks no later chunk.
func TestLeavingALoopEarly(t *testing.T) {
	w := newWorld(t)
	first, _ := w.spawn(0), w.spawn(1, w.tag.Of(Tag{}))
	changed := changes(w.a)
	for form, loop := range map[string]func(){
		"All of one": func() {
			for range batches.New1(w.a).All() {
				w.Spawn()
				break
			}
		},
		"All of two": func() {
			for range batches.New2(w.a, w.b).All() {
				w.Spawn()
				return
			}
		},
		"Chunks": func() {
			for range batches.New1(w.a).Chunks() {
				w.Spawn()
				break
			}
		},
		"a guarded panic": func() {
			require.Error(t, w.Guard(func() {
				batches.New1(w.a).Each(func(core.Key, *A) {
					w.Spawn()
					panic("boom")
				})
			}))
		},
	} {
		before := w.Count()
		loop()
		assert.Equal(t, before+1, w.Count(), form)
		assert.Equal(t, []core.Key{first}, changed(), form)
	}
}

// Rule 9: changes wait for the outermost loop, so nested ones see every pair.
func TestNestedLoops(t *testing.T) {
	for _, storage := range [][]database.ComponentOption{nil, {database.Sparse()}} {
		w := newWorld(t, storage...)
		w.spawn(0)
		w.spawn(1, w.tag.Of(Tag{}))
		w.spawn(2)
		batch, pairs := batches.New2(w.a, w.b), map[[2]int]int{}
		batch.Each(func(key core.Key, outer *A, _ *B) {
			w.Destroy(key)
			w.spawn(9)
			for inner := range batch.All() {
				pairs[[2]int{outer.N, inner.N}]++
			}
			assert.True(t, w.Alive(key))
		})
		assert.Len(t, pairs, 9)
		assert.Equal(t, 3, batch.Group().Count())
		for a := range batch.All() {
			assert.Equal(t, 9, a.N)
		}
	}
}

func TestLoopsAllocateNothing(t *testing.T) {
	for _, storage := range [][]database.ComponentOption{nil, {database.Sparse()}} {
		w := newWorld(t, storage...)
		const entities = 5000
		w.SpawnMany(entities, w.a.Of(A{}), w.b.Of(B{}))
		w.a.Changed().Subscribe(func(database.ValueEvent[A]) {})
		batch := batches.New2(w.a, w.b, batches.Without(w.flag))
		bump := func(chunk batches.Chunk2[A, B]) {
			as, _ := chunk.Columns()
			for i := range as {
				as[i].N++
			}
		}
		err := errors.Join(
			w.room.Add("each", batch.System(func(_ *batches.Pass, _ core.Key, a *A, _ *B) { a.N++ }, batches.AfterPass(func(*batches.Pass) {}))),
			w.room.Add("chunks", batch.ChunkSystem(func(_ *batches.Pass, chunk batches.Chunk2[A, B]) { bump(chunk) })),
			w.room.Add("parallel", batch.ParallelSystem(func(_ core.Step, chunk batches.Chunk2[A, B], buffer *database.Buffer) {
				bump(chunk)
				buffer.Edit(chunk.Keys()[0], w.b.Of(B{N: 1}))
			})),
			w.room.Step(), w.room.Step(),
		)
		assert.Zero(t, testing.AllocsPerRun(9, func() {
			for a := range batch.All() {
				a.N++
			}
			batch.Each(func(_ core.Key, a *A, _ *B) { a.N++ })
			for chunk := range batch.Chunks() {
				bump(chunk)
			}
			err = errors.Join(err, w.room.Step())
		}))
		require.NoError(t, err)
		for a := range batch.All() {
			require.Equal(t, 2*3+10*6, a.N)
		}
	}
}
