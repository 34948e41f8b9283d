package reactive

import (
	"container/heap"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A timer fires in its system's first turn at or after the time that it is due.
type timer struct {
	fire   func(*timer)
	entry  core.Key // the member whose own trigger it is part of, if any
	due    time.Duration
	period time.Duration   // zero unless it is an Interval
	serial uint64          // orders timers that are due together
	place  int32           // its index plus one: positive in the heap, negative in the line; zero unless set
	origin database.Origin // of the event that it puts off, if any
}

func (t *timer) isSet() bool { return t.place != 0 }

func (t *timer) before(other *timer) bool {
	return t.due < other.due || t.due == other.due && t.serial < other.serial
}

// A timerQueue is a priority queue of timers. Most are set in the order in which they are due,
// since they wait equally long. Those join a line, in constant time, and only the others a heap.
type timerQueue struct {
	line   []*timer // in order, with nil for each that was cancelled; it never ends with nil
	front  int      // all before it in line are nil
	inLine int      // how many are not nil
	heap   timerHeap
	serial uint64 // of the last timer that was set
}

func (q *timerQueue) set(t *timer, due time.Duration, serial uint64) {
	q.cancel(t)
	t.due, t.serial = due, serial
	if q.inLine != 0 && t.before(q.line[len(q.line)-1]) {
		heap.Push(&q.heap, t)
		return
	}
	if len(q.line) == cap(q.line) && 2*q.inLine <= len(q.line) {
		q.closeGaps()
	}
	q.line = append(q.line, t)
	q.inLine++
	t.place = -int32(len(q.line))
}

func (q *timerQueue) closeGaps() {
	line := q.line[:0]
	for _, t := range q.line {
		if t != nil {
			line = append(line, t)
			t.place = -int32(len(line))
		}
	}
	clear(q.line[len(line):])
	q.line, q.front = line, 0
}

func (q *timerQueue) cancel(t *timer) {
	if t.place > 0 {
		heap.Remove(&q.heap, int(t.place-1))
	} else if t.place < 0 {
		q.line[-t.place-1], t.place = nil, 0
		q.inLine--
		end := len(q.line)
		for end > 0 && q.line[end-1] == nil {
			end--
		}
		q.line, q.front = q.line[:end], min(q.front, end)
	}
}

// first returns the timer that is due next, or nil.
func (q *timerQueue) first() (t *timer) {
	if q.inLine != 0 {
		for q.line[q.front] == nil {
			q.front++
		}
		t = q.line[q.front]
	}
	if len(q.heap) != 0 && (t == nil || q.heap[0].before(t)) {
		t = q.heap[0]
	}
	return t
}

// newest returns the highest serial of the timers that are set.
func (q *timerQueue) newest() (serial uint64) {
	for _, timers := range [...][]*timer{q.line, q.heap} {
		for _, t := range timers {
			if t != nil {
				serial = max(serial, t.serial)
			}
		}
	}
	return serial
}

// timerHeap implements [heap.Interface].
type timerHeap []*timer

func (h *timerHeap) Len() int { return len(*h) }

func (h *timerHeap) Less(i, j int) bool { return (*h)[i].before((*h)[j]) }

func (h *timerHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = int32(i+1), int32(j+1)
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
	*h = append(*h, t)
	t.place = int32(len(*h))
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.place = nil, (*h)[:last], 0
	return t
}
