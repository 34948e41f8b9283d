package core_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

type builder = func(context.Context, rxgo.Observable) rxgo.Observable

func isEven(v any) bool { return v.(int)%2 == 0 }

func twice(item rxgo.Item) rxgo.Observable {
	both := make(chan rxgo.Item, 2)
	both <- item
	both <- item
	close(both)
	return rxgo.FromChannel(both)
}

func into[T any](values *[]T) func(T) error {
	return func(value T) error {
		*values = append(*values, value)
		return nil
	}
}

var second = rxgo.WithDuration(time.Second)

func TestPipeCompletesWithTheWorld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		var got []int
		pipe := core.Pipe(context.Background(), source.Stream(), func(_ context.Context, o rxgo.Observable) rxgo.Observable {
			return o.Filter(isEven).FlatMap(twice)
		}, into(&got))
		tick(hub, source, 1, 2, 3, 4)
		hub.Close()
		require.NoError(t, pipe.Wait())
		assert.Equal(t, []int{2, 2, 4, 4}, got)
	})
}

// Rule 17: a pipeline that has had enough cancels its observer, which RxGo
// itself does not, and leaves no goroutine.
func TestPipeEndsUpstreamWhenItsOutputCloses(t *testing.T) {
	for name, c := range map[string]struct {
		build builder
		want  []int
	}{
		"Take": {func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.Take(2) }, []int{0, 1}},
		"First": {func(ctx context.Context, o rxgo.Observable) rxgo.Observable {
			return rxgo.FromChannel(o.First().Observe(rxgo.WithContext(ctx)))
		}, []int{0}},
		"Filter, Take":  {func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.Filter(isEven).Take(2) }, []int{0, 2}},
		"FlatMap, Take": {func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.FlatMap(twice).Take(3) }, []int{0, 0, 1}},
		"Filter, FlatMap, Take": {func(ctx context.Context, o rxgo.Observable) rxgo.Observable {
			return o.Filter(isEven).FlatMap(twice, rxgo.WithContext(ctx)).Take(3)
		}, []int{0, 0, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hub, source := newNumbers()
				var got []int
				pipe := core.Pipe(context.Background(), source.Stream(), c.build, into(&got))
				tick(hub, source, upTo(1000)...)
				require.NoError(t, pipe.Wait())
				assert.Equal(t, c.want, got)
				assert.False(t, source.Observed())
			})
		})
	}
}

// Rule 17: stopping leaves no goroutine, even in operators that ignore the
// reader's context and have items in hand.
func TestStopLeavesNoGoroutine(t *testing.T) {
	for name, build := range map[string]builder{
		"no operator":    nil,
		"FlatMap":        func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.FlatMap(twice) },
		"Debounce":       func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.Debounce(second) },
		"BufferWithTime": func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.BufferWithTime(second) },
		"Filter, FlatMap": func(_ context.Context, o rxgo.Observable) rxgo.Observable {
			return o.Filter(isEven).FlatMap(twice)
		},
		"Filter, BufferWithTime": func(_ context.Context, o rxgo.Observable) rxgo.Observable {
			return o.Filter(isEven).BufferWithTime(second)
		},
		"Filter, FlatMap, Filter": func(ctx context.Context, o rxgo.Observable) rxgo.Observable {
			return o.Filter(isEven).FlatMap(twice, rxgo.WithContext(ctx)).Filter(isEven)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hub, source := newNumbers()
				calls, resume := 0, make(chan struct{})
				pipe := core.Pipe(context.Background(), source.Stream(), build, func(any) error {
					calls++
					<-resume
					return nil
				})
				for range 2 {
					tick(hub, source, upTo(300)...)
					time.Sleep(1500 * time.Millisecond) // of the bubble's clock
				}
				pipe.Stop()
				close(resume)
				<-pipe.Done()
				require.NoError(t, pipe.Wait())
				assert.Equal(t, 1, calls)
				assert.False(t, source.Observed())
			})
		})
	}
}

func TestPipeSaysWhyItEnded(t *testing.T) {
	boom := errors.New("boom")
	run := func(build builder, sink func(int) error) (err error) {
		synctest.Test(t, func(*testing.T) {
			hub, source := newNumbers()
			pipe := core.Pipe(context.Background(), source.Stream(), build, sink)
			tick(hub, source, upTo(1000)...)
			err = pipe.Wait()
		})
		return err
	}
	mapTo := func(value any, err error) builder {
		return func(_ context.Context, o rxgo.Observable) rxgo.Observable {
			return o.Map(func(context.Context, any) (any, error) { return value, err })
		}
	}
	require.ErrorIs(t, run(nil, func(int) error { return boom }), boom)
	require.ErrorIs(t, run(mapTo(nil, boom), into(new([]int))), boom)
	require.EqualError(t, run(mapTo("text", nil), into(new([]int))), "core: the observable gave an item of type string, but the sink takes int")

	var panicked *core.PanicError
	require.ErrorAs(t, run(nil, func(int) error { panic("in the sink") }), &panicked)
	assert.Equal(t, "in the sink", panicked.Value)
	assert.Contains(t, string(panicked.Stack), "TestPipeSaysWhyItEnded")
}

// Rule 17: a builder that panics leaves no observer behind.
func TestPipeCleansUpAfterItsBuilder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, source := newNumbers()
		assert.PanicsWithValue(t, "boom", func() {
			core.Pipe(context.Background(), source.Stream(), func(context.Context, rxgo.Observable) rxgo.Observable { panic("boom") }, into(new([]int)))
		})
		synctest.Wait()
		assert.False(t, source.Observed())
	})
}

func TestPipeEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, source := newNumbers()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.ErrorIs(t, core.Pipe(ctx, source.Stream(), nil, into(new([]int))).Wait(), context.DeadlineExceeded)
	})
}

// Rule 17: a pipeline that falls behind does not look as if it had completed.
func TestPipeReportsOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		resume := make(chan struct{})
		pipe := core.Pipe(t.Context(), source.Stream(), nil, func(int) error {
			<-resume
			return nil
		}, core.Backlog(1, 1))
		for range 4 {
			tick(hub, source, upTo(1000)...)
		}
		close(resume)
		assert.ErrorIs(t, pipe.Wait(), core.ErrBehind)
	})
}

func TestConsumeReadsAnyObservable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []int
		require.NoError(t, core.Consume(t.Context(), rxgo.Just(1, 2, 3)(), into(&got)).Wait())
		assert.Equal(t, []int{1, 2, 3}, got)

		endless := core.Consume(context.Background(), rxgo.Never(), into(&got))
		endless.Stop()
		assert.NoError(t, endless.Wait())
	})
}

// Rule 17: the windows that a sink leaves unread are drained too.
func TestPipeLeavesNoGoroutineInAWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		boom := errors.New("boom")
		pipe := core.Pipe(t.Context(), source.Stream(),
			func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.WindowWithCount(3) },
			func(rxgo.Observable) error { synctest.Wait(); return boom })
		tick(hub, source, upTo(100)...)
		require.ErrorIs(t, pipe.Wait(), boom)
	})
}

func TestGroupsThatAreReadElsewhereGetTheirLastItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		got := map[string]*[]any{"true": {}, "false": {}}
		var readers sync.WaitGroup
		pipe := core.Pipe(t.Context(), source.Stream(), func(_ context.Context, o rxgo.Observable) rxgo.Observable {
			return o.GroupByDynamic(func(item rxgo.Item) string { return strconv.FormatBool(isEven(item.V)) })
		}, func(group rxgo.GroupedObservable) error {
			readers.Go(func() {
				for item := range group.Observe() {
					*got[group.Key] = append(*got[group.Key], item.V)
					time.Sleep(time.Millisecond) // of the bubble's clock
				}
			})
			return nil
		})
		tick(hub, source, upTo(6)...)
		hub.Close()
		require.NoError(t, pipe.Wait())
		readers.Wait()
		assert.Equal(t, map[string]*[]any{"true": {0, 2, 4}, "false": {1, 3, 5}}, got)
	})
}

// RxGo's operator closes a channel twice if it is cancelled then.
func TestAPipeMayStopWhileATimedWindowIsOnOffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, source := newNumbers()
		resume := make(chan struct{})
		pipe := core.Pipe(t.Context(), source.Stream(),
			func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.WindowWithTime(second) },
			func(window rxgo.Observable) error {
				_, err := window.ToSlice(0)
				<-resume
				return err
			})
		for range 2 {
			tick(hub, source, 1)
			time.Sleep(1500 * time.Millisecond) // of the bubble's clock
		}
		pipe.Finish()
		synctest.Wait()
		pipe.Stop()
		synctest.Wait()
		close(resume)
		require.NoError(t, pipe.Wait())
	})
}

// A program exits once its world has closed, so the final value must have reached the sink by then.
func TestCloseWaitsASecondForSinks(t *testing.T) {
	for name, c := range map[string]struct {
		build  builder
		sink   time.Duration // for each item
		want   int32         // the last item that the sink has finished when Close returns
		waited time.Duration
	}{
		"no operator":    {nil, 100 * time.Millisecond, 3, 300 * time.Millisecond},
		"ThrottleLatest": {core.ThrottleLatest(time.Hour), 100 * time.Millisecond, 3, 200 * time.Millisecond},
		"too slow":       {nil, 700 * time.Millisecond, 1, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hub, source := newNumbers()
				var last atomic.Int32
				pipe := core.Pipe(context.Background(), source.Stream(), c.build, func(n int) error {
					time.Sleep(c.sink) // of the bubble's clock
					last.Store(int32(n))
					return nil
				})
				tick(hub, source, 1)
				synctest.Wait()
				tick(hub, source, 2, 3)
				began := time.Now()
				hub.Close()
				assert.Equal(t, c.want, last.Load())
				assert.Equal(t, c.waited, time.Since(began))
				require.NoError(t, pipe.Wait())
				assert.EqualValues(t, 3, last.Load(), "a slow sink is not cut short")
			})
		})
	}
}
