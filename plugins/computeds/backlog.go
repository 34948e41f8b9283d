package computeds

import (
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// A backlog is what a job has yet to look at. Each item keeps the origin and the
// cause of its change, so that one job can pass on a live change and an arrival,
// each as what it is.
type backlog[T any] struct{ items []backlogItem[T] }

type backlogItem[T any] struct {
	item  T
	stamp database.Stamp
}

func (b *backlog[T]) add(g *graph, item T) {
	b.items = append(b.items, backlogItem[T]{item, g.db.Stamp()})
}

// drain handles each item, and any that are added meanwhile, under its origin
// and cause. Handle must protect the user's functions that it calls.
func (b *backlog[T]) drain(g *graph, handle func(T)) {
	for i := 0; i < len(b.items); i++ {
		it := b.items[i]
		g.db.WithStamp(it.stamp, func() { handle(it.item) })
	}
	clear(b.items)
	b.items = b.items[:0]
}

func (b *backlog[T]) sort(compare func(a, b T) int) {
	slices.SortStableFunc(b.items, func(x, y backlogItem[T]) int { return compare(x.item, y.item) })
}
