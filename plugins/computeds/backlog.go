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
	b.beginRun(g)
	b.addToRun(item)
}

// beginRun takes the stamp for the items that addToRun is given next. It reports
// false if they will continue the last run.
func (b *backlog[T]) beginRun(g *graph) (isNew bool) {
	stamp, n := g.db.Stamp(), len(b.stamps)
	if isNew = n == 0 || b.stamps[n-1] != stamp; isNew {
		b.stamps = append(b.stamps, stamp)
	}
	return isNew
}

func (b *backlog[T]) addToRun(item T) {
	b.items = append(b.items, backlogItem[T]{item, len(b.stamps) - 1})
}

// drain handles each item, and any that are added meanwhile, under its origin and
// cause. If handle panics under a guard, the next item is still handled.
func (b *backlog[T]) drain(g *graph, handle func(T)) { b.drainOr(g, handle, nil) }

// drainOr is drain that gives failed each item for which handle has panicked. It
// protects a whole run at the cost of one item.
func (b *backlog[T]) drainOr(g *graph, handle, failed func(T)) {
	next, run := 0, 0
	finishRun := func() {
		for next < len(b.items) && b.items[next].stamp == run {
			next++
			handle(b.items[next-1].item)
		}
	}
	for next < len(b.items) {
		run = b.items[next].stamp
		g.db.WithStamp(b.stamps[run], func() {
			if !g.try(firstTry, finishRun) && failed != nil {
				failed(b.items[next-1].item)
			}
		})
	}
	clear(b.items)
	b.items, b.stamps = b.items[:0], b.stamps[:0]
}

func (b *backlog[T]) sort(compare func(a, b T) int) {
	slices.SortStableFunc(b.items, func(x, y backlogItem[T]) int { return compare(x.item, y.item) })
}
