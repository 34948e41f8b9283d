package core_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

func TestKeyTextIsNoLongerThanTheLongestKey(t *testing.T) {
	const longest = "127-4294967295-16777215"
	key, err := core.ParseKey(longest)
	require.NoError(t, err)

	for _, text := range []string{"0" + longest, "1-1-" + strings.Repeat("0", 1<<20)} {
		_, err = core.ParseKey(text)
		require.ErrorContains(t, err, "at most 23 bytes")
		assert.Less(t, len(err.Error()), 200)
		require.ErrorContains(t, key.UnmarshalText([]byte(text)), "at most 23 bytes")
		assert.Equal(t, longest, key.String())
	}
}

// Rule 17: both numbers must be passed, and the reason gives them.
func TestTheDefaultBacklogIs64BatchesAnd65536Events(t *testing.T) {
	for perTick, want := range map[int]string{2000: "130000 events of 65 ticks", 512: "66048 events of 129 ticks"} {
		synctest.Test(t, func(t *testing.T) {
			hub, source := newNumbers()
			defer hub.Close()
			onEnd, reason := ending()
			source.Stream().Observe(t.Context(), onEnd)
			for range 140 {
				tick(hub, source, upTo(perTick)...)
				synctest.Wait()
			}
			assert.ErrorContains(t, <-reason, want)
		})
	}
}
