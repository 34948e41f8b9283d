package cluster

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
)

// resumeLimit is how many rooms a node opens at once. The rest are left for other
// nodes meanwhile, which spreads the rooms of one that has died.
const resumeLimit = 4

// StandBy has the node resume rooms that have lost their owner, until stop is called or
// it closes. It calls open, on other goroutines, with the name of each: one that was
// stopped but not retired, or whose lease has run out. open should open the room with
// [Plugin] and its [Node.Recipe], or return nil to leave it to others. It is asked again after a [Lease], or
// when the room has lost another owner.
//
// Every node that stands by may try. One succeeds, and the rest get [ErrOwned]. Any
// other error is logged. A room that has been retired or deleted meanwhile does not start.
func (n *Node) StandBy(open func(ctx context.Context, room string) error) (stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	ctx, stop := context.WithCancel(n.open)
	if ctx.Err() == nil {
		n.standby.Go(func() { n.standBy(ctx, open) })
	}
	return stop
}

func (n *Node) standBy(ctx context.Context, open func(context.Context, string) error) {
	slots, freed := make(chan struct{}, resumeLimit), newBell()
	for {
		orphans, news := n.directory.orphans()
		rand.Shuffle(len(orphans), func(i, j int) { orphans[i], orphans[j] = orphans[j], orphans[i] })
		for _, o := range orphans {
			if len(slots) < cap(slots) && ctx.Err() == nil && n.mayResume(o.Room, o.Term) {
				slots <- struct{}{}
				n.standby.Go(func() {
					n.resume(ctx, o.Room, open)
					<-slots
					freed.ring()
				})
			}
		}
		select {
		case <-news:
		case <-freed:
		case <-ctx.Done():
			return
		}
	}
}

// A rest keeps a node from resuming a room for a lease, so that one which cannot start
// is not tried without pause, and one that was closed here goes elsewhere.
type rest struct {
	since time.Time
	// term is the last that it holds for. A node that only lost the room to another
	// must be free to take it as soon as that one gives it up.
	term uint64
}

func (n *Node) mayResume(room string, term uint64) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if r := n.resting[room]; n.gates[room] != nil || term <= r.term && time.Since(r.since) < n.lease {
		return false
	}
	n.rest(room, term)
	return true
}

// rest is called with the node locked.
func (n *Node) rest(room string, term uint64) {
	maps.DeleteFunc(n.resting, func(_ string, r rest) bool { return time.Since(r.since) >= n.lease })
	n.resting[room] = rest{time.Now(), term}
}

// errRetired keeps a node that was slow to resume a room from bringing it back.
var errRetired = errors.New("the room was to be resumed, and has been retired or deleted since")

func (n *Node) resume(ctx context.Context, room string, open func(context.Context, string) error) {
	n.countResuming(room, +1)
	defer n.countResuming(room, -1)
	err := open(ctx, room)
	usual := []error{ErrOwned, errRetired, app.ErrRoomExists, app.ErrStopped}
	if err != nil && ctx.Err() == nil && !slices.ContainsFunc(usual, func(u error) bool { return errors.Is(err, u) }) {
		n.log.Error("cluster: cannot resume a room", "room", room, "error", err)
	}
}

func (n *Node) countResuming(room string, by int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.resuming[room] += by; n.resuming[room] == 0 {
		delete(n.resuming, room)
	}
}

func (n *Node) isResuming(room string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.resuming[room] > 0
}
