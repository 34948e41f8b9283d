package computeds

import (
	"github.com/shoal-ecs/shoal/core"
)

// A forest holds treaps of entries, ordered by value and then by key, that know
// the rank of each. Operations take O(log n) expected steps, and allocate only
// to grow. Only insertion compares, so an inconsistent order cannot corrupt one.
type forest[V any] struct {
	compare  func(a, b V) int
	branches []branch[V] // the first stands for none, and has size zero
	free     ref         // a list, linked by parent
}

// A ref is a place in forest.branches. Zero is none, or the empty tree.
type ref uint32

const left, right = 0, 1

type branch[V any] struct {
	Entry[V]
	parent   ref
	children [2]ref
	size     uint32
}

// priority scatters keys, with SplitMix64's finalizer, in place of random numbers.
func priority(key core.Key) uint64 {
	x := key.Bits()
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (f *forest[V]) size(tree ref) int {
	if tree == 0 {
		return 0
	}
	return int(f.branches[tree].size)
}

func (f *forest[V]) insert(root *ref, entry Entry[V]) ref {
	parent, side := ref(0), left
	for at := *root; at != 0; at = f.branches[at].children[side] {
		b := &f.branches[at]
		order := f.compare(entry.Value, b.Value)
		if parent, side = at, left; order > 0 || order == 0 && entry.Key.Compare(b.Key) > 0 {
			side = right
		}
	}
	r := f.allocate()
	f.branches[r] = branch[V]{Entry: entry, size: 1}
	f.link(root, parent, side, r)
	for at := parent; at != 0; at = f.branches[at].parent {
		f.branches[at].size++
	}
	for b := &f.branches[r]; b.parent != 0 && priority(b.Key) > priority(f.branches[b.parent].Key); {
		f.lift(root, r)
	}
	return r
}

func (f *forest[V]) allocate() ref {
	if r := f.free; r != 0 {
		f.free = f.branches[r].parent
		return r
	}
	if len(f.branches) == 0 {
		f.branches = append(f.branches, branch[V]{})
	}
	f.branches = append(f.branches, branch[V]{})
	return ref(len(f.branches) - 1)
}

func (f *forest[V]) delete(root *ref, r ref) {
	b := &f.branches[r]
	for b.children[left] != 0 && b.children[right] != 0 {
		heir := b.children[left]
		if other := b.children[right]; priority(f.branches[other].Key) > priority(f.branches[heir].Key) {
			heir = other
		}
		f.lift(root, heir)
	}
	f.link(root, b.parent, f.side(r), max(b.children[left], b.children[right]))
	for at := b.parent; at != 0; at = f.branches[at].parent {
		f.branches[at].size--
	}
	*b, f.free = branch[V]{parent: f.free}, r
}

// lift rotates r above its parent.
func (f *forest[V]) lift(root *ref, r ref) {
	b := &f.branches[r]
	parent, side := b.parent, f.side(r)
	p := &f.branches[parent]
	f.link(root, p.parent, f.side(parent), r)
	f.link(root, parent, side, b.children[1-side])
	f.link(root, r, 1-side, parent)
	b.size = p.size
	p.size = 1 + f.branches[p.children[left]].size + f.branches[p.children[right]].size
}

func (f *forest[V]) link(root *ref, parent ref, side int, child ref) {
	if parent == 0 {
		*root = child
	} else {
		f.branches[parent].children[side] = child
	}
	if child != 0 {
		f.branches[child].parent = parent
	}
}

// side returns which child of its parent r is.
func (f *forest[V]) side(r ref) int {
	if f.branches[f.branches[r].parent].children[right] == r {
		return right
	}
	return left
}

func (f *forest[V]) rank(r ref) int {
	rank := f.size(f.branches[r].children[left])
	for ; f.branches[r].parent != 0; r = f.branches[r].parent {
		if f.side(r) == right {
			rank += 1 + f.size(f.branches[f.branches[r].parent].children[left])
		}
	}
	return rank
}

func (f *forest[V]) nth(tree ref, rank int) (Entry[V], bool) {
	for tree != 0 {
		b := &f.branches[tree]
		switch before := f.size(b.children[left]); {
		case rank < before:
			tree = b.children[left]
		case rank > before:
			tree, rank = b.children[right], rank-before-1
		default:
			return b.Entry, true
		}
	}
	return Entry[V]{}, false
}

// walk yields a tree's entries in order, and reports whether it reached the end.
func (f *forest[V]) walk(tree ref, yield func(Entry[V]) bool) bool {
	if tree == 0 {
		return true
	}
	b := &f.branches[tree]
	return f.walk(b.children[left], yield) && yield(b.Entry) && f.walk(b.children[right], yield)
}

// A sequence is one tree, in which entries are found by key.
type sequence[V any] struct {
	forest[V]
	root ref
	refs core.KeyMap[ref]
}

// insert changes nothing if the comparison panics.
func (s *sequence[V]) insert(entry Entry[V]) {
	r := s.forest.insert(&s.root, entry)
	place, _ := s.refs.Put(entry.Key)
	*place = r
}

func (s *sequence[V]) remove(key core.Key) {
	if r := s.refs.Get(key); r != nil {
		s.delete(&s.root, *r)
		s.refs.Delete(key)
	}
}

func (s *sequence[V]) at(rank int) (Entry[V], bool) { return s.nth(s.root, rank) }

func (s *sequence[V]) rankOf(key core.Key) (int, bool) {
	if r := s.refs.Get(key); r != nil {
		return s.rank(*r), true
	}
	return 0, false
}
