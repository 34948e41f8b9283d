package batches_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

func TestHooksRunOutsideTheLoop(t *testing.T) {
	for _, parallel := range []bool{false, true} {
		w := newWorld(t)
		w.spawn(0)
		var got []string
		note := func(what string, step core.Step) { got = append(got, fmt.Sprint(what, " ", step.Tick, w.Count())) }
		hooks := []batches.PassOption{
			batches.AfterPass(func(p *batches.Pass) { note("after", p.Step) }),
			batches.BeforePass(func(p *batches.Pass) {
				if note("before", p.Step); p.Tick == 1 {
					p.End()
				}
			}),
		}
		logic := batches.New1(w.a).System(func(p *batches.Pass, key core.Key, _ *A) {
			w.Destroy(key)
			note("visit", p.Step)
		}, hooks...)
		if parallel {
			logic = batches.New1(w.a).ParallelSystem(func(step core.Step, chunk batches.Chunk1[A], buffer *database.Buffer) {
				buffer.Destroy(chunk.Keys()[0])
				note("visit", step)
			}, hooks...)
		}
		for range 3 {
			w.run(logic)
		}
		assert.Equal(t, []string{"before 1 1", "after 1 1", "before 2 1", "visit 2 1", "after 2 0", "before 3 0", "after 3 0"}, got)
	}
}

func TestEndSkipsTheRestOfOnePass(t *testing.T) {
	w := newWorld(t)
	w.spawn(0)
	w.spawn(1)
	w.spawn(2, w.tag.Of(Tag{}))
	visits, afters := 0, 0
	end := func(p *batches.Pass) {
		visits++
		p.End()
	}
	batch, after := batches.New1(w.a), batches.AfterPass(func(*batches.Pass) { afters++ })
	for _, logic := range []app.Logic{
		batch.System(func(p *batches.Pass, _ core.Key, _ *A) { end(p) }, after),
		batch.ChunkSystem(func(p *batches.Pass, _ batches.Chunk1[A]) { end(p) }, after),
	} {
		visits, afters = 0, 0
		w.run(logic)
		w.run(logic)
		assert.Equal(t, []int{2, 2}, []int{visits, afters})
	}
}

// Rule 12: a system that is called per entity skips the doomed.
func TestSystemSkipsDoomedEntities(t *testing.T) {
	w := newWorld(t)
	keys := []core.Key{w.spawn(0), w.spawn(1), w.spawn(2), w.spawn(3, w.tag.Of(Tag{}))}
	var visited []int
	w.run(batches.New1(w.a).System(func(_ *batches.Pass, _ core.Key, a *A) {
		visited = append(visited, a.N)
		w.Destroy(keys[1])
		w.Destroy(keys[3])
	}))
	assert.Equal(t, []int{0, 2}, visited)
	assert.Equal(t, 2, w.Count())
}

// Rule 12: a panic in a worker stops the room, and names the system.
func TestParallelSystemIsBlamedForItsWorkers(t *testing.T) {
	w := newWorld(t)
	w.spawn(0)
	require.NoError(t, w.room.Add("culprit", batches.New1(w.a).ParallelSystem(func(core.Step, batches.Chunk1[A], *database.Buffer) {
		panic("boom")
	})))
	require.ErrorContains(t, w.room.Step(), "panic in culprit: boom")
}
