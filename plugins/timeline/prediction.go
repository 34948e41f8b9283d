package timeline

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
)

// ErrNotFinite says that a value held a NaN or an infinity, or was too large to
// be solved for.
var ErrNotFinite = errors.New("a value is not finite")

// A Prediction is the moments at which a condition holds, as maximal runs of
// whole nanoseconds, past and future. The zero Prediction never holds. One of up
// to three runs is made without allocating.
type Prediction struct {
	// The edges ascend: the first moment of a run, the first after it, and so on.
	few     [6]time.Duration
	many    []time.Duration // all of them, if few has no room
	count   int32
	refused bool
}

func refused() Prediction { return Prediction{refused: true} }

// Always returns the prediction that holds at every moment.
func Always() Prediction { return During(-Forever, Forever) }

// Instant returns the prediction that holds for one nanosecond.
func Instant(at time.Duration) Prediction { return During(at, at) }

// During returns the prediction that holds from first to last, both included.
func During(first, last time.Duration) (p Prediction) {
	if first, last = max(first, -Forever), min(last, Forever); first <= last {
		p.toggle(first)
		p.toggle(last + 1)
	}
	return p
}

// Search predicts a condition on a curve of the caller's own, such as an orbit.
// It looks from the first of the moments to the last. They must ascend, and the
// condition must change at most once from each to the next, as a comparison with
// a constant does between a curve's turning points.
func Search(holds func(time.Duration) bool, moments ...time.Duration) Prediction {
	if !slices.IsSorted(moments) {
		panic("timeline: the moments given to Search do not ascend: sort them")
	}
	if len(moments) == 0 {
		return Prediction{}
	}
	first, last := clamp(moments[0]), clamp(moments[len(moments)-1])
	s := sweep{reached: first - 1}
	for _, moment := range moments {
		s.advance(clamp(moment), holds, nil)
	}
	return s.finish().And(During(first, last))
}

func (p *Prediction) edges() []time.Duration {
	if p.many != nil {
		return p.many
	}
	return p.few[:p.count]
}

// toggle adds an edge, later than the others, to a prediction in the making.
func (p *Prediction) toggle(at time.Duration) {
	switch {
	case int(p.count) < len(p.few):
		p.few[p.count] = at
	case p.many == nil:
		p.many = append(append(make([]time.Duration, 0, 2*len(p.few)), p.few[:]...), at)
	default:
		p.many = append(p.many, at)
	}
	p.count++
}

// Err returns [ErrNotFinite] if p was made from a value that is not finite. Such
// a prediction never holds, and nor does any that is made from it.
func (p Prediction) Err() error {
	if p.refused {
		return fmt.Errorf("timeline: %w", ErrNotFinite)
	}
	return nil
}

// Holds reports whether the condition holds at a moment.
func (p Prediction) Holds(at time.Duration) bool { return at <= Forever && p.next(at, true) == at }

// Next returns the first moment, at or after from, at which the condition holds.
func (p Prediction) Next(from time.Duration) (time.Duration, bool) {
	if at := p.next(from, true); at <= Forever {
		return at, true
	}
	return 0, false
}

// next returns the first moment from then on at which the condition is as
// wanted, or never.
func (p *Prediction) next(from time.Duration, want bool) time.Duration {
	edges, passed := p.edges(), 0
	for passed < len(edges) && edges[passed] <= from {
		passed++
	}
	switch {
	case passed%2 == 1 == want:
		return from
	case passed < len(edges):
		return edges[passed]
	}
	return never
}

// Runs yields the first and last moment of each run, in order.
func (p Prediction) Runs() iter.Seq2[time.Duration, time.Duration] {
	return func(yield func(first, last time.Duration) bool) {
		for edges := p.edges(); len(edges) > 0 && yield(edges[0], edges[1]-1); {
			edges = edges[2:]
		}
	}
}

// And holds when both p and q do.
func (p Prediction) And(q Prediction) Prediction { return p.combine(&q, [4]bool{3: true}) }

// Or holds when p or q does.
func (p Prediction) Or(q Prediction) Prediction {
	return p.combine(&q, [4]bool{false, true, true, true})
}

// Xor holds when one of p and q does, and the other does not.
func (p Prediction) Xor(q Prediction) Prediction { return p.combine(&q, [4]bool{1: true, 2: true}) }

// Not holds when p does not.
func (p Prediction) Not() Prediction { return p.Xor(Always()) }

// combine takes a truth table, indexed by a bit for p and a bit for q.
func (p *Prediction) combine(q *Prediction, table [4]bool) (result Prediction) {
	if p.refused || q.refused {
		return refused()
	}
	a, b := p.edges(), q.edges()
	for state, holding := 0, false; len(a)+len(b) > 0; {
		at := never
		if len(a) > 0 {
			at = a[0]
		}
		if len(b) > 0 && b[0] <= at {
			at, b, state = b[0], b[1:], state^2
		}
		if len(a) > 0 && a[0] == at {
			a, state = a[1:], state^1
		}
		if table[state] != holding {
			holding = !holding
			result.toggle(at)
		}
	}
	return result
}

// Shift holds a delay after p does, or before if the delay is negative. A run
// without a beginning or an end stays so.
func (p Prediction) Shift(delay time.Duration) Prediction {
	delay = clamp(delay)
	move := func(edge time.Duration) time.Duration {
		if edge == -Forever || edge == never {
			return edge
		}
		return min(max(edge+delay, -Forever), never)
	}
	shifted := Prediction{refused: p.refused}
	for edges := p.edges(); len(edges) > 0; edges = edges[2:] {
		if first, end := move(edges[0]), move(edges[1]); first < end {
			shifted.toggle(first)
			shifted.toggle(end)
		}
	}
	return shifted
}

// String lists the runs, as in "[1s, 2.5s] [4s, ∞]".
func (p Prediction) String() string {
	if p.count == 0 {
		return "never"
	}
	name := func(t time.Duration) string {
		switch t {
		case Forever:
			return "∞"
		case -Forever:
			return "-∞"
		}
		return t.String()
	}
	var runs []string
	for first, last := range p.Runs() {
		runs = append(runs, fmt.Sprintf("[%s, %s]", name(first), name(last)))
	}
	return strings.Join(runs, " ")
}
