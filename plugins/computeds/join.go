package computeds

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Join links the entities of one collection to those of another that have an equal element. Its
// links can be used wherever a relation's can, and their data is the element that the two share.
type Join[V comparable] struct {
	untyped anyJoin
	data    func(database.LinkID) V
}

// NewJoin returns the join of two collections, which may be the same one.
//
//	sameTeam := computeds.NewJoin(playerTeams, scoreTeams)
//	teamPoints := computeds.SumFor(players, computeds.Over(sameTeam.ToRight(), points))
//
// It keeps a link for every pair, so its memory and the cost of a change follow the number of
// matches. For one total for each value, [SumBy] is cheaper. An element that is or holds a NaN
// matches nothing.
func NewJoin[V comparable](left, right *Collection[V], options ...Option) *Join[V] {
	buckets := map[V]bucketID{}
	j := openJoin(left.untyped, right.untyped, options, binderOf(buckets))
	return &Join[V]{j, func(id database.LinkID) V { return *(*V)(j.valueOf(id)) }}
}

// ToRight returns the links from each entity of the left collection to its matches in the right one,
// in the order of their keys.
func (j *Join[V]) ToRight() database.Links[V] {
	return database.Links[V]{Graph: j.untyped.from(left), Data: j.data}
}

// ToLeft is [Join.ToRight] the other way.
func (j *Join[V]) ToLeft() database.Links[V] {
	return database.Links[V]{Graph: j.untyped.from(right), Data: j.data}
}

// Close removes every link for good. Inside a loop or a callback it is queued.
func (j *Join[V]) Close() { j.untyped.closeInTurn() }

// A join is a Join of any type. Its arrays of two are by side: left, right.
type join struct {
	signal    *node
	sources   [2]*collection
	detach    [2]func()
	followers []*joinFollower

	bind    bindFunc
	forest  forest
	buckets [][2]ref        // the trees of the entities that have each value, by key
	listed  [][2][]core.Key // copies of those trees, which Neighbors makes and a change empties
	unused  []bucketID      // whose trees are empty
	entries [2]core.KeyMap[indexEntry]

	ends  [][2]core.Key // by link id; zero if the id is free
	free  []database.LinkID
	pairs map[[2]core.Key]database.LinkID
}

//go:noinline
func openJoin(a, b anyCollection, options []Option, bind bindFunc) anyJoin {
	j := &join{sources: [2]*collection{a.(*collection), b.(*collection)}, bind: bind}
	j.buckets, j.listed = make([][2]ref, 1), make([][2][]core.Key, 1)
	j.ends, j.pairs = make([][2]core.Key, 1), map[[2]core.Key]database.LinkID{}
	name := named(options, "join of "+a.title()+" and "+b.title())
	g := sharedGraph(name, a.db(), b.db())
	j.signal = g.newNode(name, j.sources[left].signal, j.sources[right].signal)
	j.signal.peek = j.peek
	g.catalog.add(j.signal, a.title(), b.title())
	for side, c := range j.sources {
		j.detach[side] = c.attach(sink{apply: func(changes []change) {
			for _, ch := range changes {
				if j.remove(side, ch.key, c.values.at(ch.old)); ch.new != 0 {
					g.db.Protect(func() { j.add(side, ch.key, c.values.at(ch.new)) }) // an interface may hold what a map cannot hash
				}
			}
		}})
	}
	return j
}

func (j *join) from(side int) database.LinkGraph { return joinSide{j, side} }

func (j *join) valueOf(id database.LinkID) address { return j.sources[left].find(j.ends[id][left]) }

func (j *join) closeInTurn() {
	j.signal.graph.inTurn("close of "+j.signal.name, func() {
		for side, c := range j.sources {
			j.detach[side]()
			for key := range j.entries[side].All() {
				j.remove(side, key, c.find(key))
			}
		}
		j.signal.retire()
	})
}

func (j *join) add(side int, key core.Key, value address) {
	if len(j.unused) == 0 {
		j.unused, j.buckets = append(j.unused, bucketID(len(j.buckets))), append(j.buckets, [2]ref{})
		j.listed = append(j.listed, [2][]core.Key{})
	}
	last := len(j.unused) - 1
	id := j.bind(value, j.unused[last])
	if id == 0 {
		return
	}
	if id == j.unused[last] {
		j.unused = j.unused[:last]
	}
	j.listed[id][side] = j.listed[id][side][:0]
	e, _ := j.entries[side].Put(key)
	*e = indexEntry{id, j.forest.insert(&j.buckets[id][side], key, nil)}
	j.forest.walk(j.buckets[id][1-side], func(other core.Key, _ address) bool {
		j.link(pairOf(side, key, other))
		return true
	})
}

func (j *join) remove(side int, key core.Key, value address) {
	e := j.entries[side].Get(key)
	if e == nil {
		return
	}
	id := e.bucket
	j.listed[id][side] = j.listed[id][side][:0]
	j.forest.walk(j.buckets[id][1-side], func(other core.Key, _ address) bool {
		j.unlink(pairOf(side, key, other))
		return true
	})
	j.forest.delete(&j.buckets[id][side], e.ref)
	if j.entries[side].Delete(key); j.buckets[id] == [2]ref{} {
		j.bind(value, 0)
		j.unused = append(j.unused, id)
	}
}

func pairOf(side int, key, other core.Key) (pair [2]core.Key) {
	pair[side], pair[1-side] = key, other
	return pair
}

func (j *join) link(pair [2]core.Key) {
	id := database.LinkID(len(j.ends))
	if last := len(j.free) - 1; last >= 0 {
		id, j.free = j.free[last], j.free[:last]
	} else {
		j.ends = append(j.ends, pair)
	}
	j.ends[id], j.pairs[pair] = pair, id
	j.tell(id, database.Added)
}

func (j *join) unlink(pair [2]core.Key) {
	id := j.pairs[pair]
	j.tell(id, database.Removed)
	delete(j.pairs, pair)
	j.ends[id], j.free = [2]core.Key{}, append(j.free, id)
}

// A joinSide is a join as the links that lead from one of its sides.
type joinSide struct {
	*join
	side int
}

func (s joinSide) DB() *database.DB            { return s.signal.graph.db }
func (s joinSide) Name() string                { return s.signal.name }
func (s joinSide) Reverse() database.LinkGraph { return joinSide{s.join, 1 - s.side} }
func (s joinSide) MaxID() database.LinkID      { return database.LinkID(len(s.ends) - 1) }

func (s joinSide) First(from core.Key) database.DirectedLink {
	e := s.entries[s.side].Get(from)
	if e == nil {
		return database.DirectedLink{}
	}
	return s.Link(s.nth(from, e.bucket, 0))
}

func (s joinSide) Neighbors(from core.Key) []core.Key {
	e := s.entries[s.side].Get(from)
	if e == nil {
		return nil
	}
	keys := &s.listed[e.bucket][1-s.side]
	if len(*keys) == 0 {
		s.forest.walk(s.buckets[e.bucket][1-s.side], func(key core.Key, _ address) bool {
			*keys = append(*keys, key)
			return true
		})
	}
	return *keys
}

func (s joinSide) Link(id database.LinkID) database.DirectedLink {
	if id > s.MaxID() || s.ends[id][left].IsZero() {
		return database.DirectedLink{}
	}
	from, to := s.ends[id][s.side], s.ends[id][1-s.side]
	e := s.entries[1-s.side].Get(to)
	return database.DirectedLink{From: from, To: to, ID: id, Next: s.nth(from, e.bucket, s.forest.rank(e.ref)+1)}
}

// nth returns the link from an entity to the match that has some rank in their bucket, or zero.
func (s joinSide) nth(from core.Key, bucket bucketID, rank int) database.LinkID {
	to, _ := s.forest.nth(s.buckets[bucket][1-s.side], rank)
	return s.pairs[pairOf(s.side, from, to)]
}

func (s joinSide) Follow(note func(database.DirectedLink, database.EventType)) (stop func()) {
	f := &joinFollower{s.side, note}
	s.followers = append(s.followers, f)
	return func() {
		s.followers = slices.DeleteFunc(s.followers, func(other *joinFollower) bool { return other == f })
	}
}

type joinFollower struct {
	side int
	note func(database.DirectedLink, database.EventType)
}

func (j *join) tell(id database.LinkID, what database.EventType) {
	for _, f := range j.followers {
		f.note(database.DirectedLink{From: j.ends[id][f.side], To: j.ends[id][1-f.side], ID: id}, what)
	}
}
