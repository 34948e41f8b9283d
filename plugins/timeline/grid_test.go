package timeline_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func anyLayout(t *rapid.T) layout {
	return layout{
		Seed:     rapid.Uint64().Draw(t, "seed"),
		Balls:    20 - rapid.IntRange(0, 18).Draw(t, "fewer"),
		Cell:     rapid.SampledFrom([]float64{1, 0.7, 2.5, 3.9, 100, 0.05}).Draw(t, "cell"),
		Wraps:    rapid.SampledFrom([][3]bool{{true, true, true}, {}, {true}}).Draw(t, "wraps"),
		Across:   rapid.Bool().Draw(t, "across"),
		Bouncing: rapid.Bool().Draw(t, "bouncing"),
		Odd:      rapid.Bool().Draw(t, "odd"),
	}
}

func gridEqualsAllPairs[V timeline.Vec](t *testing.T) {
	events := 0
	rapid.Check(t, func(t *rapid.T) {
		l := anyLayout(t)
		gridded, plain := newCrowd[V](t, l, true), newCrowd[V](t, l, false)
		gridded.play(1)
		plain.play(1)
		require.Equal(t, plain.log, gridded.log)
		events += len(plain.log)
	})
	assert.Greater(t, events, 500)
}

func TestGridEventsEqualThoseOfAllPairs(t *testing.T) {
	t.Run("2D", gridEqualsAllPairs[vec2])
	t.Run("3D", gridEqualsAllPairs[vec3])
}

func TestTheStepDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyLayout(t)
		coarse, fine := newCrowd[vec2](t, l, true), newCrowd[vec2](t, l, true)
		coarse.play(1)
		fine.play(rapid.IntRange(2, 500).Draw(t, "steps"))
		require.Equal(t, coarse.log, fine.log)
		require.Equal(t, coarse.values(), fine.values())
	})
}

func TestOneStepEqualsAMillion(t *testing.T) {
	l := layout{Balls: 40, Cell: 1, Wraps: [3]bool{true, true}, Bouncing: true, Odd: true}
	one, million := newCrowd[vec2](t, l, true), newCrowd[vec2](t, l, true)
	one.advance(5 * second)
	for step := range time.Duration(1e6) {
		if err := million.AdvanceTo((step + 1) * 5 * time.Microsecond); err != nil {
			t.Fatal(err)
		}
	}
	assert.Greater(t, len(one.log), 1000)
	assert.Equal(t, one.log, million.log)
	assert.Equal(t, one.values(), million.values())
}

func (c *crowd[V]) place(radius float64, terms ...V) core.Key {
	return c.Spawn(c.ball.Of(Ball[V]{timeline.Motion(c.Now(), terms...), radius}))
}

func TestAFastBodyNeitherTunnelsNorCostsForEver(t *testing.T) {
	c := newCrowd[vec2](t, layout{Cell: 1}, true)
	bullet, wall := c.place(0, vec2{}, vec2{1e8, 0}), c.place(0.5, vec2{1e8, 0.1})
	log := c.advance(timeline.Forever)
	assert.Equal(t, []record{event("meet", "begin", second-4, bullet, wall), event("meet", "end", second+5, bullet, wall)}, log)
}

func TestABodyMaySkipCellsInOneNanosecond(t *testing.T) {
	c := newCrowd[vec2](t, layout{Cell: 1, Wraps: [3]bool{true, true}}, true)
	bullet, wall := c.place(0.1, vec2{}, vec2{3e9, 0}), c.place(0.1, vec2{1, 0})
	assert.Equal(t, []record{event("meet", "begin", 3, bullet, wall), event("meet", "end", 4, bullet, wall)}, c.advance(8))
}

func TestTheGridRefusesWhatItCannotHold(t *testing.T) {
	for want, b := range map[string]Ball[vec2]{
		"not finite":     {Radius: math.NaN()},
		"is negative":    {Radius: -1},
		"half way round": {Radius: side / 2},
		"too many laps":  {Path: timeline.Motion(0, vec2{1e15, 0})},
	} {
		c := newCrowd[vec2](t, layout{Balls: 3, Cell: 1, Wraps: [3]bool{true, true}}, true)
		key := c.Spawn(c.ball.Of(b))
		require.ErrorContains(t, c.AdvanceTo(second), want)
		c.Destroy(key)
		c.advance(2 * second)
	}
}

func TestCollisionsDoNotAllocate(t *testing.T) {
	c := newCrowd[vec3](t, layout{Balls: 200, Cell: 1, Wraps: [3]bool{true, true, true}, Bouncing: true}, true)
	c.advance(20 * second)
	assert.Zero(t, testing.AllocsPerRun(20, func() {
		c.log = c.log[:0]
		_ = c.AdvanceTo(c.Now() + 100*millisecond)
	}))
	assert.Greater(t, len(c.log), 50)
}

func TestAnOpenJournalMakesNoAdvanceAllocate(t *testing.T) {
	c := newCrowd[vec3](t, layout{Balls: 200, Cell: 1, Wraps: [3]bool{true, true, true}, Bouncing: true}, true)
	journal, err := c.NewJournal()
	require.NoError(t, err)
	step := func() {
		c.log = c.log[:0]
		journal.Forget(journal.Checkpoint())
		_ = c.AdvanceTo(c.Now() + 100*millisecond)
	}
	for range 200 {
		step()
	}
	assert.Zero(t, testing.AllocsPerRun(20, step))
	assert.Greater(t, len(c.log), 50)
}
