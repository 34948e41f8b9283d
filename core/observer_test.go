package core_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

// Most of these tests run in a synctest bubble, which fails if a goroutine is
// left behind.

// drain reads an observable until it completes.
func drain[T any](observable rxgo.Observable) []T {
	var values []T
	for item := range observable.Observe() {
		values = append(values, item.V.(T))
	}
	return values
}

func ending() (core.ObserveOption, <-chan error) {
	reason := make(chan error, 1)
	return core.OnEnd(func(err error) { reason <- err }), reason
}

// Rule 16: an observable is live from the call, not from when it is first read.
func TestObserveIsLiveFromTheCall(t *testing.T) {
	hub, source := newNumbers()
	source.Publish(0)
	onEnd, reason := ending()
	first, second := source.Stream().Observe(t.Context(), onEnd), source.Stream().Observe(t.Context())
	tick(hub, source, 1, 2)
	source.Publish(3)
	hub.Close()
	hub.Close()
	assert.Equal(t, []int{1, 2, 3}, drain[int](first))
	assert.Equal(t, []int{1, 2, 3}, drain[int](second))
	assert.NoError(t, <-reason)
}

// Rule 16: each observer gets its own copy, taken when the event happens.
func TestObserversGetClones(t *testing.T) {
	hub, _ := newNumbers()
	source := core.NewSource[Bag](hub, "bags")
	first, second := source.Stream().Observe(t.Context()), source.Stream().Observe(t.Context())
	bag := Bag{[]int{1}}
	source.Publish(bag)
	bag.Items[0] = 2
	hub.Close()
	drain[Bag](first)[0].Items[0] = 3
	assert.Equal(t, []Bag{{[]int{1}}}, drain[Bag](second))
}

// Rule 4: observers refuse, at set-up, a type that would alias.
func TestObserveRefusesTypesThatAlias(t *testing.T) {
	hub, _ := newNumbers()
	stream := core.NewSource[[]int](hub, "lists").Stream()
	const message = "core: copies would share []int ([]int): hold it in a type T with a method Clone() T, to observe lists"
	assert.PanicsWithError(t, message, func() { stream.Observe(t.Context()) })
	assert.EqualError(t, core.Pipe(t.Context(), stream, nil, func([]int) error { return nil }).Wait(), message)
}

// Rule 17: an observer is sent one batch per flush, and none within Hub.Batch.
func TestOneBatchPerFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		batches := source.Stream().ObserveBatches(t.Context())
		tick(hub, source, 1, 2)
		tick(hub, source)
		hub.Batch(func() {
			hub.Batch(func() { tick(hub, source, 3) })
			tick(hub, source, 4)
		})
		tick(hub, source, 5)
		go hub.Batch(func() {
			tick(hub, source, 6)
			hub.Close()
		})
		assert.Equal(t, [][]int{{1, 2}, {3, 4}, {5}, {6}}, drain[[]int](batches))
	})
}

func TestANegativeBacklogIsRefused(t *testing.T) {
	assert.PanicsWithValue(t, "core: Backlog(1, -1): the least of each is 0", func() { core.Backlog(1, -1) })
}

// Rule 17: neither one huge tick nor many small ones end a reader that is late.
func TestBurstsDoNotOverflow(t *testing.T) {
	for name, size := range map[string]int{"one huge tick": 100_000, "many small ticks": 1} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hub, source := newNumbers()
				observable := source.Stream().Observe(t.Context())
				want := upTo(max(size, 1000))
				for i := 0; i < len(want); i += size {
					tick(hub, source, want[i:i+size]...)
				}
				go hub.Close()
				assert.Equal(t, want, drain[int](observable))
			})
		})
	}
}

// Rule 17: a stalled reader is ended and told why, has no gaps in what it did
// get, and holds up neither the world nor other readers.
func TestStalledReaderIsEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		hub := core.NewHub(slog.New(slog.NewTextHandler(&log, nil)))
		source := core.NewSource[int](hub, "numbers")
		onEnd, reason := ending()
		stalled := source.Stream().Observe(t.Context(), core.Backlog(4, 10), onEnd)
		healthy, read := source.Stream().Observe(t.Context(), core.Backlog(4, 10)), make(chan []int)
		go func() { read <- drain[int](healthy) }()

		start := time.Now()
		for i := range 1000 {
			tick(hub, source, i)
			synctest.Wait()
		}
		hub.Close()

		assert.Zero(t, time.Since(start))
		assert.Equal(t, upTo(1000), <-read)
		err := <-reason
		require.ErrorIs(t, err, core.ErrBehind)
		require.EqualError(t, err, "core: observer fell too far behind: numbers: 11 events of 11 ticks were waiting")
		assert.Contains(t, log.String(), "stream=numbers")
		got := drain[int](stalled)
		assert.NotEmpty(t, got)
		assert.Equal(t, upTo(len(got)), got)
	})
}

// Rule 17: closing waits only so long for a reader, and says that it gave up.
func TestCloseGivesUpOnAStalledReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := core.NewHub(nil)
		source := core.NewSource[int](hub, "numbers")
		onEnd, reason := ending()
		source.Stream().Observe(context.Background(), onEnd)
		tick(hub, source, upTo(1000)...)
		start := time.Now()
		hub.Close()
		assert.Equal(t, time.Second, time.Since(start))
		assert.ErrorIs(t, <-reason, core.ErrBehind)
	})
}

// Rule 17: cancelling leaves no goroutine, even if the world never runs again.
func TestCancelEndsTheObserver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		ctx, cancel := context.WithCancelCause(context.Background())
		onEnd, reason := ending()
		source.Stream().Observe(ctx, onEnd)
		tick(hub, source, upTo(1000)...)
		synctest.Wait()
		gone := errors.New("client gone")
		cancel(gone)
		assert.Equal(t, gone, <-reason)
		assert.False(t, source.Observed())
	})
}

// Rule 17: closing leaves no goroutine behind operators, though no context is
// ever cancelled.
func TestCloseEndsOperators(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		items := source.Stream().Observe(context.Background()).Filter(isEven).FlatMap(twice).Observe()
		tick(hub, source, 1, 2)
		hub.Close()
		assert.Equal(t, []int{2, 2}, drain[int](rxgo.FromChannel(items)))
	})
}

func TestClosingASourceCompletesOnlyItsObservers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		other := core.NewSource[int](hub, "other")
		early, bystander := source.Stream().Observe(t.Context()), other.Stream().Observe(t.Context())
		source.Publish(1)
		source.Close()
		assert.Equal(t, []int{1}, drain[int](early))
		assert.Empty(t, drain[int](source.Stream().Observe(t.Context())))

		tick(hub, other, 2)
		hub.Close()
		assert.Equal(t, []int{2}, drain[int](bystander))
		assert.Empty(t, drain[int](other.Stream().Observe(t.Context())))
	})
}

// Rule 7: an observer's greeting waits for the goroutine that owns the world.
func TestObserversAreGreetedByTheOwner(t *testing.T) {
	hub, source := newNumbers()
	greeted := 0
	source.OnSubscribe(func(sub *core.Subscriber[int]) {
		greeted++
		assert.True(t, sub.IsObserver())
		sub.Deliver(-1)
		sub.Start()
	})
	woken, arrived := make(chan struct{}, 1), make(chan rxgo.Observable)
	hub.OnArrival(func() { woken <- struct{}{} })
	go func() { arrived <- source.Stream().Observe(t.Context()) }()
	<-woken
	source.Publish(1)
	assert.Zero(t, greeted)
	hub.Admit()
	source.Publish(2)
	observable := <-arrived
	hub.Close()
	assert.Equal(t, []int{-1, 2}, drain[int](observable))
}

// Rule 7: observers come and go on any goroutine while the owner publishes, and
// each sees an unbroken run.
func TestObserveRacesWithTheOwner(t *testing.T) {
	hub, source := newNumbers()
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for range 20 {
				ctx, cancel := context.WithCancel(t.Context())
				last := -1
				for item := range source.Stream().Observe(ctx).Observe() {
					if last >= 0 {
						assert.Equal(t, last+1, item.V)
						cancel()
					}
					last = item.V.(int)
				}
				cancel()
			}
		})
	}
	for i := range 20_000 {
		tick(hub, source, i)
	}
	hub.Close()
	readers.Wait()
	assert.False(t, source.Observed())
}

func TestEveryoneWhoAsksHearsOfArrivals(t *testing.T) {
	hub, heard := core.NewHub(nil), ""
	stop := hub.OnArrival(func() { heard += "a" })
	hub.OnArrival(func() { heard += "b" })
	hub.Post(func() {})
	stop()
	hub.Post(func() {})
	assert.Equal(t, "abb", heard)
}
