package computeds

import (
	"github.com/shoal-ecs/shoal/core"
)

// A forest holds treaps of entries, ordered by value and then by key, that know
// the rank of each. Operations take O(log n) expected steps, and allocate only
// to grow. Only insertion compares, so an inconsistent order cannot corrupt one.
type forest struct {
	compare  comparison // nil if the entries have no values
	values   pool
	branches []branch // the first stands for none, and has size zero
	free     ref      // a list, linked by parent
}

// A comparison orders two values, as the function of [slices.SortFunc] does.
type comparison func(a, b address) int

func byAddress[V any](compare func(a, b V) int) comparison {
	return func(a, b address) int { return compare(*(*V)(a), *(*V)(b)) }
}

// A ref is a place in forest.branches. Zero is none, or the empty tree.
type ref uint32

const left, right = 0, 1

type branch struct {
	key      core.Key
	value    cell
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

func (f *forest) size(tree ref) int {
	if tree == 0 {
		return 0
	}
	return int(f.branches[tree].size)
}

// follows reports whether one entry comes after another.
func (f *forest) follows(key core.Key, value address, otherKey core.Key, other address) bool {
	if f.compare != nil {
		if order := f.compare(value, other); order != 0 {
			return order > 0
		}
	}
	return key.Compare(otherKey) > 0
}

// insert copies the value, and changes nothing if the comparison panics.
func (f *forest) insert(root *ref, key core.Key, value address) ref {
	parent, side := ref(0), left
	for at := *root; at != 0; at = f.branches[at].children[side] {
		b := &f.branches[at]
		if parent, side = at, left; f.follows(key, value, b.key, f.values.at(b.value)) {
			side = right
		}
	}
	r := f.allocate()
	f.branches[r] = branch{key: key, size: 1}
	if f.compare != nil {
		f.branches[r].value = f.values.allocate()
		f.values.typ.assign(f.values.at(f.branches[r].value), value)
	}
	f.link(root, parent, side, r)
	for at := parent; at != 0; at = f.branches[at].parent {
		f.branches[at].size++
	}
	for b := &f.branches[r]; b.parent != 0 && priority(b.key) > priority(f.branches[b.parent].key); {
		f.lift(root, r)
	}
	return r
}

func (f *forest) allocate() ref {
	if r := f.free; r != 0 {
		f.free = f.branches[r].parent
		return r
	}
	if len(f.branches) == 0 {
		f.branches = append(f.branches, branch{})
	}
	f.branches = append(f.branches, branch{})
	return ref(len(f.branches) - 1)
}

func (f *forest) delete(root *ref, r ref) {
	b := &f.branches[r]
	for b.children[left] != 0 && b.children[right] != 0 {
		heir := b.children[left]
		if other := b.children[right]; priority(f.branches[other].key) > priority(f.branches[heir].key) {
			heir = other
		}
		f.lift(root, heir)
	}
	f.link(root, b.parent, f.side(r), max(b.children[left], b.children[right]))
	for at := b.parent; at != 0; at = f.branches[at].parent {
		f.branches[at].size--
	}
	f.values.release(b.value)
	*b, f.free = branch{parent: f.free}, r
}

// lift rotates r above its parent.
func (f *forest) lift(root *ref, r ref) {
	b := &f.branches[r]
	parent, side := b.parent, f.side(r)
	p := &f.branches[parent]
	f.link(root, p.parent, f.side(parent), r)
	f.link(root, parent, side, b.children[1-side])
	f.link(root, r, 1-side, parent)
	b.size = p.size
	p.size = 1 + f.branches[p.children[left]].size + f.branches[p.children[right]].size
}

func (f *forest) link(root *ref, parent ref, side int, child ref) {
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
func (f *forest) side(r ref) int {
	if f.branches[f.branches[r].parent].children[right] == r {
		return right
	}
	return left
}

func (f *forest) rank(r ref) int {
	rank := f.size(f.branches[r].children[left])
	for ; f.branches[r].parent != 0; r = f.branches[r].parent {
		if f.side(r) == right {
			rank += 1 + f.size(f.branches[f.branches[r].parent].children[left])
		}
	}
	return rank
}

// nth returns the entry with a rank, or the zero key and the zero value.
func (f *forest) nth(tree ref, rank int) (core.Key, address) {
	for tree != 0 {
		b := &f.branches[tree]
		switch before := f.size(b.children[left]); {
		case rank < before:
			tree = b.children[left]
		case rank > before:
			tree, rank = b.children[right], rank-before-1
		default:
			return b.key, f.values.at(b.value)
		}
	}
	return core.Key{}, f.values.at(0)
}

// walk yields a tree's entries in order, and reports whether it reached the end.
func (f *forest) walk(tree ref, yield func(core.Key, address) bool) bool {
	if tree == 0 {
		return true
	}
	b := &f.branches[tree]
	return f.walk(b.children[left], yield) && yield(b.key, f.values.at(b.value)) && f.walk(b.children[right], yield)
}

// A sequence is one tree, in which entries are found by key.
type sequence struct {
	forest
	root ref
	refs core.KeyMap[ref]
}

func newSequence(t *valueType, compare comparison) sequence {
	return sequence{forest: forest{compare: compare, values: newPool(t)}}
}

func (s *sequence) has(key core.Key) bool { return s.refs.Get(key) != nil }

func (s *sequence) len() int { return s.refs.Len() }

func (s *sequence) insert(key core.Key, value address) {
	r := s.forest.insert(&s.root, key, value)
	place, _ := s.refs.Put(key)
	*place = r
}

func (s *sequence) remove(key core.Key) {
	if r := s.refs.Get(key); r != nil {
		s.delete(&s.root, *r)
		s.refs.Delete(key)
	}
}

func (s *sequence) at(rank int) (core.Key, address) { return s.nth(s.root, rank) }

func (s *sequence) rankOf(key core.Key) (int, bool) {
	if r := s.refs.Get(key); r != nil {
		return s.rank(*r), true
	}
	return 0, false
}
