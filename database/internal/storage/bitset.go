package storage

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

// A Bitset is a set of small numbers that grows as needed.
type Bitset []uint64

// Has reports whether i is in the set.
func (b Bitset) Has(i int) bool { return i>>6 < len(b) && b[i>>6]&(1<<(i&63)) != 0 }

// Add puts i in the set.
func (b *Bitset) Add(i int) {
	for len(*b) <= i>>6 {
		*b = append(*b, 0)
	}
	(*b)[i>>6] |= 1 << (i & 63)
}

// Remove takes i out of the set.
func (b Bitset) Remove(i int) {
	if i>>6 < len(b) {
		b[i>>6] &^= 1 << (i & 63)
	}
}

// String returns a map key that is equal for equal sets.
func (b Bitset) String() string {
	for len(b) > 0 && b[len(b)-1] == 0 {
		b = b[:len(b)-1]
	}
	text := make([]byte, 0, 8*len(b))
	for _, word := range b {
		text = binary.LittleEndian.AppendUint64(text, word)
	}
	return string(text)
}

// All yields the numbers in ascending order.
func (b Bitset) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// AddRange puts the numbers from from up to to in the set. The range must not be empty.
func (b *Bitset) AddRange(from, to int) {
	b.Add(to - 1)
	for from < to {
		n := min(to-from, 64-from&63)
		(*b)[from>>6] |= (1<<n - 1) << (from & 63)
		from += n
	}
}

// Ranges yields each longest range of numbers in the set, as its first and one past its last.
func (b Bitset) Ranges() iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from := b.next(0, 0); from < len(b)<<6; {
			to := b.next(from, ^uint64(0))
			if !yield(from, to) {
				return
			}
			from = b.next(to, 0)
		}
	}
}

// Next returns the first number of the set from i on or, if there is none, one that is past them all.
func (b Bitset) Next(i int) int { return b.next(i, 0) }

// next returns the first number from i on whose bit differs from those of skipped, which are all
// alike, or else the first past the set's last word.
func (b Bitset) next(i int, skipped uint64) int {
	for ; i>>6 < len(b); i = (i | 63) + 1 {
		if word := (b[i>>6] ^ skipped) >> (i & 63); word != 0 {
			return i + bits.TrailingZeros64(word)
		}
	}
	return i
}
