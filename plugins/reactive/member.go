package reactive

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// Changes fires for an entity when any of the components was written: once,
// however many of them were, when the world settles. Adding a component is not a
// change. It takes one subscription for each component, and none for a member.
func Changes(components ...database.AnyComponent) Trigger[struct{}] {
	components = slices.Clone(components)
	return Trigger[struct{}]{spec: trigger{addressed: true, open: func(l link, emit emitter) (func(), error) {
		if len(components) == 0 {
			return nil, errors.New("reactive: Changes of no components never fires: give it at least one")
		}
		if err := checkWorld(l.db, components...); err != nil {
			return nil, err
		}
		fresh := func(core.Key) bool { return true }
		if len(components) > 1 {
			fresh = oncePerRound(l.db)
		}
		changed := func(e database.Event) {
			if key, ok := l.admit(e.Key); ok && l.listening() && fresh(e.Key) {
				emit(key, nothing)
			}
		}
		stop := func() {}
		for _, c := range components {
			stop = both(stop, c.ChangedKeys().Subscribe(changed, l.as()))
		}
		return stop, nil
	}}}
}

// oncePerRound returns a test of whether a key is new to the round of changes
// that is being delivered. The queue is applied between rounds, so a queued call
// marks the end of one. So does the dropping of that call by [database.ErrCascade].
func oncePerRound(db *database.DB) func(core.Key) bool {
	seen := map[core.Key]bool{}
	var keys []core.Key // clearing the map whole would cost as much as its largest round
	forget := func(struct{}) {
		for _, key := range keys {
			delete(seen, key)
		}
		keys = keys[:0]
	}
	end := database.NewDeferred(db, "reactive.Changes", forget).OnDrop(forget)
	return func(key core.Key) bool {
		if seen[key] {
			return false
		}
		seen[key] = true
		if keys = append(keys, key); len(keys) == 1 {
			end.Call(struct{}{})
		}
		return true
	}
}

// Values is [Changes] for one component, with its new value.
//
//go:noinline
func Values[T any](component *database.Component[T]) Trigger[T] {
	return Trigger[T]{spec: trigger{addressed: true, direct: true, open: func(l link, emit emitter) (func(), error) {
		if err := checkResident(l.db, component); err != nil {
			return nil, err
		}
		if handler, ok := l.handler.(func(core.Key, T)); ok {
			// These are the tests of link.admitting, reaction.runNow and toMember in one.
			r, everyone := l.reactor, l.hasEveryHolder(component)
			return component.Changed().Subscribe(func(e database.ValueEvent[T]) {
				if r.wantsOrigin() && (everyone || r.members.Contains(e.Key)) && !r.db.Doomed(e.Key) && r.scope.Active() && r.holds(e.Key) {
					r.actor.Act()
					handler(e.Key, e.Value)
				}
			}, l.as()), nil
		}
		cell := new(T) // one is enough, since deliveries of "changed" do not nest
		emit = l.admitting(emit)
		return component.Changed().Subscribe(func(e database.ValueEvent[T]) {
			var zero T
			*cell = e.Value
			emit(e.Key, cell)
			*cell = zero
		}, l.as()), nil
	}}}
}

// hasEveryHolder reports whether the members are the group of all that have a component.
func (l link) hasEveryHolder(component database.AnyComponent) bool {
	group, ok := l.members.(*groups.Group)
	if !ok {
		return false
	}
	holders := groups.New(l.db, groups.With(component))
	defer holders.Release()
	return group == holders
}

// admitting returns an emitter that drops the events that are none of the system's business.
func (l link) admitting(emit emitter) emitter {
	return func(key core.Key, value any) {
		if key, ok := l.admit(key); ok && l.listening() {
			emit(key, value)
		}
	}
}

// For makes each value be about the entity that target finds in it, such as the
// victim of a hit. The key may be forged; a value about anything but a member is
// dropped. One subscription serves all the members.
//
//go:noinline
func (t Trigger[T]) For(target func(T) core.Key) Trigger[T] {
	return Trigger[T]{spec: t.spec.about(func(value any) core.Key { return target(*value.(*T)) })}
}

func (t trigger) about(target func(any) core.Key) trigger {
	return trigger{addressed: true, owned: t.owned, open: func(l link, emit emitter) (func(), error) {
		inner := l
		inner.members = nil
		return t.start(inner, func(_ core.Key, value any) {
			if key, ok := l.admit(target(value)); ok {
				emit(key, value)
			}
		})
	}}
}
