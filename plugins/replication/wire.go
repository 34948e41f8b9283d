package replication

import (
	"encoding/binary"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

// A writer builds a binary message.
type writer struct {
	data   []byte
	number func(core.Key) uint64 // of an entity in the view, or else zero
	steps  []float64             // the precision of each float of the type, or nil if all are exact
	lost   bool                  // a key has been written as zero that was not
}

func (w *writer) byte(b byte)   { w.data = append(w.data, b) }
func (w *writer) uint(n uint64) { w.data = binary.AppendUvarint(w.data, n) }

func (w *writer) string(s string) {
	w.uint(uint64(len(s)))
	w.data = append(w.data, s...)
}

func (w *writer) bool(b bool) {
	if b {
		w.byte(1)
	} else {
		w.byte(0)
	}
}

// A reader takes a binary message apart. After its first error it reads zeros, so
// that only loops need to check.
type reader struct {
	data []byte
	err  error
	key  func(number uint64) core.Key // of an entity in the view, or else zero
	lost bool                         // a key has been read as zero that was not

	steps []float64 // as in a writer
}

func (r *reader) fail(reason string) {
	if r.err == nil {
		r.err = fmt.Errorf("%w: %s", ErrMalformed, reason)
	}
	r.data = nil
}

// take returns the next n bytes, or nil.
func (r *reader) take(n int) []byte {
	if n > len(r.data) {
		r.fail("it ends too soon")
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) bool() bool {
	b := r.byte()
	if b > 1 {
		r.fail("a boolean is neither 0 nor 1")
	}
	return b == 1
}

func (r *reader) uint() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.fail("an integer is cut short or too long")
		return 0
	}
	r.data = r.data[size:]
	return n
}

// count reads how many things follow, each of at least so many bytes. It is never
// more than the message has room for, which makes it safe to allocate by.
func (r *reader) count(least int) int {
	n := r.uint()
	if n > uint64(len(r.data)/least) {
		r.fail("a count exceeds what follows")
		return 0
	}
	return int(n)
}

func (r *reader) string() string { return string(r.take(r.count(1))) }

// next reads an entity's number as its distance from the previous one of a list.
// It reports false at the list's end.
func (r *reader) next(number *uint64) bool {
	gap := r.uint()
	if gap > maxSafeInteger-*number {
		r.fail("an entity's number is too large")
		return false
	}
	*number += gap
	return gap != 0
}

func (r *reader) finish() error {
	if len(r.data) != 0 {
		r.fail("bytes follow its end")
	}
	return r.err
}
