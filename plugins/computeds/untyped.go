package computeds

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file is all that the exported types and the generic functions may know of the rest.
//
// A user's package compiles the methods of every generic type that it can reach through fields
// and signatures. If a Collection[V] held a *collection, that would include the KeyMaps and the
// backlogs of the whole graph. So it holds an anyCollection, and what it calls takes and returns
// those. A loop is a function and no method, because an argument of an interface's method is allocated.

// An anyCollection is a *collection.
type anyCollection interface {
	db() *database.DB
	title() string
	get(core.Key) (element address, ok bool)
	find(core.Key) address
	count() int
	stream() *core.AnySource
	openDiffs(anyEmitter, sendDiff)
	closeInTurn()
}

// An anyValue is a *value.
type anyValue interface {
	title() string
	get() address
	set(latest, offered address)
	stream() *core.AnySource
	refresh()
	onClose(func())
	close()
}

// An anyGroup is a *filter, a *testedGroup or a *ranking.
type anyGroup interface {
	streams() *database.Streams
	count() int
	contains(core.Key) bool
	closeInTurn()
}

// An anyRanking is a *ranking.
type anyRanking interface {
	anyGroup
	rank(core.Key) (int, bool)
	at(rank int) (core.Key, address)
	listValue() anyValue
	mustList()
	openRanks() *Collection[int]
}

// An anyIndex is an *index.
type anyIndex interface {
	first(bucketID) (core.Key, bool)
	count(bucketID) int
	stream() *core.AnySource
	closeInTurn()
}

// An anyJoin is a *join.
type anyJoin interface {
	from(side int) database.LinkGraph
	valueOf(database.LinkID) address
	closeInTurn()
}

// An anyTotals is a *totals.
type anyTotals interface {
	open(name string, all func(yield func(label, total any) bool), greet func(*core.AnySubscriber))
	newBucket(label address) *bucket
	track(*bucket) bool
	sort([]*bucket)
	onClose(func())
	count() int
	closeInTurn()
}

// An anyMapping is a *mapping.
type anyMapping interface {
	wantsCopies(n int) bool
	written(keys []core.Key, input int32)
}

//go:noinline
func loopCollection(c anyCollection, yield func(core.Key, address) bool) { c.(*collection).loop(yield) }

//go:noinline
func loopGroup(g anyGroup, yield func(core.Key) bool) { membershipOf(g).loop(yield) }

//go:noinline
func loopRanking(r anyRanking, yield func(core.Key) bool) { r.(*ranking).loop(yield) }

//go:noinline
func loopIndex(x anyIndex, id bucketID, yield func(core.Key) bool) { x.(*index).loop(id, yield) }
