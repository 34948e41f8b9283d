package replication

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnIdleClientSavesUpNoMoreThanItsBurst(t *testing.T) {
	a, now := newAllowance(10, 3), time.Unix(0, 0)
	require.NoError(t, a.spend(now))
	now = now.Add(time.Hour)
	for range 3 {
		require.NoError(t, a.spend(now))
	}
	require.ErrorIs(t, a.spend(now), ErrLimit)
	require.NoError(t, a.spend(now.Add(100*time.Millisecond)))
}
