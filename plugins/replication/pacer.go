// This file keeps updates from queueing in the network, so that a client on a slow link
// gets fewer of them rather than older ones.
//
// A client answers each heartbeat as it arrives, and acknowledges every eighth update. Either
// answer shows that all before it has arrived, and how long that took. While answers come in
// time, the acknowledgements are enough and the pacer sends nothing. Once one is late, or an
// update is large, a heartbeat follows each update as a probe, and the bytes in flight are
// limited to what the link delivers in a round trip plus queueTime:
//
//	a round trip takes 50 ms        so the target is 200 ms
//	40 KB in flight took 400 ms     so the limit becomes 20 KB
//	20 KB in flight took 100 ms     so it becomes 40 KB

package replication

import (
	"slices"
	"sync"
	"time"
)

const (
	queueTime      = 150 * time.Millisecond // that an update may wait in the network
	firstRoundTrip = 250 * time.Millisecond // assumed until one is measured
	firstLimit     = 32 << 10
	leastLimit     = 1 << 10
	largeUpdate    = 8 << 10
	maxProbes      = 16 // a client of release 1 hangs up when it owes 32 answers
)

// A pacer measures one connection. The loop and the connection's goroutines all use it.
type pacer struct {
	mu           sync.Mutex
	sent         tally
	received     tally  // as far as answers have shown
	acknowledged int64  // updates
	acks         []mark // the updates that will be acknowledged, oldest first
	probes       []mark // the heartbeats and pieces that will be answered, oldest first

	roundTrip time.Duration // with no queue
	limit     int64         // on the bytes in flight, while probing
	probing   int           // the updates that are still to be probed
}

type tally struct{ updates, bytes int64 }

// A mark is a place in the stream of updates that the client will answer.
type mark struct {
	tally              // what was sent before it
	at       time.Time // when it was sent
	inFlight tally     // how much of that was not yet known to be received
	answers  int       // that are due: probes with no update between them share a mark
}

// ready reports whether the link can take an update.
func (p *pacer) ready(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	full := p.probing > 0 && p.sent.bytes-p.received.bytes >= p.limit
	if full || p.overdue(p.acks, now) || p.overdue(p.probes, now) {
		p.probing = window
		return false
	}
	return true
}

// measuredRoundTrip returns zero until an answer has come.
func (p *pacer) measuredRoundTrip() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.received.updates == 0 {
		return 0
	}
	return p.roundTrip
}

func (p *pacer) overdue(marks []mark, now time.Time) bool {
	for i := range marks {
		if marks[i].updates > p.received.updates {
			return now.Sub(marks[i].at) > 2*(p.roundTrip+queueTime)
		}
	}
	return false
}

func (p *pacer) mark(at time.Time) mark {
	return mark{p.sent, at, tally{p.sent.updates - p.received.updates, p.sent.bytes - p.received.bytes}, 1}
}

// update notes that the last message of an update is about to be written. Its first was
// at began. It reports whether a probe must follow, which it has then noted too.
func (p *pacer) update(size int, began time.Time) (probe bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent.updates++
	p.sent.bytes += int64(size)
	if p.sent.updates%ackEvery == 0 {
		p.acks = append(p.acks, p.mark(began))
	}
	if size >= largeUpdate {
		p.probing = max(p.probing, 2)
	}
	if p.probing == 0 {
		return false
	}
	p.probing--
	return p.probeLocked(began)
}

// probe reports whether a heartbeat would confirm updates that no other will, and if so notes it.
func (p *pacer) probe(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.probeLocked(now)
}

func (p *pacer) probeLocked(now time.Time) bool {
	n := len(p.probes)
	if p.sent == p.received || n >= maxProbes || n != 0 && p.probes[n-1].tally == p.sent {
		return false
	}
	p.probes = append(p.probes, p.mark(now))
	return true
}

// ask notes that a heartbeat or a piece is about to be written.
func (p *pacer) ask(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.probes); n >= maxProbes || n != 0 && p.probes[n-1].tally == p.sent {
		p.probes[n-1].answers++
	} else {
		p.probes = append(p.probes, p.mark(now))
	}
}

// answer takes the answer to a heartbeat or a piece, and returns a time before which that was
// not sent. It reports false if no answer was due.
func (p *pacer) answer(now time.Time) (asked time.Time, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.probes) == 0 {
		return asked, false
	}
	first := &p.probes[0]
	p.confirm(first, now)
	asked = first.at
	if first.answers--; first.answers == 0 {
		p.probes = slices.Delete(p.probes, 0, 1)
	}
	return asked, true
}

// acknowledge is answer for an acknowledgement.
func (p *pacer) acknowledge(now time.Time) (sent time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.acknowledged += ackEvery
	for len(p.acks) != 0 && p.acks[0].updates <= p.acknowledged {
		p.confirm(&p.acks[0], now)
		sent, p.acks = p.acks[0].at, slices.Delete(p.acks, 0, 1)
	}
	return sent
}

// confirm learns from how long the client took to reach a mark.
func (p *pacer) confirm(m *mark, now time.Time) {
	if m.updates <= p.received.updates {
		return
	}
	p.received = m.tally
	took := max(now.Sub(m.at), time.Microsecond)
	if took < p.roundTrip || m.inFlight.updates == 1 { // an update that was alone met no queue
		p.roundTrip = took
	}
	target := p.roundTrip + queueTime
	fits := int64(float64(m.inFlight.bytes) * min(4, float64(target)/float64(took)))
	if took > target {
		p.limit, p.probing = max(fits, leastLimit), window
	} else {
		p.limit = max(p.limit, fits)
	}
}
