package core_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

func TestThrottleLatestEndsWithTheFinalValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, began := core.NewHub(nil), time.Now()
		done := core.NewSource[int](hub, "done")
		var shown []string
		pipe := core.Pipe(t.Context(), done.Stream(), core.ThrottleLatest(time.Second), func(n int) error {
			shown = append(shown, fmt.Sprint(n, " at ", time.Since(began)))
			return nil
		})
		for n, pause := range []time.Duration{300, 300, 4400, 100, 100} {
			done.Publish(n)
			hub.Flush()
			time.Sleep(pause * time.Millisecond)
		}
		hub.Close()
		require.NoError(t, pipe.Wait())
		assert.Equal(t, []string{"0 at 0s", "2 at 1s", "3 at 5s", "4 at 5.2s"}, shown)
	})
}

func TestThrottleLatestDoesNotWaitForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := make(chan rxgo.Item)
		items := core.ThrottleLatest(time.Hour)(t.Context(), rxgo.FromChannel(source)).Observe()
		for n := range 1000 {
			source <- rxgo.Of(n)
		}
		source <- rxgo.Error(io.EOF)
		var got []rxgo.Item
		for item := range items {
			got = append(got, item)
		}
		assert.Equal(t, []rxgo.Item{rxgo.Of(999), rxgo.Error(io.EOF)}, got)
	})
}

// synctest fails a test that leaves a goroutine.
func TestThrottleLatestEndsWithItsContext(t *testing.T) {
	for _, completes := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			source := make(chan rxgo.Item)
			core.ThrottleLatest(time.Hour)(ctx, rxgo.FromChannel(source))
			if source <- rxgo.Of(1); completes {
				close(source)
			}
			synctest.Wait()
		})
	}
}
