package groups

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Mirror is a group that any goroutine may read, such as an HTTP handler that
// lists players. It follows the world's events through RxGo, so it shows the
// members as they were at the end of a recent tick, and never half of one.
type Mirror struct {
	definition definition
	holders    map[database.AnyComponent]map[core.Key]bool // of each component in the terms
	done       chan struct{}

	mu      sync.RWMutex
	members map[core.Key]bool
	updated chan struct{}
	err     error
}

// NewMirror returns a mirror of the entities that meet all the terms, which
// follows the world until ctx is cancelled or the world closes. Call it on the
// goroutine that owns the world, outside loops and callbacks.
func NewMirror(ctx context.Context, db *database.DB, terms ...Term) *Mirror {
	if db.Held() {
		panic("groups: NewMirror inside a loop or a callback: call it after that ends")
	}
	m := &Mirror{
		definition: define(db, terms),
		holders:    map[database.AnyComponent]map[core.Key]bool{},
		members:    map[core.Key]bool{},
		done:       make(chan struct{}),
		updated:    make(chan struct{}),
	}
	for _, c := range m.definition {
		for _, component := range c.components {
			m.holders[component] = map[core.Key]bool{}
		}
	}
	for key := range db.All() {
		for component, holders := range m.holders {
			set(holders, key, component.Has(key))
		}
		m.judge(key)
	}

	var reason error
	batches := db.Events().ObserveBatches(ctx, core.OnEnd(func(err error) { reason = err })).Observe()
	go func() {
		for item := range batches {
			batch, _ := item.V.([]database.AnyEvent)
			m.apply(batch)
		}
		m.err = reason
		close(m.done)
	}()
	return m
}

func (m *Mirror) apply(batch []database.AnyEvent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range batch {
		switch holders := m.holders[event.Component]; {
		case event.Type == database.Removing:
		case event.Component == nil && event.Type == database.Removed:
			delete(m.members, event.Key)
		case event.Component == nil:
			m.judge(event.Key)
		case holders != nil:
			set(holders, event.Key, event.Type == database.Added)
			m.judge(event.Key)
		}
	}
	close(m.updated)
	m.updated = make(chan struct{})
}

func (m *Mirror) judge(key core.Key) {
	set(m.members, key, m.definition.holds(func(c database.AnyComponent) bool { return m.holders[c][key] }))
}

func set(keys map[core.Key]bool, key core.Key, present bool) {
	if present {
		keys[key] = true
	} else {
		delete(keys, key)
	}
}

// Count returns the number of members.
func (m *Mirror) Count() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.members)
}

// Contains reports whether key is the allocated key of a member. Events carry
// no names, so a mirror does not know forged keys.
func (m *Mirror) Contains(key core.Key) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.members[key]
}

// Keys returns the members, sorted.
func (m *Mirror) Keys() []core.Key {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(m.members), core.Key.Compare)
}

// Updated returns a channel that is closed when the mirror next takes in a tick
// that changed the world's structure. Get it before reading, to miss nothing. After
// [Mirror.Done] there is no such tick, so wait for both.
func (m *Mirror) Updated() <-chan struct{} {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.updated
}

// Done is closed when the mirror has stopped following the world.
func (m *Mirror) Done() <-chan struct{} { return m.done }

// Wait waits for [Mirror.Done] and returns the reason, as [core.OnEnd] does.
func (m *Mirror) Wait() error {
	<-m.done
	return m.err
}
