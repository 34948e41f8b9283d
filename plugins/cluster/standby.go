package cluster

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/shoal-ecs/shoal/app"
)

// resumeLimit is how many rooms a node opens at once. The rest are left for other
// nodes meanwhile, which spreads the rooms of one that has died.
const resumeLimit = 4

// StandBy has the node resume rooms that have lost their owner, until it closes. It
// calls open, on other goroutines, with the name of each: one that was stopped but not
// retired, or whose lease has run out. open should open the room with [Plugin], or
// return nil to leave it to others. It is asked again after a [Lease], or when the
// room has lost another owner.
//
// Every node that stands by may try. One succeeds, and the rest get [ErrOwned].
// Any other error is logged.
func (n *Node) StandBy(open func(ctx context.Context, room string) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open.Err() == nil {
		n.standby.Go(func() { n.standBy(open) })
	}
}

func (n *Node) standBy(open func(context.Context, string) error) {
	slots, freed := make(chan struct{}, resumeLimit), newBell()
	for {
		orphans, news := n.directory.orphans()
		rand.Shuffle(len(orphans), func(i, j int) { orphans[i], orphans[j] = orphans[j], orphans[i] })
		for _, o := range orphans {
			if len(slots) < cap(slots) && n.mayResume(o.Room, o.Term) {
				slots <- struct{}{}
				n.standby.Go(func() {
					n.resume(o.Room, open)
					<-slots
					freed.ring()
				})
			}
		}
		select {
		case <-news:
		case <-freed:
		case <-n.open.Done():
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

func (n *Node) resume(room string, open func(context.Context, string) error) {
	err := open(n.open, room)
	if err != nil && n.open.Err() == nil && !errors.Is(err, ErrOwned) && !errors.Is(err, app.ErrRoomExists) && !errors.Is(err, app.ErrStopped) {
		n.log.Error("cluster: cannot resume a room", "room", room, "error", err)
	}
}
