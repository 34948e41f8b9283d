package reactive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Changes fires for an entity when any of the components was written: once,
// however many of them were, when the world settles. Adding a component is not a
// change. It takes one subscription for each component, and none for a member.
func Changes(components ...database.AnyComponent) Trigger[struct{}] {
	components = slices.Clone(components)
	return Trigger[struct{}]{addressed: true, open: func(l link, emit func(core.Key, struct{})) (func(), error) {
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
				emit(key, struct{}{})
			}
		}
		stop := func() {}
		for _, c := range components {
			stop = both(stop, c.ChangedKeys().Subscribe(changed, l.as()))
		}
		return stop, nil
	}}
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
func Values[T any](component *database.Component[T]) Trigger[T] {
	return Trigger[T]{addressed: true, open: func(l link, emit func(core.Key, T)) (func(), error) {
		if err := checkWorld(l.db, component); err != nil {
			return nil, err
		}
		return component.Changed().Subscribe(func(e database.ValueEvent[T]) {
			if key, ok := l.admit(e.Key); ok && l.listening() {
				emit(key, e.Value)
			}
		}, l.as()), nil
	}}
}

// For makes each value be about the entity that target finds in it, such as the
// victim of a hit. The key may be forged; a value about anything but a member is
// dropped. One subscription serves all the members.
func (t Trigger[T]) For(target func(T) core.Key) Trigger[T] {
	return Trigger[T]{addressed: true, owned: t.owned, open: func(l link, emit func(core.Key, T)) (func(), error) {
		return t.start(link{reactor: l.reactor, own: l.own}, func(_ core.Key, value T) {
			if key, ok := l.admit(target(value)); ok {
				emit(key, value)
			}
		})
	}}
}

// PerMember gives every member a trigger of its own, from when it joins until it
// leaves. It is for [ToEntity] and [ToData]. An own trigger that cannot start is
// reported, and its member goes without. A restore calls own again, and then gives
// the trigger the timers and values that it had.
func PerMember[T any](own func(core.Key) Trigger[T]) Trigger[T] {
	return Trigger[T]{addressed: true, open: func(l link, emit func(core.Key, T)) (func(), error) {
		if l.members == nil {
			return nil, errors.New("reactive: PerMember has no members here: give it straight to ToEntity or ToData")
		}
		e := &each{link: l, triggers: map[core.Key]*ownTrigger{}}
		e.open = func(l link, key core.Key) (func(), error) {
			trigger := own(key)
			if trigger.addressed {
				return nil, errAddressed
			}
			return trigger.start(l, func(_ core.Key, value T) {
				if !l.db.Doomed(key) {
					emit(key, value)
				}
			})
		}
		if err := l.remember(e); err != nil {
			return nil, err
		}
		// The replay may run handlers, and one that panics must not leave these open.
		l.atStop(e.stop)
		return l.members.Replay().Subscribe(e.follow, l.as()), nil
	}}
}

var errAddressed = errors.New("reactive: its own trigger is about other entities too: use it in place of PerMember")

type each struct {
	link
	open     func(link, core.Key) (stop func(), err error)
	triggers map[core.Key]*ownTrigger
	joined   uint64
}

type ownTrigger struct {
	serial uint64
	parts  parts
	stop   func()
}

func (e *each) follow(event database.Event) {
	switch key := event.Key; {
	case event.Type == database.Added && !e.db.Doomed(key):
		e.catchUp()
		e.join(key)
	case event.Type == database.Removing:
		e.leave(key)
	}
}

func (e *each) join(key core.Key) {
	e.joined++
	own := &ownTrigger{serial: e.joined}
	var err error
	switch own.stop, err = e.open(link{reactor: e.reactor, own: &own.parts}, key); {
	case err != nil:
		e.scope.Report(fmt.Errorf("entity %v: %w", key, err))
	case e.stopped:
		own.stop()
	default:
		e.triggers[key] = own
	}
}

func (e *each) leave(key core.Key) {
	if own, ok := e.triggers[key]; ok {
		delete(e.triggers, key)
		own.stop()
	}
}

// stop may go in map order, since ending a subscription runs no logic.
func (e *each) stop() {
	for _, own := range e.triggers {
		own.stop()
	}
	clear(e.triggers)
}
