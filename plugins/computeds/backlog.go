package computeds

import (
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// A backlog is what a job has yet to look at. Each item keeps the origin and the
// cause of its change, so that one job can pass on a live change and an arrival,
// each as what it is.
type backlog[T any] struct {
	items  []backlogItem[T]
	stamps []database.Stamp // a run of items that were added alike shares one
}

type backlogItem[T any] struct {
	item  T
	stamp int // index in backlog.stamps
}

func (b *backlog[T]) add(g *graph, item T) {
	if stamp, n := g.db.Stamp(), len(b.stamps); n == 0 || b.stamps[n-1] != stamp {
		b.stamps = append(b.stamps, stamp)
	}
	b.items = append(b.items, backlogItem[T]{item, len(b.stamps) - 1})
}

// drain handles each item, and any that are added meanwhile, under its origin and
// cause. If handle panics under a guard, the next item is still handled.
func (b *backlog[T]) drain(g *graph, handle func(T)) {
	next, run := 0, 0
	finishRun := func() {
		for next < len(b.items) && b.items[next].stamp == run {
			next++
			handle(b.items[next-1].item)
		}
	}
	for next < len(b.items) {
		run = b.items[next].stamp
		g.db.WithStamp(b.stamps[run], func() { g.db.Protect(finishRun) })
	}
	clear(b.items)
	b.items, b.stamps = b.items[:0], b.stamps[:0]
}

func (b *backlog[T]) sort(compare func(a, b T) int) {
	slices.SortStableFunc(b.items, func(x, y backlogItem[T]) int { return compare(x.item, y.item) })
}

// A runBacklog is a backlog of items that come and are handled many at a time. To add some, append
// them to items and call endRun.
type runBacklog[T any] struct {
	items []T
	runs  []stampedRun
}

type stampedRun struct {
	stamp database.Stamp
	end   int // index in runBacklog.items
}

// endRun gives the present origin and cause to the items that have none yet. It reports
// whether they make a new run, which they do not if they are like the last.
func (b *runBacklog[T]) endRun(g *graph) (isNew bool) {
	last := &stampedRun{}
	if len(b.runs) != 0 {
		last = &b.runs[len(b.runs)-1]
	}
	if last.end == len(b.items) {
		return false
	}
	stamp := g.db.Stamp()
	if len(b.runs) != 0 && last.stamp == stamp {
		last.end = len(b.items)
		return false
	}
	b.runs = append(b.runs, stampedRun{stamp, len(b.items)})
	return true
}

// drain handles each run, and any items that are added meanwhile, under its origin and cause.
func (b *runBacklog[T]) drain(g *graph, handle func([]T)) {
	for i, done := 0, 0; i < len(b.runs); i++ {
		for done < b.runs[i].end {
			items := b.items[done:b.runs[i].end]
			done += len(items)
			g.db.WithStamp(b.runs[i].stamp, func() { handle(items) })
		}
	}
	b.items, b.runs = b.items[:0], b.runs[:0]
}
