package core

import (
	"cmp"
	"slices"
	"sync"
	"weak"
)

// A StreamInfo says who listens to a stream.
type StreamInfo struct {
	Name        string
	Actors      []string // the names of those that listen [As] one or [For] one, sorted
	Subscribers int      // with or without an actor
	Observers   int
}

// DescribeStreams describes the streams that have a subscriber or an observer, in the
// order of their names, which need not be unique. A stream that was dropped
// unclosed is among them until it is collected. Any goroutine may call it.
func (h *Hub) DescribeStreams() []StreamInfo {
	var infos []StreamInfo
	for _, r := range h.registry.living() {
		if info := r.describe(); info.Subscribers+info.Observers > 0 {
			infos = append(infos, info)
		}
	}
	slices.SortStableFunc(infos, func(a, b StreamInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos
}

// FellBehind returns how many observers have been ended with [ErrBehind]. Any
// goroutine may call it.
func (h *Hub) FellBehind() uint64 { return h.fellBehind.Load() }

// A registry knows the streams that have ever had a listener, and keeps none alive.
type registry struct {
	mu    sync.Mutex
	lists []weak.Pointer[subscriberList]
	swept int // len(lists) when it was last rid of the dead
}

// add takes O(1) on average.
func (c *registry) add(r *subscriberList) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.lists) > 2*c.swept {
		c.lists = slices.DeleteFunc(c.lists, func(p weak.Pointer[subscriberList]) bool { return p.Value() == nil })
		c.swept = len(c.lists)
	}
	c.lists = append(c.lists, weak.Make(r))
}

func (c *registry) living() (lists []*subscriberList) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.lists {
		if r := p.Value(); r != nil {
			lists = append(lists, r)
		}
	}
	return lists
}

func (r *subscriberList) describe() StreamInfo {
	r.mu.Lock()
	defer r.mu.Unlock()
	info := StreamInfo{Name: r.name, Subscribers: int(r.subscribers.Load()), Observers: int(r.observers.Load())}
	for _, sub := range r.all {
		if actor := cmp.Or(sub.Actor(), sub.state.owner); actor != nil && !sub.Ended() {
			info.Actors = append(info.Actors, actor.name)
		}
	}
	slices.Sort(info.Actors)
	info.Actors = slices.Compact(info.Actors)
	return info
}
