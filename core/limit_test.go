package core_test

import (
	"strings"
	"testing"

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
