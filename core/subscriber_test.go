package core_test

import (
	"testing"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

// Rule 16. A publisher that finds no subscriber does not bother to publish.
func TestUnsubscribingTwiceLeavesTheOthersCounted(t *testing.T) {
	_, source := newNumbers()
	unsubscribe := source.Stream().Subscribe(func(int) {})
	source.Stream().Subscribe(func(int) {})
	unsubscribe()
	unsubscribe()
	assert.True(t, source.Subscribed())
}

type tally struct{ Count *int }

func (c tally) Clone() tally { return tally{new(*c.Count)} }

// Rule 16: an observer gets copies.
func TestAnObserverSharesNoElementOfAnArray(t *testing.T) {
	hub, _ := newNumbers()
	defer hub.Close()
	source, count := core.NewSource[[3]tally](hub, "tallies"), 1
	items := source.Stream().Observe(t.Context()).Observe()
	source.Publish([3]tally{{&count}, {&count}, {&count}})
	count = 2
	hub.Flush()
	assert.Equal(t, [3]tally{{new(1)}, {new(1)}, {new(1)}}, (<-items).V)
}

// Rule 18. Some RxGo operators turn an error into a nil item.
func TestANilItemIsNotTakenForZero(t *testing.T) {
	items := make(chan rxgo.Item, 1)
	items <- rxgo.Of(nil)
	close(items)
	err := core.Consume(t.Context(), rxgo.FromChannel(items), func(int) error { return nil }).Wait()
	require.ErrorContains(t, err, "an item of type <nil>, but the sink takes int")
}
