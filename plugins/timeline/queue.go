package timeline

import (
	"math/bits"
	"time"
)

// A happening is what an entry stands for. At one moment they come in this order.
type happening uint8

const (
	crossing happening = iota // a body leaves its cell; only the grid knows
	nearing                   // two bodies are about to be in reach, and so worth predicting
	ending
	beginning
)

// An entry is a predicted event. It is never looked up or removed: a change to a
// member makes the member's stamp newer, and the entry is dropped when next met.
type entry struct {
	at    time.Duration
	stamp uint64
	keys  keys
	rule  int32
	what  happening
}

func (e *entry) before(other *entry) bool {
	switch {
	case e.at != other.at:
		return e.at < other.at
	case e.what != other.what:
		return e.what < other.what
	case e.rule != other.rule:
		return e.rule < other.rule
	}
	return e.keys.compare(other.keys) < 0
}

const (
	digitBits    = 6
	chunkEntries = 18 // which makes a chunk a kibibyte
	warmChunks   = 16 // whose members the nearest caches can hold
)

// A queue orders entries, in constant time each and with sequential access to
// memory. Only those up to limit are in a heap. A later one waits, unsorted, in
// the bucket of the highest digit in which its time differs from limit; as limit
// reaches a bucket, that is spread over finer ones.
type queue struct {
	near   []entry
	limit  time.Duration
	levels [64/digitBits + 1]level
	inUse  uint32 // a bit for each level that has a bucket occupied
	spare  *chunk

	fresh  func(*entry) bool
	warm   func([]entry) // see Timeline.warm
	warmed time.Duration // the end of the last bucket that was warmed as soon
	size   int
	swept  int // the size after the last sweep
}

type level struct {
	occupied uint64
	buckets  [1 << digitBits]bucket
}

type bucket struct {
	head     *chunk
	earliest time.Duration
	chunks   int
	filled   int // of head; the chunks behind it are full
}

type chunk struct {
	next    *chunk
	entries [chunkEntries]entry
}

func (q *queue) push(e *entry) {
	q.size++
	if e.at <= q.limit {
		q.pushNear(e)
		return
	}
	height := uint(bits.Len64(uint64(e.at^q.limit))-1) / digitBits
	l, digit := &q.levels[height], uint64(e.at)>>(height*digitBits)%(1<<digitBits)
	b := &l.buckets[digit]
	if b.head == nil {
		l.occupied, q.inUse = l.occupied|1<<digit, q.inUse|1<<height
		b.earliest, b.filled = e.at, chunkEntries
	}
	if b.filled == chunkEntries {
		c := q.spare
		if c == nil {
			c = new(chunk)
		}
		q.spare, c.next, b.head, b.filled = c.next, b.head, c, 0
		b.chunks++
	}
	b.head.entries[b.filled] = *e
	b.filled++
	b.earliest = min(b.earliest, e.at)
}

// pop takes the first fresh entry, if it is due by until.
func (q *queue) pop(until time.Duration, e *entry) bool {
	for {
		for len(q.near) > 0 {
			if q.near[0].at > until {
				return false
			}
			if q.popNear(e); q.fresh(e) {
				return true
			}
		}
		height, digit, b := q.firstBucket()
		if b == nil || b.earliest > until {
			return false
		}
		end := b.earliest | (1<<(height*digitBits) - 1)
		if q.limit = b.earliest; b.chunks == 1 { // few enough for the heap
			q.limit = min(end, until)
		}
		soon := b.chunks <= warmChunks
		if q.spread(height, digit, soon); soon {
			q.warmed = max(q.warmed, end)
		}
	}
}

// earliest returns a moment before which nothing is due.
func (q *queue) earliest() (time.Duration, bool) {
	for len(q.near) > 0 {
		if q.fresh(&q.near[0]) {
			return q.near[0].at, true
		}
		var stale entry
		q.popNear(&stale)
	}
	if _, _, b := q.firstBucket(); b != nil {
		return b.earliest, true
	}
	return 0, false
}

func (q *queue) firstBucket() (height, digit int, b *bucket) {
	if q.inUse == 0 {
		return 0, 0, nil
	}
	height = bits.TrailingZeros32(q.inUse)
	l := &q.levels[height]
	digit = bits.TrailingZeros64(l.occupied)
	return height, digit, &l.buckets[digit]
}

// spread empties a bucket, and pushes again what is fresh.
func (q *queue) spread(height, digit int, soon bool) {
	l := &q.levels[height]
	b := l.buckets[digit]
	l.buckets[digit] = bucket{}
	if l.occupied &^= 1 << digit; l.occupied == 0 {
		q.inUse &^= 1 << height
	}
	for c, filled := b.head, b.filled; c != nil; filled = chunkEntries {
		if soon && b.earliest > q.warmed {
			q.warm(c.entries[:filled])
		}
		q.size -= filled
		for i := range c.entries[:filled] {
			if e := &c.entries[i]; q.fresh(e) {
				q.push(e)
			}
		}
		c, c.next, q.spare = c.next, q.spare, c
	}
}

// tidy sweeps whenever the queue has grown fourfold. Otherwise a value that is often
// written, with its event far off, would fill the memory.
func (q *queue) tidy() {
	if q.size > 4*q.swept+1024 {
		q.sweep()
	}
}

func (q *queue) sweep() {
	near := q.near
	q.near, q.size = near[:0], q.size-len(near)
	for i := range near {
		if q.fresh(&near[i]) {
			e := near[i]
			q.push(&e)
		}
	}
	for height := range q.levels {
		for left := q.levels[height].occupied; left != 0; left &= left - 1 {
			q.spread(height, bits.TrailingZeros64(left), false)
		}
	}
	q.swept = q.size
}

// restart drops every entry, none of which may be fresh, and begins from a moment.
func (q *queue) restart(now time.Duration) {
	q.sweep()
	q.limit, q.warmed = now, now
}

func (q *queue) pushNear(e *entry) {
	q.near = append(q.near, *e)
	i := len(q.near) - 1
	for parent := (i - 1) / 2; i > 0 && e.before(&q.near[parent]); parent = (i - 1) / 2 {
		q.near[i], i = q.near[parent], parent
	}
	q.near[i] = *e
}

func (q *queue) popNear(e *entry) {
	heap, n := q.near, len(q.near)-1
	*e, q.near = heap[0], heap[:n]
	q.size--
	last, i := &heap[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && heap[child+1].before(&heap[child]) {
			child++
		}
		if !heap[child].before(last) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = *last
}
