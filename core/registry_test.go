package core_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
)

func TestStreamsListsWhoListens(t *testing.T) {
	hub, numbers := newNumbers()
	defer hub.Close()
	assert.Empty(t, hub.DescribeStreams())

	ignore, adder := func(int) {}, hub.NewActor("adder")
	leave := numbers.Stream().Subscribe(ignore, core.As(hub.NewActor("counter")))
	numbers.Stream().Subscribe(ignore, core.As(adder))
	numbers.Stream().Subscribe(ignore, core.As(adder))
	numbers.Stream().Subscribe(ignore)
	digits := core.NewSource[int](hub, "digits")
	digits.Stream().Observe(t.Context())
	assert.Equal(t, []core.StreamInfo{
		{Name: "digits", Observers: 1},
		{Name: "numbers", Actors: []string{"adder", "counter"}, Subscribers: 4},
	}, hub.DescribeStreams())

	leave()
	digits.Close()
	assert.Equal(t, []core.StreamInfo{{Name: "numbers", Actors: []string{"adder"}, Subscribers: 3}}, hub.DescribeStreams())
	runtime.KeepAlive(numbers)
}

func TestStreamsKeepsNoStreamAlive(t *testing.T) {
	hub, numbers := newNumbers()
	numbers.Stream().Subscribe(func(int) {})
	for range 100 {
		core.NewSource[int](hub, "dropped").Stream().Subscribe(func(int) {})
	}
	runtime.GC()
	assert.Equal(t, []core.StreamInfo{{Name: "numbers", Subscribers: 1}}, hub.DescribeStreams())
	runtime.KeepAlive(numbers)
}

func TestFellBehindCountsOnlyTheSlow(t *testing.T) {
	hub, numbers := newNumbers()
	numbers.Stream().ObserveBatches(t.Context(), core.Backlog(1, 1))
	numbers.Stream().Observe(t.Context())
	for i := range 10 {
		tick(hub, numbers, i)
	}
	hub.Close()
	assert.Equal(t, uint64(1), hub.FellBehind())
}
