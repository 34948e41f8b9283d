package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTimeWithASteadyPulseCountsAgainstALease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &Node{directory: directory{longestGap: 3 * time.Second, entries: map[string]*entry{}, news: make(chan struct{})}}
		pulseAfter := func(gaps ...time.Duration) bool {
			for _, seconds := range gaps {
				<-time.After(seconds * time.Second) // of the bubble's clock
				n.directory.pulse()
			}
			_, owned := n.Locate("north")
			return owned
		}
		pulseAfter(0)
		<-time.After(2 * time.Second)
		held := record{Version: recordVersion, Room: "north", ID: "id", Holder: "holder", Lease: 10 * time.Second}
		n.directory.note(roomKey("north"), 1, held.encode(), wasWritten)

		assert.True(t, pulseAfter(1, 2, 2, 2, 2), "what came before the renewal does not count")
		assert.True(t, pulseAfter(60, 4, 60), "nor does an outage")
		assert.False(t, pulseAfter(1), "but it does not start the count afresh")
		assert.False(t, pulseAfter(60))
	})
}
