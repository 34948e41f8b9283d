package core_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

// A journal lists who got what.
type journal []string

func (j *journal) as(name string) func(int) {
	return func(event int) { *j = append(*j, fmt.Sprint(name, event)) }
}

// Rule 16: Subscribe is synchronous, in the order of subscription.
func TestSubscribersRunAtOnceAndInOrder(t *testing.T) {
	_, source := newNumbers()
	var got journal
	stop := source.Stream().Subscribe(got.as("a"))
	source.Stream().Subscribe(got.as("b"))
	source.Publish(1)
	stop()
	stop()
	source.Publish(2)
	assert.Equal(t, journal{"a1", "b1", "b2"}, got)
}

// Rule 16: subscribing and unsubscribing are safe inside a callback.
func TestSubscriptionsChangeInsideACallback(t *testing.T) {
	_, source := newNumbers()
	var got journal
	var stopSelf, stopNext func()
	stopSelf = source.Stream().Subscribe(func(event int) {
		got.as("self")(event)
		stopSelf()
		stopNext()
		source.Stream().Subscribe(got.as("new"))
	})
	stopNext = source.Stream().Subscribe(got.as("next"))
	source.Stream().Subscribe(got.as("last"))
	source.Publish(1)
	source.Publish(2)
	assert.Equal(t, journal{"self1", "last1", "last2", "new2"}, got)
}

// Rule 10: actors run after plain subscribers, by rank, on every stream.
func TestActorsRunByRank(t *testing.T) {
	hub, first := newNumbers()
	second := core.NewSource[int](hub, "more")
	x, y := hub.NewActor("x"), hub.NewActor("y")
	var got journal
	for _, source := range []*core.Source[int]{first, second} {
		source.Stream().Subscribe(got.as("x"), core.As(x))
		source.Stream().Subscribe(got.as("y"), core.As(y))
		source.Stream().Subscribe(got.as("plain"))
	}
	first.Publish(1)
	revision := hub.Revision()
	x.SetRank(1)
	first.Publish(2)
	second.Publish(3)

	assert.Equal(t, journal{"plain1", "x1", "y1", "plain2", "y2", "x2", "plain3", "y3", "x3"}, got)
	assert.NotEqual(t, revision, hub.Revision())
	xOfFirst, yOfSecond := first.Subscribers()[2].Order(), second.Subscribers()[1].Order()
	assert.Positive(t, xOfFirst.Compare(yOfSecond))
}

func TestRunningNamesTheActorThatPanicked(t *testing.T) {
	hub, _ := newNumbers()
	outer, inner := hub.NewActor("outer"), hub.NewActor("inner")
	outer.Run(func() {
		inner.Run(func() {})
		assert.Same(t, outer, hub.Running())
	})
	assert.Nil(t, hub.Running())

	assert.Panics(t, func() { outer.Run(func() { inner.Run(func() { panic("boom") }) }) })
	assert.Equal(t, "inner", hub.Running().Name())
	hub.Unwind(nil)
	assert.Nil(t, hub.Running())
}

func TestOnSubscribeHoldsEventsBackUntilStart(t *testing.T) {
	_, source := newNumbers()
	var newcomer *core.Subscriber[int]
	source.OnSubscribe(func(sub *core.Subscriber[int]) { newcomer = sub })
	var got journal
	stop := source.Stream().Subscribe(got.as(""))
	source.Publish(1)
	newcomer.Deliver(2)
	newcomer.Start()
	source.Publish(3)
	stop()
	newcomer.Deliver(4)
	assert.Equal(t, journal{"2", "3"}, got)
	assert.True(t, newcomer.Ended())
}

func TestSourceKnowsWhoListens(t *testing.T) {
	hub, source := newNumbers()
	var states [][2]bool
	source.OnActivity(func() { states = append(states, [2]bool{source.Subscribed(), source.Observed()}) })
	stop := source.Stream().Subscribe(func(int) {})
	source.Stream().Observe(t.Context())
	stop()
	hub.Close()
	assert.Equal(t, [][2]bool{{true, false}, {true, true}, {false, true}, {false, false}}, states)
}

func TestClosedSourceIsSilent(t *testing.T) {
	_, source := newNumbers()
	var got journal
	source.Stream().Subscribe(got.as("early"))
	source.Close()
	source.Stream().Subscribe(got.as("late"))()
	source.Publish(1)
	assert.Empty(t, got)
	assert.False(t, source.Subscribed())
}

func TestSubscribeRefusesNil(t *testing.T) {
	_, source := newNumbers()
	assert.PanicsWithValue(t, "core: Subscribe to numbers with a nil function", func() { source.Stream().Subscribe(nil) })
}

func TestPublishAllocatesNothing(t *testing.T) {
	hub, source := newNumbers()
	source.Stream().Subscribe(func(int) {})
	source.Stream().Subscribe(func(int) {}, core.As(hub.NewActor("actor")))
	assert.Zero(t, testing.AllocsPerRun(10, func() { tick(hub, source, 1000) }))
}

func TestTraceLinksEffectsToCauses(t *testing.T) {
	hub, source := newNumbers()
	source.Stream().Subscribe(func(int) {})
	source.Stream().Subscribe(func(int) {}, core.As(hub.NewActor("listener")))
	source.Stream().Observe(t.Context()) // leaves no span
	defer hub.Close()
	var spans []core.Span
	stop := hub.Trace(func(span core.Span) { spans = append(spans, span) })

	var cause core.SpanID
	hub.NewActor("system").Run(func() {
		source.Publish(1)
		cause = hub.Cause()
	})
	hub.SetCause(cause)
	hub.Record(core.SpanChange, "put off", before)
	stop()
	source.Publish(2)

	assert.Equal(t, []core.Span{
		{ID: 1, Type: core.SpanRun, Name: "system"},
		{ID: 2, Cause: 1, Type: core.SpanEvent, Name: "numbers"},
		{ID: 3, Cause: 1, Type: core.SpanEvent, Name: "numbers"},
		{ID: 4, Cause: 3, Type: core.SpanRun, Name: "listener"},
		{ID: 5, Cause: 1, Type: core.SpanChange, Name: "put off", Key: before},
	}, spans)
}

func TestPanicErrorKeepsItsOrigin(t *testing.T) {
	cause := errors.New("boom")
	inner := core.NewPanicError("", cause)
	require.ErrorIs(t, inner, cause)
	require.ErrorContains(t, inner, "panic: boom")

	named := core.NewPanicError("worker", inner)
	require.ErrorContains(t, named, "panic in worker: boom")
	assert.Equal(t, inner.Stack, named.Stack)
	assert.Same(t, named, core.NewPanicError("caller", named))
}
