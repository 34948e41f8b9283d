package batches

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const (
	// taskRows is fixed, so that chunks are cut alike on any number of cores.
	taskRows = 2048
	// worthSharing is the work below which waking another core costs more than
	// it saves.
	worthSharing = 200 * time.Microsecond
)

// Parallel calls fn with each chunk of at most 2,048 entities, on as many cores
// as is worth it. fn may write to its chunk's columns and read what no other
// call writes; it records every other change in the buffer. Those are applied in
// the order of the chunks, so the result is that of a serial loop, at any
// GOMAXPROCS.
//
// If fn panics, so does Parallel, with a *[core.PanicError], after all workers
// have stopped and the world has been released.
func (b *Batch[C]) Parallel(fn func(chunk C, changes *database.Buffer)) {
	if b.crew == nil {
		b.crew = newCrew(&b.loop, func(rows database.Rows, changes *database.Buffer) { b.work(b.chunk(rows), changes) })
	}
	runs := b.loop.begin()
	b.work = fn
	b.crew.run(runs)
}

func newCrew(l *loop, fn func(database.Rows, *database.Buffer)) *crew {
	c := &crew{loop: l, fn: fn}
	c.lead, c.help = c.leadWork, c.helpWork
	return c
}

// run ends the loop that runs came from.
func (c *crew) run(runs []database.Rows) {
	for _, rows := range runs {
		c.loop.mark(rows)
	}
	c.assign(runs)
	c.loop.db.Share(c.lead)
	failure := c.collect()
	c.loop.db.Release()
	if failure != nil {
		panic(failure)
	}
}

// A crew is the reusable state of a parallel loop.
type crew struct {
	loop       *loop
	fn         func(database.Rows, *database.Buffer)
	pieces     []database.Rows
	tasks      []task // those past count only keep their buffers
	count      int
	next       atomic.Int64
	helpers    sync.WaitGroup
	lead, help func() // made once, so that a loop allocates nothing
}

// A task is some taskRows of pieces, which one worker visits in order.
type task struct {
	from, to int
	changes  *database.Buffer
	failure  *core.PanicError
}

func (c *crew) assign(runs []database.Rows) {
	c.pieces, c.count = c.pieces[:0], 0
	c.next.Store(0)
	room := 0
	for _, rows := range runs {
		for rows.Count() > 0 {
			if room == 0 {
				if c.count == len(c.tasks) {
					c.tasks = append(c.tasks, task{changes: c.loop.db.NewBuffer()})
				}
				t := &c.tasks[c.count]
				t.changes.Reset() // in case the last loop panicked while applying them
				t.from, t.failure = len(c.pieces), nil
				c.count, room = c.count+1, taskRows
			}
			piece := rows
			piece.To = min(rows.To, rows.From+room)
			rows.From, room = piece.To, room-piece.Count()
			c.pieces = append(c.pieces, piece)
			c.tasks[c.count-1].to = len(c.pieces)
		}
	}
}

// leadWork works alone until the tasks done so far show that the rest are worth
// sharing. Timing decides only who does a task, never its result.
func (c *crew) leadWork() {
	if c.count <= 1 {
		c.work()
		return
	}
	began := time.Now()
	for done := 1; c.work(); done++ {
		if left := c.count - done; left > 1 && time.Since(began)*time.Duration(left) >= worthSharing*time.Duration(done) {
			for range min(runtime.GOMAXPROCS(0), left) - 1 {
				c.helpers.Add(1)
				go c.help()
			}
			for c.work() {
			}
		}
	}
	c.helpers.Wait()
}

func (c *crew) helpWork() {
	defer c.helpers.Done()
	for c.work() {
	}
}

// work does the next task, and reports whether there was one.
func (c *crew) work() bool {
	next := int(c.next.Add(1)) - 1
	if next >= c.count {
		return false
	}
	t := &c.tasks[next]
	defer func() {
		if value := recover(); value != nil {
			t.failure = core.NewPanicError("", value)
			c.next.Store(int64(c.count))
		}
	}()
	for _, rows := range c.pieces[t.from:t.to] {
		c.fn(rows, t.changes)
	}
	return true
}

// collect applies the tasks' changes in order. After a panic it applies those
// that a serial loop would have made by then.
func (c *crew) collect() (failure *core.PanicError) {
	for i := range c.tasks[:c.count] {
		t := &c.tasks[i]
		if failure == nil {
			failure = t.failure
			t.changes.Apply()
		}
		t.changes.Reset()
		t.failure = nil
	}
	return failure
}
