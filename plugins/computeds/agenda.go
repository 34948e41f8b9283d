package computeds

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An agenda is a heap of nodes, by level and then by age. Inputs are made before
// what reads them, so that is an order in which each needs to run only once.
type agenda []*node

func (a *agenda) add(n *node) {
	if !n.listed {
		n.listed, n.cause = true, n.graph.db.Hub().Cause()
		heap.Push(a, n)
	}
}

func (a *agenda) take() *node {
	n := (*a)[0]
	heap.Pop(a)
	n.listed = false
	return n
}

func (a *agenda) Len() int      { return len(*a) }
func (a *agenda) Swap(i, j int) { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *agenda) Push(n any)    { *a = append(*a, n.(*node)) }

func (a *agenda) Less(i, j int) bool {
	x, y := (*a)[i], (*a)[j]
	return cmp.Or(cmp.Compare(x.level, y.level), cmp.Compare(x.id, y.id)) < 0
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	n := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	return n
}

// A backlog is what a job has yet to look at, with where each item came from.
type backlog[T any] struct {
	items []backlogItem[T]
	next  int
}

type backlogItem[T any] struct {
	item   T
	origin database.Origin
	cause  core.SpanID
}

// add also has the job run.
func (b *backlog[T]) add(job *node, item T) {
	b.put(job.graph.db, item)
	job.request()
}

func (b *backlog[T]) put(db *database.DB, item T) {
	b.items = append(b.items, backlogItem[T]{item, db.Origin(), db.Hub().Cause()})
}

// drain handles each item under its origin and cause. After a panic it goes on
// with the next.
func (b *backlog[T]) drain(db *database.DB, handle func(T)) {
	defer db.Hub().SetCause(db.Hub().Cause())
	for b.next < len(b.items) {
		it := b.items[b.next]
		b.next++
		db.Hub().SetCause(it.cause)
		db.WithOrigin(it.origin, func() { handle(it.item) })
	}
	clear(b.items)
	b.items, b.next = b.items[:0], 0
}

func (b *backlog[T]) sort(compare func(a, b T) int) {
	slices.SortFunc(b.items[b.next:], func(x, y backlogItem[T]) int { return compare(x.item, y.item) })
}
