package views

import (
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

// A Pool keeps inactive views for reuse. Taking and returning one cost O(1) and
// allocate nothing. It is for one goroutine.
type Pool[V comparable] struct {
	handler Handler[V]
	poolConfig
	idle      []V
	taken     map[V]bool // has every view that exists
	resolvers int        // that are running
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
	p := &Pool[V]{handler: handler.complete(), poolConfig: poolConfig{growth: 1}, taken: map[V]bool{}}
	for _, option := range options {
		option(&p.poolConfig)
	}
	return p
}

// Reserve creates views until at least n are idle. If one fails it returns the
// error, and keeps those that it has made.
func (p *Pool[V]) Reserve(n int) error {
	for len(p.idle) < n {
		view, err := p.handler.Create(core.Key{})
		if err == nil {
			if _, exists := p.taken[view]; exists {
				err = errDuplicate
			}
		}
		if err != nil {
			return fmt.Errorf("views: cannot create a %T for a pool: %w", view, err)
		}
		p.idle, p.taken[view] = append(p.idle, view), false
	}
	return nil
}

// Take activates and returns the view that was last to become idle. If there is
// none the pool grows first, which can fail as [Pool.Reserve] does.
func (p *Pool[V]) Take() (view V, err error) {
	if err := p.refill(); err != nil {
		return view, err
	}
	view = p.take()
	activated := false
	defer func() {
		if !activated { // Activate panicked, so the caller will never have the view to return
			p.Return(view)
		}
	}()
	p.handler.Activate(view, true)
	activated = true
	return view, nil
}

// Return deactivates a view and makes it idle. It panics unless the view was
// taken from this pool, and not returned since.
func (p *Pool[V]) Return(view V) {
	if !p.taken[view] {
		panic(fmt.Sprintf("views: Return of a %T that is not taken from this pool: return each view once", view))
	}
	defer p.put(view) // even if Activate panics
	p.handler.Activate(view, false)
}

// Shrink destroys idle views until at most n are left.
func (p *Pool[V]) Shrink(n int) {
	for len(p.idle) > max(n, 0) {
		p.destroy(p.take())
	}
}

// Clear destroys every idle view. Those that are taken can still be returned.
func (p *Pool[V]) Clear() { p.Shrink(0) }

// IdleCount returns the number of views that are ready to be taken.
func (p *Pool[V]) IdleCount() int { return len(p.idle) }

// TakenCount returns the number of views that are in use.
func (p *Pool[V]) TakenCount() int { return len(p.taken) - len(p.idle) }

func (p *Pool[V]) refill() error {
	if len(p.idle) != 0 {
		return nil
	}
	return p.Reserve(p.growth)
}

func (p *Pool[V]) take() V {
	var zero V
	last := len(p.idle) - 1
	view := p.idle[last]
	p.idle[last], p.idle = zero, p.idle[:last]
	p.taken[view] = true
	return view
}

func (p *Pool[V]) put(view V) { p.idle, p.taken[view] = append(p.idle, view), false }

func (p *Pool[V]) destroy(view V) {
	delete(p.taken, view)
	p.handler.Destroy(view)
}
