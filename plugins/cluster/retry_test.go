package cluster_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// NATS does not answer a request that comes during an election, then or later. The
// clock here is not the real one.
func TestADroppedRequestIsRepeatedSoonHoweverLongTheOutage(t *testing.T) {
	for name, retry := range newHarbour(t).join().Retriers() {
		synctest.Test(t, func(t *testing.T) {
			back := time.Now().Add(20 * time.Second)
			require.NoError(t, retry(t.Context(), func(ctx context.Context) error {
				if time.Now().Before(back) {
					<-ctx.Done()
				}
				return ctx.Err()
			}))
			assert.Less(t, time.Since(back), 4*time.Second, name)
		})
	}
}
