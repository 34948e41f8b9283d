package views

import (
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

// A Pool keeps inactive views for reuse. Taking and returning one cost O(1) and
// allocate nothing. It is for one goroutine.
type Pool[V comparable] struct {
	pool  *pool
	table *table[V]
}

// A pool is a [Pool] without its type.
type pool struct {
	poolConfig
	table     anyTable
	idle      []viewID
	taken     []bool // by id
	count     int    // of the views that exist
	resolvers int    // that are running
}

// A PoolOption configures a [Pool].
type PoolOption func(*poolConfig)

type poolConfig struct{ growth int }

// Growth sets how many views a pool creates when it has none to give. The
// default is 1.
func Growth(step int) PoolOption {
	if step < 1 {
		panic(fmt.Sprintf("views: Growth(%d): the least is 1", step))
	}
	return func(c *poolConfig) { c.growth = step }
}

// NewPool returns an empty pool.
func NewPool[V comparable](handler Handler[V], options ...PoolOption) *Pool[V] {
	t := newTable(handler)
	return &Pool[V]{newPool(t, options), t}
}

// Reserve creates views until at least n are idle. If one fails it returns the
// error, and keeps those that it has made.
func (p *Pool[V]) Reserve(n int) error { return p.pool.reserve(n) }

// Take activates and returns the view that was last to become idle. If there is
// none the pool grows first, which can fail as [Pool.Reserve] does.
func (p *Pool[V]) Take() (view V, err error) {
	id, err := p.pool.takeActive()
	if err != nil {
		return view, err
	}
	return p.table.views[id], nil
}

// Return deactivates a view and makes it idle. It panics unless the view was
// taken from this pool, and not returned since.
func (p *Pool[V]) Return(view V) { p.pool.giveBack(p.table.idOf(view)) }

// Shrink destroys idle views until at most n are left.
func (p *Pool[V]) Shrink(n int) { p.pool.shrink(n) }

// Clear destroys every idle view. Those that are taken can still be returned.
func (p *Pool[V]) Clear() { p.pool.shrink(0) }

// IdleCount returns the number of views that are ready to be taken.
func (p *Pool[V]) IdleCount() int { return len(p.pool.idle) }

// TakenCount returns the number of views that are in use.
func (p *Pool[V]) TakenCount() int { return p.pool.count - len(p.pool.idle) }

func newPool(t anyTable, options []PoolOption) *pool {
	p := &pool{table: t, poolConfig: poolConfig{growth: 1}}
	for _, option := range options {
		option(&p.poolConfig)
	}
	return p
}

func (p *pool) reserve(n int) error {
	for len(p.idle) < n {
		id, err := p.table.create(core.Key{})
		if err != nil {
			return fmt.Errorf("views: cannot create a %v for a pool: %w", p.table.viewType(), err)
		}
		p.taken = cover(p.taken, id)
		p.count++
		p.put(id)
	}
	return nil
}

func (p *pool) takeActive() (viewID, error) {
	if err := p.refill(); err != nil {
		return noView, err
	}
	id, activated := p.take(), false
	defer func() {
		if !activated { // Activate panicked, so the caller will never have the view to return
			p.giveBack(id)
		}
	}()
	p.table.activate(id, true)
	activated = true
	return id, nil
}

func (p *pool) giveBack(id viewID) {
	if id == noView || !p.taken[id] {
		panic(fmt.Sprintf("views: Return of a %v that is not taken from this pool: return each view once", p.table.viewType()))
	}
	defer p.put(id) // even if Activate panics
	p.table.activate(id, false)
}

func (p *pool) shrink(n int) {
	for len(p.idle) > max(n, 0) {
		p.destroy(p.take())
	}
}

func (p *pool) refill() error {
	if len(p.idle) != 0 {
		return nil
	}
	return p.reserve(p.growth)
}

func (p *pool) take() viewID {
	last := len(p.idle) - 1
	id := p.idle[last]
	p.idle, p.taken[id] = p.idle[:last], true
	return id
}

func (p *pool) put(id viewID) { p.idle, p.taken[id] = append(p.idle, id), false }

func (p *pool) destroy(id viewID) {
	p.count--
	p.table.destroy(id)
}
