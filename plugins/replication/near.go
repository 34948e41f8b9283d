package replication

import (
	"math"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// Near picks the entities within a radius of any that the client owns. Both are
// placed by a component, whose coordinates xy returns.
//
// The coordinates may depend on more than the component, such as the time. So each Near calls
// xy for every entity in a tick that has updates to send, however many clients it serves: make
// one and share it. [NearIn] needs no such pass. Near panics unless the radius is positive and finite.
func Near[T any](position *database.Component[T], radius float64, xy func(T) (x, y float64)) Interest {
	p := newProximity(position, radius)
	p.xy = func(key core.Key) (x, y float64, ok bool) {
		if value, ok := position.Get(key); ok {
			x, y = xy(value)
			return x, y, true
		}
		return 0, 0, false
	}
	p.scan = func(rows database.Rows, points []point) {
		keys, values := rows.Keys(), position.Peek(rows)
		for i := range values {
			x, y := xy(values[i])
			if now := (point{keys[i], x, y}); now != points[i] {
				if p.moves++; p.moves <= p.maxMoves {
					p.logMove(points[i].key, now.key)
				}
				points[i] = now
			}
		}
	}
	return Interest{db: position.DB(), source: p}
}

// A proximity finds what is near the clients of one round. It puts their few viewpoints in a
// grid, and looks the many entities up in that. The grid's cells repeat across the
// plane, which therefore has no bounds.
type proximity struct {
	position database.AnyComponent
	radius   float64
	perUnit  float64
	xy       func(core.Key) (x, y float64, ok bool)
	scan     func(database.Rows, []point) // updates the rows' points
	group    *groups.Group
	rows     []database.Rows

	cache           *cache
	scanned         uint64  // the last round that points are of
	points          []point // every entity, in the order of storage
	moves, maxMoves int     // of this round, and how many of them are worth logging

	watchers []watcher
	cells    [][]watcher
	trees    []boxTree   // of the clients with more than fewViewpoints
	side     int         // of the grid, a power of two
	found    [][]*record // by a job's turn in the round
}

type point struct {
	key  core.Key
	x, y float64
}

// A watcher is a viewpoint in the grid.
type watcher struct {
	x, y float64
	turn int32
	tree int32 // its index in trees plus one, or zero
}

func newProximity(position database.AnyComponent, radius float64) *proximity {
	checkRadius(radius)
	// A cell is a little wider than the radius, so that rounding never puts what is
	// in reach two cells away.
	return &proximity{
		position: position, radius: radius, perUnit: 1 / (radius * 1.001),
		group: groups.New(position.DB(), groups.With(position)),
	}
}

func (p *proximity) locate(key core.Key) ([3]float64, bool) {
	x, y, ok := p.xy(key)
	return [3]float64{x, y}, ok
}

func (p *proximity) contains(_ *selector, viewpoints []viewpoint, key core.Key) bool {
	at, ok := p.locate(key)
	return ok && anySees(viewpoints, at, p.radius*p.radius)
}

// follow reads every position, once in a round, and logs those that differ from the last time.
func (p *proximity) follow(s *selector) uint64 {
	if p.cache == s.cache && p.scanned == s.round {
		return 0
	}
	p.cache, p.watchers, p.trees = s.cache, p.watchers[:0], p.trees[:0]
	p.moves, p.maxMoves = 0, minChangeLog+s.log.limit
	count := p.group.Count()
	for _, gone := range p.points[min(count, len(p.points)):] {
		s.log.add(gone.key)
	}
	p.points = append(p.points, make([]point, max(0, count-len(p.points)))...)[:count]
	rest := p.points
	p.rows = p.group.AppendRows(p.rows[:0])
	for _, rows := range p.rows {
		for step := rows.Count(); rows.From < rows.To; rows.From, rest = rows.From+step, rest[step:] {
			if p.position.IsSparse() {
				step = 1
			}
			p.scan(database.Rows{Archetype: rows.Archetype, From: rows.From, To: rows.From + step}, rest[:step])
		}
	}
	p.scanned = s.round
	return 0
}

// logMove takes the entities that were and are at one place in storage. The last move that is worth logging
// stands for all that follow it.
func (p *proximity) logMove(was, now core.Key) {
	log := &p.cache.log
	if log.add(now); was != now && !was.IsZero() {
		log.add(was)
	}
	if p.moves == p.maxMoves {
		log.forget()
	}
}

// watch adds a job to the next sweep.
func (p *proximity) watch(turn int, viewpoints []viewpoint) {
	for len(p.found) <= turn {
		p.found = append(p.found, nil)
	}
	p.found[turn] = p.found[turn][:0]
	if n := len(p.watchers); n != 0 && int(p.watchers[n-1].turn) == turn {
		return // two of its interests share this source
	}
	tree := 0
	if len(viewpoints) > fewViewpoints {
		tree = len(p.trees) + 1
		p.trees = slices.Grow(p.trees, 1)[:tree] // with the memory of an earlier round's
		p.trees[tree-1].build(viewpoints)
	}
	for _, v := range viewpoints {
		p.watchers = append(p.watchers, watcher{v[0], v[1], int32(turn), int32(tree)})
	}
}

func (p *proximity) list(s *selector, _ []viewpoint) {
	p.sweep()
	s.seeRecords(p.found[s.turn])
}

// sweep finds what the watchers see, and forgets them.
func (p *proximity) sweep() {
	if len(p.watchers) == 0 {
		return
	}
	for p.side*p.side < max(1024, 16*len(p.watchers)) {
		p.side = max(1, 2*p.side)
	}
	if len(p.cells) != p.side*p.side {
		p.cells = make([][]watcher, p.side*p.side)
	}
	p.aroundWatchers(func(cell *[]watcher, w watcher) {
		if n := len(*cell); w.tree == 0 || n == 0 || (*cell)[n-1].tree != w.tree { // one watcher stands for its tree
			*cell = append(*cell, w)
		}
	})
	for i := range p.points {
		at := &p.points[i]
		if watchers := *p.cell(p.line(at.x), p.line(at.y)); len(watchers) != 0 {
			p.offer(watchers, at.key, at.x, at.y)
		}
	}
	p.aroundWatchers(func(cell *[]watcher, _ watcher) { *cell = (*cell)[:0] })
	p.watchers, p.trees = p.watchers[:0], p.trees[:0]
}

// aroundWatchers visits the nine cells that each watcher may see into.
func (p *proximity) aroundWatchers(visit func(*[]watcher, watcher)) {
	for _, w := range p.watchers {
		x, y := p.line(w.x), p.line(w.y)
		for i := range 9 {
			visit(p.cell(x+i%3-1, y+i/3-1), w)
		}
	}
}

// offer fetches what is seen at once, while the sweep is going through memory in order.
func (p *proximity) offer(watchers []watcher, key core.Key, x, y float64) {
	reach := p.radius * p.radius
	var seen *record
	for _, w := range watchers {
		if squaredLength(x-w.x, y-w.y, 0) <= reach || w.tree != 0 && p.trees[w.tree-1].sees([3]float64{x, y}, reach) {
			if seen == nil {
				seen = p.cache.fetch(key)
			}
			p.found[w.turn] = append(p.found[w.turn], seen)
		}
	}
}

func (p *proximity) line(v float64) int { return int(int64(math.Floor(v * p.perUnit))) }

func (p *proximity) cell(x, y int) *[]watcher { return &p.cells[y&(p.side-1)*p.side+x&(p.side-1)] }
