package computeds

import (
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// A backlog is what a job has yet to look at. Each item keeps the origin and the
// cause of its change, so that one job can pass on a live change and an arrival,
// each as what it is.
type backlog[T any] struct {
	items   []T // to add many, append them and call endRun
	runs    []stampedRun
	sorting []stampedItem[T] // the memory of sort
}

type stampedItem[T any] struct {
	item  T
	stamp database.Stamp
}

// A stampedRun is consecutive items that have one stamp.
type stampedRun struct {
	stamp database.Stamp
	end   int // index in backlog.items
}

func (b *backlog[T]) add(g *graph, item T) {
	b.items = append(b.items, item)
	b.stampRest(g.db.Stamp())
}

// endRun gives the present origin and cause to the items that have none yet. It reports
// whether they make a new run, which they do not if they are like the last.
func (b *backlog[T]) endRun(g *graph) (isNew bool) {
	runs := len(b.runs)
	if runs == 0 && len(b.items) != 0 || runs != 0 && b.runs[runs-1].end != len(b.items) {
		b.stampRest(g.db.Stamp())
	}
	return len(b.runs) != runs
}

func (b *backlog[T]) stampRest(stamp database.Stamp) {
	if last := len(b.runs) - 1; last >= 0 && b.runs[last].stamp == stamp {
		b.runs[last].end = len(b.items)
	} else {
		b.runs = append(b.runs, stampedRun{stamp, len(b.items)})
	}
}

// drainRuns handles each run, and any items that are added meanwhile, under its origin and cause.
// The items stay in the backlog's memory, where a mapping finds them again.
func (b *backlog[T]) drainRuns(g *graph, handle func([]T)) {
	for i, done := 0, 0; i < len(b.runs); i++ {
		for i < len(b.runs) && done < b.runs[i].end {
			items := b.items[done:b.runs[i].end]
			done += len(items)
			g.db.WithStamp(b.runs[i].stamp, func() { handle(items) })
		}
	}
	b.items, b.runs = b.items[:0], b.runs[:0]
}

// drain is drainRuns for one item at a time. If handle panics under a guard, the next item is still handled.
func (b *backlog[T]) drain(g *graph, handle func(T)) {
	b.drainRuns(g, func(items []T) {
		for next := 0; next < len(items); {
			g.db.Protect(func() {
				for next < len(items) {
					next++
					handle(items[next-1])
				}
			})
		}
		clear(items)
	})
}

// sort is stable, and each item keeps its stamp.
func (b *backlog[T]) sort(compare func(a, b T) int) {
	if len(b.runs) <= 1 {
		slices.SortStableFunc(b.items, compare)
		return
	}
	all := b.sorting[:0]
	for _, run := range b.runs {
		for _, item := range b.items[len(all):run.end] {
			all = append(all, stampedItem[T]{item, run.stamp})
		}
	}
	slices.SortStableFunc(all, func(x, y stampedItem[T]) int { return compare(x.item, y.item) })
	b.items, b.runs, b.sorting = b.items[:0], b.runs[:0], all
	for _, it := range all {
		b.items = append(b.items, it.item)
		b.stampRest(it.stamp)
	}
}
