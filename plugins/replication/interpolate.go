// This file shows a mirror's entities a little in the past, so that there is always a later update to blend towards.
//
// The client has a clock of its own, which Interpolate advances. Each update shows how far that clock is
// past the server's time of the update before it. The largest such gap of the last few seconds is the delay that
// would just have sufficed:
//
//	updates 50 ms apart, 75 ms on the way          the delay is 125 ms
//	one of them takes 30 ms longer                 it becomes 155 ms, for the next five seconds

package replication

import (
	"slices"
	"time"
)

const (
	jitterWindow = 5 * time.Second // how long a late update or input is remembered
	longestGap   = time.Second     // between updates that are blended; also the most that a delay is corrected gradually
)

// Interpolate advances the time that the mirror shows by delta, and writes the [Entry.Interpolated] components as they were
// then. Call it once a frame, after [Client.Poll]; [Predictor.Step] does both. Until the first call, the mirror has the latest values.
//
// It returns the server's time that is now shown. That trails the updates by their interval and by the jitter of the last five
// seconds. Other components, arrivals, departures and events are not delayed.
func (c *Client) Interpolate(delta time.Duration) time.Duration {
	m := c.mirror
	in := &m.interpolation
	in.on, in.clock = true, in.clock+max(delta, 0)
	if len(in.gaps.samples) == 0 {
		in.shown = m.latest.Elapsed
	} else if behind := in.clock - time.Duration(in.gaps.max()) - (in.shown + delta); behind.Abs() > longestGap {
		in.shown += delta + behind
	} else { // time runs up to a tenth faster, or a quarter slower, until it has caught up
		in.shown += delta + min(max(behind, -delta/4), delta/10)
	}
	in.shown = min(in.shown, m.latest.Elapsed)

	m.db.Hold()
	in.moving = slices.DeleteFunc(in.moving, func(b *blended) bool { return !m.showBlended(b) })
	if m.db.Release(); !m.db.Held() {
		m.db.Settle()
	}
	return in.shown
}

// An interpolation is a mirror's clock, and the components that are on their way to their latest values.
type interpolation struct {
	on           bool
	clock, shown time.Duration
	previous     time.Duration // the server's time of the update before the one in hand
	gaps         peak
	moving       []*blended
}

// A blended is one component of one replica.
type blended struct {
	track
	number uint64
	column int
	moving bool
}

// arrive notes an update, before it is applied.
func (in *interpolation) arrive(last, next Update) {
	in.previous = max(last.Elapsed, next.Elapsed-longestGap)
	switch {
	case !in.on:
	case next.Elapsed < last.Elapsed: // the server's world has gone back
		in.gaps, in.shown, in.previous = peak{}, next.Elapsed, next.Elapsed
		for _, b := range in.moving {
			b.restart(next.Elapsed)
		}
	case !next.Full:
		gap := in.clock - in.previous
		if len(in.gaps.samples) != 0 && gap < time.Duration(in.gaps.max())-longestGap/2 { // that was a stall, and no jitter
			in.gaps = peak{}
		}
		in.gaps.add(in.clock, int64(gap))
	}
}

// blendLater keeps a column's value for Interpolate to show. It reports false if the value is to be shown at once.
func (m *mirror) blendLater(i *replica, column int) bool {
	c, in := &m.columns[column], &m.interpolation
	if !in.on || c.blender == nil {
		return false
	}
	if !c.handle.Has(i.key) {
		i.stopBlending(column)
		return false
	}
	at := slices.IndexFunc(i.blended, func(b *blended) bool { return b.column == column })
	if at < 0 {
		at, i.blended = len(i.blended), append(i.blended, &blended{number: i.number, column: column})
	}
	b := i.blended[at]
	if b.moving {
		b.hold(in.previous)
		b.add(m.latest.Elapsed, c.value)
		b.forget(max(in.shown, m.latest.Elapsed-jitterWindow))
		return true
	}
	b.times = b.times[:0]
	b.add(in.previous, c.value) // which is replaced below by the value that is shown
	b.add(m.latest.Elapsed, c.value)
	c.load(i.key)
	b.values.Index(0).Set(c.value)
	b.moving, in.moving = true, append(in.moving, b)
	return true
}

func (i *replica) isBlending(column int) bool {
	return slices.ContainsFunc(i.blended, func(b *blended) bool { return b.column == column && b.moving })
}

func (i *replica) stopBlending(column int) {
	i.blended = slices.DeleteFunc(i.blended, func(b *blended) bool { return b.column == column })
}

// showBlended writes a component's value at the time that is shown, and reports whether it has further to go.
func (m *mirror) showBlended(b *blended) bool {
	i, c := m.replica(b.number), &m.columns[b.column]
	if i == nil || !slices.Contains(i.blended, b) {
		return false
	}
	shown := m.interpolation.shown
	if shown > b.times[0] || len(b.times) == 1 || b.times[0] == b.times[1] {
		b.read(c.value, shown, c.blender)
		c.replace(i.key)
	}
	b.moving = shown < b.times[len(b.times)-1]
	return b.moving
}

// A peak is the largest sample of the last jitterWindow, or else the latest one.
type peak struct{ samples []sample } // each is smaller than the one before

type sample struct {
	at    time.Duration
	value int64
}

func (p *peak) add(at time.Duration, value int64) {
	p.samples = slices.DeleteFunc(p.samples, func(s sample) bool { return s.value <= value || s.at < at-jitterWindow })
	p.samples = append(p.samples, sample{at, value})
}

func (p *peak) max() int64 { return p.samples[0].value }
