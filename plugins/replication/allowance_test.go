package replication

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnIdleClientSavesUpNoMoreThanItsBurst(t *testing.T) {
	now := time.Unix(0, 0)
	a := newAllowance(10, 3, now)
	require.NoError(t, a.spend(now))
	now = now.Add(time.Hour)
	a.caughtUp(now)
	for range 3 {
		require.NoError(t, a.spend(now))
	}
	require.ErrorIs(t, a.spend(now), ErrLimit)
	require.NoError(t, a.spend(now.Add(100*time.Millisecond)))
}

func TestAStallSavesUpOnlyUntilTheAnswersHaveCaughtUp(t *testing.T) {
	now := time.Unix(0, 0)
	a := newAllowance(10, 3, now)
	now = now.Add(5 * time.Second)
	for range 40 {
		require.NoError(t, a.spend(now))
	}
	a.caughtUp(now)
	for range 3 {
		require.NoError(t, a.spend(now))
	}
	require.ErrorIs(t, a.spend(now), ErrLimit)
}
