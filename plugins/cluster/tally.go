package cluster

import (
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// publisherLimit is how many publishers an observer follows. Each frame of any
	// other is like its first, and so is likely to be reported as following a gap.
	publisherLimit = 65536
	// memory is how long an observer remembers a publisher that it no longer hears.
	memory = 10 * longestLease
	// leeway allows for the uneven delay of messages, in judging whether an event was
	// sent before a subscription began or after.
	leeway = 100 * time.Millisecond
)

var (
	errLost        = errors.New("they were dropped by their publisher, or on the way")
	errSlow        = errors.New("the reader was too slow, and the observer's buffer was full")
	errSilent      = errors.New("a publisher has fallen silent")
	errCutShort    = errors.New("a publisher has ended before its stream")
	errReconnected = errors.New("the connection to NATS was down")
)

// A tally follows the numbers of a subject's publishers as their frames arrive. It is
// ahead of the buffer, so it can count what a slow reader loses, and never takes a
// slow reader for a silent publisher.
type tally struct {
	began    time.Time
	arrivals *spool[arrival]

	mu         sync.Mutex
	publishers map[[16]byte]*progress
	untold     []Gap // at most two for each cause: one with a count, and one without
}

type progress struct {
	next  uint64
	due   time.Time // when it will have been silent for too long
	quiet bool      // it has ended, or its silence has been reported
}

// An arrival is some gaps, and then perhaps a frame.
type arrival struct {
	gaps  []Gap
	frame []byte
	count uint32
	err   error // why the frame's header cannot be read
}

func newTally(now time.Time) *tally {
	return &tally{began: now, arrivals: newSpool[arrival](), publishers: map[[16]byte]*progress{}}
}

func (t *tally) accept(frame []byte, now time.Time) {
	h, err := parseHeader(frame)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil && !t.advance(h, now):
		return
	case err != nil || h.Count > 0:
		if !t.pass(&arrival{frame: frame, count: h.Count, err: err}) {
			t.note(uint64(h.Count), errSlow)
		}
	}
	if h.State == cutShort {
		t.note(0, errCutShort)
	}
	t.passGaps()
}

// advance notes what was lost before a frame. It refuses one that is a repeat, or was
// overtaken when its publisher moved to another server and has been counted as lost.
func (t *tally) advance(h header, now time.Time) bool {
	p := t.publishers[h.Publisher]
	switch {
	case p == nil:
		if h.First > 0 && h.Idle < now.Sub(t.began)-leeway {
			t.note(0, errLost) // the event before was sent while this observer listened
		}
		if p = new(progress); len(t.publishers) < publisherLimit {
			t.publishers[h.Publisher] = p
		}
	case h.First < p.next:
		return false
	case h.First > p.next:
		t.note(h.First-p.next, errLost)
	}
	*p = progress{h.First + uint64(h.Count), now.Add(h.Lease), h.State != publishing}
	return true
}

// review notes the gaps that no frame will show. While the connection was down, a
// publisher may have come and gone unheard.
func (t *tally) review(now time.Time, reconnected bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if reconnected {
		t.note(0, errReconnected)
	}
	for id, p := range t.publishers {
		if late := now.Sub(p.due); late > 0 && !p.quiet {
			p.quiet = true
			t.note(0, errSilent)
		} else if late > memory {
			delete(t.publishers, id)
		}
	}
	t.passGaps()
}

func (t *tally) note(missed uint64, cause error) {
	alike := func(g Gap) bool { return errors.Is(g.Err, cause) && (g.Missed == 0) == (missed == 0) }
	if i := slices.IndexFunc(t.untold, alike); i >= 0 {
		t.untold[i].Missed += min(missed, numberLimit-min(t.untold[i].Missed, numberLimit))
	} else {
		t.untold = append(t.untold, Gap{Missed: missed, Err: cause})
	}
}

func (t *tally) pass(a *arrival) bool {
	a.gaps = t.untold
	passed := t.arrivals.offer(a, len(a.frame))
	if passed {
		t.untold = nil
	}
	return passed
}

// passGaps waits for an empty buffer, or each frame that did not fit would leave a
// report there. Until then, gaps go with the next frame that does.
func (t *tally) passGaps() {
	if len(t.untold) > 0 && len(t.arrivals.items) == 0 {
		t.pass(new(arrival))
	}
}
