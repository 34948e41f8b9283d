package jsonc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// MaxMistakes is how many mistakes are reported at once.
const MaxMistakes = 50

// Mistakes collects what is wrong with some files. The zero value is ready to use.
//
// Messages are formatted only by [Mistakes.Err], so an argument may be costly to print.
type Mistakes struct {
	list  []mistake
	more  bool // there were more than MaxMistakes
	count int  // of the calls of Add
}

type mistake struct {
	at        *Node // nil if it has no position
	format    string
	arguments []any
}

// Add records a mistake at a node, which may be nil. The same mistake at the same node is
// recorded once, as when many entities use one faulty prefab.
func (m *Mistakes) Add(at *Node, format string, arguments ...any) {
	same := func(known mistake) bool { return known.at == at && known.format == format }
	switch m.count++; {
	case m.more || at != nil && (at.Kind == Invalid || slices.ContainsFunc(m.list, same)):
	case len(m.list) == MaxMistakes:
		m.more = true
	default:
		m.list = append(m.list, mistake{at, format, arguments})
	}
}

// Mismatch records that a node is not what its place wants.
func (m *Mistakes) Mismatch(at *Node, place, want string) {
	m.Add(at, "%s wants %s, not %s", place, want, at.describe())
}

// MismatchWithHint is [Mistakes.Mismatch] followed by what to write instead.
func (m *Mistakes) MismatchWithHint(at *Node, place, want, hint string) {
	m.Add(at, "%s wants %s, not %s: %s", place, want, at.describe(), hint)
}

// Any reports whether there is a mistake.
func (m *Mistakes) Any() bool { return len(m.list) != 0 }

// Count rises with each mistake that is added, even one that was known.
func (m *Mistakes) Count() int { return m.count }

// Full reports whether the limit has been passed, so that looking for more is pointless.
func (m *Mistakes) Full() bool { return m.more }

// Clone returns a copy that can be added to independently.
func (m *Mistakes) Clone() Mistakes { return Mistakes{slices.Clone(m.list), m.more, m.count} }

// Err returns the mistakes, one to a line and in the order of their positions, or nil if there are none.
func (m *Mistakes) Err() error {
	position := func(k mistake) (string, int32) {
		if k.at == nil {
			return "", -1
		}
		return k.at.file.name, k.at.start
	}
	slices.SortStableFunc(m.list, func(a, b mistake) int {
		aFile, aOffset := position(a)
		bFile, bOffset := position(b)
		return cmp.Or(cmp.Compare(aFile, bFile), cmp.Compare(aOffset, bOffset))
	})
	errs := make([]error, len(m.list))
	for i, k := range m.list {
		if errs[i] = fmt.Errorf(k.format, k.arguments...); k.at != nil {
			errs[i] = fmt.Errorf("%s: %w", k.at.Where(), errs[i])
		}
	}
	switch {
	case m.more:
		return fmt.Errorf("more than %d mistakes, among them:\n%w", MaxMistakes, errors.Join(errs...))
	case len(errs) > 1:
		return fmt.Errorf("%d mistakes:\n%w", len(errs), errors.Join(errs...))
	default:
		return errors.Join(errs...)
	}
}
