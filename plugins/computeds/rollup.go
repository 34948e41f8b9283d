package computeds

// A roll-up is an aggregate over links whose terms are its own results: a folder's size is its own
// plus the sizes of its children. Each entity has a rank that is above those of the entities that it
// links to (rollup_order.go). The job works entities out from the lowest rank up, so each is worked
// out once, and a change goes no further than the first entity whose result stays the same.

import (
	"container/heap"
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// RollUpSum returns the collection of each member's own element plus those of all the entities below it,
// which need not be members. An entity with no element counts as zero, and one that is reached by two
// paths is counted twice.
//
//	folderSizes := computeds.RollUpSum(folders, tree.ToChildren(), fileSizes)
//
// A change costs O(log n) for each link that leads to an entity whose result changes. A new link may also
// cost O(1) for each link above it. Depth has no limit.
//
// If the links below a member form a cycle, the world's error handler gets [ErrCycle] with its
// path. Until it is broken, the members on it and those that lead to it have no element.
func RollUpSum[R any, N Number](members database.Members, links database.Links[R], own *Collection[N], options ...Option) *Collection[N] {
	return typed[N](rollUpNumbers(members, links.Graph, own.untyped, nil, add[N], options))
}

// RollUpMax is [RollUpSum] with only the greatest of the results that a member's links lead to. So
// it is the length of the longest path from each member.
//
//	criticalPath := computeds.RollUpMax(packages, imports.ToTargets(), buildTimes)
func RollUpMax[R any, N Number](members database.Members, links database.Links[R], own *Collection[N], options ...Option) *Collection[N] {
	return typed[N](rollUpNumbers(members, links.Graph, own.untyped, byAddress(Descending[N]), add[N], options))
}

func add[N Number](sum, term address) { *(*N)(sum) += *(*N)(term) }

// rollUpNumbers takes the order of which the first term counts, or nil to have all terms summed.
func rollUpNumbers(members database.Members, links database.LinkGraph, own anyCollection, order comparison, add func(sum, term address), options []Option) anyCollection {
	r := &rollUp{own: own.(*collection)}
	t := r.own.values.typ
	r.combine = func(key core.Key, element, result address) {
		if order == nil {
			r.tallies.sum(key, result)
		} else {
			_, best := r.tallies.best(key)
			t.assign(result, best)
		}
		add(result, element)
	}
	return r.startWith(members, links, t, tallyKind{sums: order == nil, order: order}, options)
}

// RollUp is [RollUpSum] with a function of your own. It gets an entity's own element, or the zero value, and
// the results of the entities that its links lead to, in the order of the links. It runs again when any of
// those changes, so it costs more for an entity with many links. The rules for fn are those of [Map].
func RollUp[R, A, V any](
	members database.Members, links database.Links[R], own *Collection[A], fn func(own A, below iter.Seq2[core.Key, V]) V, options ...Option,
) *Collection[V] {
	var each termLoop
	below := sequenceOf[V](&each)
	return typed[V](rollUpWith(members, links.Graph, own.untyped, typeOf[V](members.DB()), &each, func(element, result address) {
		*(*V)(result) = fn(*(*A)(element), below)
	}, options))
}

// rollUpWith sets each to the loop that combine may use.
func rollUpWith(
	members database.Members, links database.LinkGraph, own anyCollection, t *valueType, each *termLoop, combine func(element, result address), options []Option,
) anyCollection {
	r := &rollUp{own: own.(*collection)}
	var current core.Key
	*each = func(yield func(core.Key, address) bool) { r.tallies.each(links, current, yield) }
	r.combine = func(key core.Key, element, result address) {
		current = key
		combine(element, result)
	}
	return r.startWith(members, links, t, tallyKind{}, options)
}

// A rollUp keeps a collection from RollUp, RollUpSum or RollUpMax.
type rollUp struct {
	linkedCollection
	ordering
	own     *collection
	combine func(key core.Key, element, result address)

	nodes    core.KeyMap[rollUpNode] // of the living entities that have been members, or below one
	results  pool
	tallies  tallies
	states   byLink[linkState]
	blockers core.KeyMap[int] // how many of an entity's links block it; none is zero

	unexplored  []core.Key            // new nodes, whose own links are yet to be evaluated
	stale       core.KeyMap[struct{}] // to be worked out
	queue       rankQueue             // has the stale while they are being worked out
	working     bool
	failedNodes failures // these keep their last result, if they had one
}

type rollUpNode struct {
	rank   int64
	result cell // zero if it has none
	visit  visit
}

type linkState struct {
	closesCycle bool // it is left out of the order
	blocks      bool // it closes a cycle or leads to an entity with no result, so its near end has none
	isNew       bool // it goes against the order, and is not known to be on a cycle
}

func (r *rollUp) startWith(members database.Members, links database.LinkGraph, t *valueType, keep tallyKind, options []Option) anyCollection {
	r.results, r.tallies = newPool(t), newTallies(t, keep)
	name := named(options, "roll-up of "+r.own.name+" over "+links.Name()+" for "+members.Name())
	r.open(name, links, r, []database.Members{members}, r.own)
	r.followElements(r.own, func(key core.Key) {
		r.markStale(key)
		r.request()
	})
	r.openResult(members, t, func(key core.Key, element address) bool {
		n := r.nodes.Get(key)
		if n == nil || n.result == 0 {
			return false
		}
		t.assign(element, r.results.at(n.result))
		return true
	})
	r.stops = append(r.stops, subscribeKeys(members.Added(), r.addNode), subscribeKeys(members.DB().Removed(), r.removeNode))
	return r.start()
}

// noteAll makes the nodes agree with the world, and has every one worked out again.
func (r *rollUp) noteAll() {
	for key := range r.nodes.All() {
		if r.graph.db.Alive(key) {
			r.markStale(key)
		} else {
			r.removeNode(key)
		}
	}
	for key := range r.members.All() {
		r.addNode(key)
	}
	r.linkedCollection.noteAll()
}

func (r *rollUp) addNode(key core.Key) {
	if n, added := r.nodes.Put(key); added {
		n.rank, r.unexplored = r.newLowestRank(), append(r.unexplored, key)
		r.markStale(key)
	}
}

func (r *rollUp) removeNode(key core.Key) {
	if n := r.nodes.Get(key); n != nil {
		r.results.release(n.result)
		r.nodes.Delete(key)
		r.failedNodes.Delete(key)
	}
}

func (r *rollUp) markStale(key core.Key) {
	if n := r.nodes.Get(key); n != nil {
		if _, added := r.stale.Put(key); added && r.working {
			r.queue.add(n.rank, key)
		}
	}
}

func (r *rollUp) withdraw(l database.DirectedLink) {
	r.mayHaveBrokenCycle = r.mayHaveBrokenCycle || r.states.at(l.ID).blocks // as every link of a cycle does
	r.withdrawTerm(l)
	*r.states.at(l.ID) = linkState{}
}

func (r *rollUp) withdrawTerm(l database.DirectedLink) {
	r.tallies.withdraw(l)
	if state := r.states.at(l.ID); state.blocks {
		state.blocks = false
		count := r.blockers.Get(l.From)
		if *count--; *count == 0 {
			r.blockers.Delete(l.From)
		}
	}
	r.markStale(l.From)
}

func (r *rollUp) evaluate(l database.DirectedLink) {
	r.withdrawTerm(l)
	if r.nodes.Get(l.From) == nil {
		return
	}
	r.addNode(l.To)
	near, far, state := r.nodes.Get(l.From), r.nodes.Get(l.To), r.states.at(l.ID)
	if near.rank <= far.rank && !state.closesCycle && !state.isNew {
		state.isNew, r.outOfOrder = true, append(r.outOfOrder, l)
	}
	if state.blocks = state.closesCycle || far.result == 0; state.blocks {
		count, _ := r.blockers.Put(l.From)
		*count++
	} else {
		r.tallies.depositCopy(l, r.results.at(far.result))
	}
}

func (r *rollUp) finish() {
	for len(r.unexplored) != 0 {
		r.evaluateLinksFrom(pop(&r.unexplored))
	}
	r.restoreOrder()
	r.workOutStale()
	r.failedNodes.retryAll(r.job, r.workOut)
	r.workOutStale()
	r.linkedCollection.finish()
}

func (r *rollUp) workOutStale() {
	for key := range r.stale.All() {
		if n := r.nodes.Get(key); n != nil {
			r.queue.add(n.rank, key)
		} else {
			r.stale.Delete(key)
		}
	}
	for r.working = true; len(r.queue) != 0; {
		key := r.queue.take()
		r.stale.Delete(key)
		r.workOut(key, firstTry)
	}
	r.working = false
}

// workOut gives an entity its result. If that differs, those that link to it become stale.
func (r *rollUp) workOut(key core.Key, a attempt) {
	var result cell
	if r.blockers.Get(key) == nil {
		element := r.own.find(key)
		if element == nil {
			element = r.own.values.at(0)
		}
		result = r.results.allocate()
		if !r.try(a, func() { r.combine(key, element, r.results.at(result)) }) {
			r.results.release(result)
			r.failedNodes.note(r.graph, key, a, false)
			return
		}
	}
	r.failedNodes.note(r.graph, key, a, true)
	n := r.nodes.Get(key)
	old := n.result
	same := (old == 0) == (result == 0) && r.results.typ.equal(r.results.at(old), r.results.at(result))
	if same {
		r.results.release(result)
		return
	}
	r.results.release(old)
	n.result = result
	r.dirty.Put(key)
	r.evaluateLinksTo(key)
}

// A rankQueue is a heap of entities, lowest rank first.
type rankQueue []rankedKey

type rankedKey struct {
	rank int64
	key  core.Key
}

func (q *rankQueue) add(rank int64, key core.Key) {
	*q = append(*q, rankedKey{rank, key})
	heap.Fix(q, len(*q)-1)
}

func (q *rankQueue) take() core.Key {
	key := (*q)[0].key
	heap.Pop(q)
	return key
}

func (q *rankQueue) Len() int           { return len(*q) }
func (q *rankQueue) Less(i, j int) bool { return (*q)[i].rank < (*q)[j].rank }
func (q *rankQueue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }

// Push and Pop pass no item, because one in an interface would be allocated.
func (q *rankQueue) Push(any) {}

func (q *rankQueue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}
