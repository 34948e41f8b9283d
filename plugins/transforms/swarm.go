package transforms

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// The layout of an allocated key; see [core.Key.Bits].
const (
	kindShift       = 57
	generationShift = 32
	lastGeneration  = 1<<24 - 1
)

// A Swarm is the [Owner] of things that are only a transform, such as sparks or
// fish, packed in one array. Each has a key of the swarm's kind, which never
// reaches a second one. A swarm is a [database.StagedState] of its world.
type Swarm[T Transform[T]] struct {
	kind       core.Kind
	keys       []core.Key // by row; zero where one was removed during a loop
	transforms []T        // by row
	rows       []uint32   // by slot; a row is a key's if keys leads back to it
	free       []core.Key // the keys to give out next, the last first

	loops int
	holes []uint32

	report func(core.Key)
	close  func() // nil once closed
}

// NewSwarm returns an empty swarm that owns a kind. It fails like [Space.Own].
func (s *Space[T, W, V, R]) NewSwarm(kind core.Kind) (*Swarm[T], error) {
	return s.inner.newSwarm(kind)
}

func (s *space[T, W, V, R]) newSwarm(kind core.Kind) (*Swarm[T], error) {
	swarm := &Swarm[T]{kind: kind, report: s.report}
	release, err := s.own(kind, swarm)
	if err != nil {
		return nil, err
	}
	remove, err := s.db.AddState(fmt.Sprintf("%s.swarm.%d", s.name, kind.Number()), swarm)
	if err != nil {
		release()
		return nil, err
	}
	swarm.close = func() {
		release()
		remove()
	}
	return swarm, nil
}

// Close removes every instance and gives up the kind. A later swarm of that kind
// gives out the same keys again.
func (s *Swarm[T]) Close() {
	if s.close != nil {
		s.close()
		*s = Swarm[T]{kind: s.kind, loops: s.loops}
	}
}

// Add makes an instance and returns its key. It panics if the swarm is closed.
func (s *Swarm[T]) Add(t T) core.Key {
	if s.close == nil {
		panic(fmt.Sprintf("transforms: Add to the closed swarm of kind %q: make another with NewSwarm", s.kind))
	}
	var key core.Key
	if last := len(s.free) - 1; last >= 0 {
		key, s.free = s.free[last], s.free[:last]
	} else {
		key, s.rows = core.KeyFromBits(uint64(s.kind.Number())<<kindShift|uint64(len(s.rows))), append(s.rows, 0)
	}
	s.rows[key.Slot()] = uint32(len(s.keys))
	s.keys, s.transforms = append(s.keys, key), append(s.transforms, t)
	s.report(key)
	return key
}

// Remove ends an instance, and reports false if there is none.
func (s *Swarm[T]) Remove(key core.Key) bool {
	row, ok := s.rowOf(key)
	if !ok {
		return false
	}
	if key.Bits()>>generationShift&lastGeneration != lastGeneration { // or else the slot retires
		s.free = append(s.free, core.KeyFromBits(key.Bits()+1<<generationShift))
	}
	if s.keys[row] = (core.Key{}); s.loops == 0 {
		s.fill(row)
	} else {
		s.holes = append(s.holes, row)
	}
	s.report(key)
	return true
}

// fill moves the last row into a hole.
func (s *Swarm[T]) fill(hole uint32) {
	last := len(s.keys) - 1
	if int(hole) != last {
		s.keys[hole], s.transforms[hole] = s.keys[last], s.transforms[last]
		s.rows[s.keys[hole].Slot()] = hole
	}
	s.keys, s.transforms = s.keys[:last], s.transforms[:last]
}

func (s *Swarm[T]) rowOf(key core.Key) (uint32, bool) {
	if key.IsZero() || uint(key.Slot()) >= uint(len(s.rows)) {
		return 0, false
	}
	row := s.rows[key.Slot()]
	return row, int(row) < len(s.keys) && s.keys[row] == key
}

// Count returns the number of instances.
func (s *Swarm[T]) Count() int { return len(s.keys) - len(s.holes) }

// Transform returns an instance's transform.
func (s *Swarm[T]) Transform(key core.Key) (t T, ok bool) {
	if row, ok := s.rowOf(key); ok {
		return s.transforms[row], true
	}
	return t, false
}

// SetTransform sets an instance's transform, and reports false if there is none.
func (s *Swarm[T]) SetTransform(key core.Key, t T) bool {
	row, ok := s.rowOf(key)
	if ok {
		s.transforms[row] = t
		s.report(key)
	}
	return ok
}

// All yields every instance, with a pointer to its transform that is good for
// that turn of the loop, or until an Add. The loop may add and remove instances,
// and visits neither kind.
func (s *Swarm[T]) All() iter.Seq2[core.Key, *T] {
	return func(yield func(core.Key, *T) bool) {
		var lent core.Key // whose transform the loop's body has, and may have written
		defer func() {
			if !lent.IsZero() && s.close != nil {
				s.report(lent) // the body has panicked
			}
		}()
		s.visit(func(row int, key core.Key) bool {
			lent = key
			more := yield(key, &s.transforms[row])
			if lent = (core.Key{}); s.close != nil {
				s.report(key)
			}
			return more
		})
	}
}

// Keys yields the keys, like [Swarm.All].
func (s *Swarm[T]) Keys() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		s.visit(func(_ int, key core.Key) bool { return yield(key) })
	}
}

func (s *Swarm[T]) visit(fn func(row int, key core.Key) bool) {
	s.loops++
	defer s.endLoop()
	for row, rows := 0, len(s.keys); row < min(rows, len(s.keys)); row++ {
		if key := s.keys[row]; !key.IsZero() && !fn(row, key) {
			return
		}
	}
}

func (s *Swarm[T]) endLoop() {
	if s.loops--; s.loops == 0 {
		slices.Sort(s.holes)
		for _, hole := range slices.Backward(s.holes) { // so that the last row is never another hole
			s.fill(hole)
		}
		s.holes = s.holes[:0]
	}
}

// A saved swarm is little-endian numbers of 64 bits: the counts of instances, of
// free slots and of retired ones; each instance's key and transform; the next key
// of each free slot; and a zero for each retired one, so that the length of the
// data bounds the memory that loading takes.
const swarmHeader = 3 * 8

// MarshalBinary saves the instances, their order and the keys to come.
func (s *Swarm[T]) MarshalBinary() ([]byte, error) {
	if s.loops != 0 {
		return nil, fmt.Errorf("transforms: cannot save the swarm of kind %q inside a loop over it", s.kind)
	}
	var zero T
	retired := len(s.rows) - len(s.keys) - len(s.free)
	data := make([]byte, 0, swarmHeader+8*(len(s.rows)+len(s.keys)*zero.numbers().count))
	for _, count := range []int{len(s.keys), len(s.free), retired} {
		data = binary.LittleEndian.AppendUint64(data, uint64(count))
	}
	for row, key := range s.keys {
		n := s.transforms[row].numbers()
		data = n.appendTo(binary.LittleEndian.AppendUint64(data, key.Bits()))
	}
	for _, key := range s.free {
		data = binary.LittleEndian.AppendUint64(data, key.Bits())
	}
	return append(data, make([]byte, 8*retired)...), nil
}

// UnmarshalBinary replaces the swarm with a saved one. If it fails, it changes
// nothing.
func (s *Swarm[T]) UnmarshalBinary(data []byte) error { return unmarshal(s, data) }

// Decode reads a saved swarm, and returns the function that replaces the swarm with
// it; see [database.StagedState].
func (s *Swarm[T]) Decode(data []byte) (commit func(), err error) {
	if s.loops != 0 || s.close == nil {
		return nil, fmt.Errorf("transforms: cannot load the swarm of kind %q when it is closed, or inside a loop over it", s.kind)
	}
	loaded := Swarm[T]{kind: s.kind}
	if !loaded.load(data) {
		return nil, fmt.Errorf("transforms: the saved swarm of kind %q is truncated or corrupt", s.kind)
	}
	return func() {
		if s.close == nil {
			return
		}
		before := s.keys
		s.keys, s.transforms = slices.Clone(loaded.keys), slices.Clone(loaded.transforms)
		s.rows, s.free, s.holes = slices.Clone(loaded.rows), slices.Clone(loaded.free), nil
		for _, key := range append(before, s.keys...) {
			s.report(key)
		}
	}, nil
}

func (s *Swarm[T]) load(data []byte) bool {
	if len(data) < swarmHeader {
		return false
	}
	take := func() uint64 {
		word := binary.LittleEndian.Uint64(data)
		data = data[8:]
		return word
	}
	var zero T
	n := zero.numbers()
	living, free, retired := take(), take(), take()
	if size := uint64(len(data)); max(living, free, retired) > size || 8*(living*uint64(1+n.count)+free+retired) != size {
		return false
	}
	s.rows = make([]uint32, living+free+retired)
	used := make([]bool, len(s.rows))
	for i := range living + free {
		key := core.KeyFromBits(take())
		slot := uint(key.Slot())
		if key.KindNumber() != s.kind.Number() || key.IsForged() || slot >= uint(len(used)) || used[slot] {
			return false
		}
		if used[slot] = true; i >= living {
			s.free = append(s.free, key)
			continue
		}
		n.read(data)
		data, s.rows[slot] = data[8*n.count:], uint32(i)
		s.keys, s.transforms = append(s.keys, key), append(s.transforms, zero.from(n))
	}
	return true
}
