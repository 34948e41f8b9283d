package replication

import (
	"fmt"
	"math"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// Near picks the entities within a radius of any that the client owns. Both are
// placed by a component, whose coordinates xy returns.
//
// Each Near makes one pass over that component in a tick that has updates to send,
// however many clients it serves, so make one and share it. It panics unless the
// radius is positive and finite.
func Near[T any](position *database.Component[T], radius float64, xy func(T) (x, y float64)) Interest {
	r := newRadar(position, radius)
	r.locate = func(key core.Key) (x, y float64, ok bool) {
		if p, ok := position.Get(key); ok {
			x, y = xy(p)
			return x, y, true
		}
		return 0, 0, false
	}
	r.scan = func(rows database.Rows) {
		keys := rows.Keys()
		for i, p := range position.Peek(rows) {
			x, y := xy(p)
			if eyes := *r.cell(r.line(x), r.line(y)); len(eyes) != 0 {
				r.offer(eyes, keys[i], x, y)
			}
		}
	}
	return Interest{db: position.DB(), radar: r, pick: r.pick}
}

// A radar finds what is near the clients of one round. It puts their few eyes in a
// grid and looks the many entities up in that, so it keeps nothing per entity. The
// grid's cells repeat across the plane, which therefore has no bounds.
type radar struct {
	position database.AnyComponent
	radius   float64
	perUnit  float64
	locate   func(core.Key) (x, y float64, ok bool)
	scan     func(database.Rows)

	cache  *cache
	eyes   []eye
	cells  [][]eye
	armies []army      // of the sessions with more than fewEyes
	side   int         // of the grid, a power of two
	found  [][]*record // by a session's turn in the round
	group  *groups.Group
	rows   []database.Rows
}

type eye struct {
	x, y float64
	turn int32
	army int32 // its index in armies plus one, or zero
}

// sees takes the square of the radius.
func (e eye) sees(x, y, reach float64) bool {
	dx, dy := x-e.x, y-e.y
	return dx*dx+dy*dy <= reach
}

func newRadar(position database.AnyComponent, radius float64) *radar {
	if !(radius > 0) || math.IsInf(radius, 0) {
		panic(fmt.Sprintf("replication: Near has the radius %v: give it a positive, finite one", radius))
	}
	// A cell is a little wider than the radius, so that rounding never puts what is
	// in reach two cells away.
	return &radar{
		position: position, radius: radius, perUnit: 1 / (radius * 1.001),
		group: groups.New(position.DB(), groups.With(position)),
	}
}

// watch adds a session to the next sweep.
func (r *radar) watch(turn int, owned []core.Key) {
	for len(r.found) <= turn {
		r.found = append(r.found, nil)
	}
	r.found[turn] = r.found[turn][:0]
	if n := len(r.eyes); n != 0 && int(r.eyes[n-1].turn) == turn {
		return // two of its interests share this radar
	}
	first := len(r.eyes)
	for _, key := range owned {
		if x, y, ok := r.locate(key); ok && isFinite(x) && isFinite(y) {
			r.eyes = append(r.eyes, eye{x: x, y: y, turn: int32(turn)})
		}
	}
	if eyes := r.eyes[first:]; len(eyes) > fewEyes {
		n := len(r.armies)
		r.armies = slices.Grow(r.armies, 1)[:n+1] // with the memory of an earlier round's
		for i := range eyes {
			eyes[i].army = int32(n + 1)
		}
		r.armies[n].build(eyes)
	}
}

func (r *radar) pick(s *Server, to *session, _ func(core.Key)) {
	r.cache = &s.composer.cache
	r.sweep()
	s.composer.seeRecords(r.found[to.turn])
}

// sweep finds what the eyes see, and forgets them.
func (r *radar) sweep() {
	if len(r.eyes) == 0 {
		return
	}
	for r.side*r.side < max(1024, 16*len(r.eyes)) {
		r.side = max(1, 2*r.side)
	}
	if len(r.cells) != r.side*r.side {
		r.cells = make([][]eye, r.side*r.side)
	}
	r.aroundEyes(func(cell *[]eye, e eye) {
		if n := len(*cell); e.army == 0 || n == 0 || (*cell)[n-1].army != e.army { // one eye stands for its army
			*cell = append(*cell, e)
		}
	})
	r.rows = r.group.AppendRows(r.rows[:0])
	for _, rows := range r.rows {
		if !r.position.IsSparse() {
			r.scan(rows)
			continue
		}
		for row := rows.From; row < rows.To; row++ {
			r.scan(database.Rows{Archetype: rows.Archetype, From: row, To: row + 1})
		}
	}
	r.aroundEyes(func(cell *[]eye, _ eye) { *cell = (*cell)[:0] })
	r.eyes, r.armies = r.eyes[:0], r.armies[:0]
}

// aroundEyes visits the nine cells that each eye may see into.
func (r *radar) aroundEyes(visit func(*[]eye, eye)) {
	for _, e := range r.eyes {
		x, y := r.line(e.x), r.line(e.y)
		for i := range 9 {
			visit(r.cell(x+i%3-1, y+i/3-1), e)
		}
	}
}

// offer fetches what is seen at once, while the sweep is going through memory in order.
func (r *radar) offer(eyes []eye, key core.Key, x, y float64) {
	reach := r.radius * r.radius
	var seen *record
	for _, e := range eyes {
		if e.sees(x, y, reach) || e.army != 0 && r.armies[e.army-1].sees(x, y, reach) {
			if seen == nil {
				seen = r.cache.fetch(key)
			}
			r.found[e.turn] = append(r.found[e.turn], seen)
		}
	}
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func (r *radar) line(v float64) int { return int(int64(math.Floor(v * r.perUnit))) }

func (r *radar) cell(x, y int) *[]eye { return &r.cells[y&(r.side-1)*r.side+x&(r.side-1)] }
