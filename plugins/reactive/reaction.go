package reactive

import (
	"fmt"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ToEvent returns the logic of a system that calls fn with each value of a
// trigger. It has no members, and so skips nothing: with [Collect], what is
// still waiting when the system stops is handled then.
func ToEvent[T any](trigger Trigger[T], fn func(T), options ...Option) app.Logic {
	k := kind{name: "ToEvent"}
	mustHandle(k, fn == nil)
	return system(k, nil, options, func(r *reactor) error {
		re := &reaction[T]{link: link{reactor: r}, lossless: true}
		re.handler = func(_ core.Key, value T) { fn(value) }
		return re.start(trigger)
	})
}

// ToGroup returns the logic of a system that, for each value of a trigger, makes
// a pass over the members and calls fn with each.
func ToGroup[T any](members database.Members, trigger Trigger[T], fn func(core.Key, T), options ...Option) app.Logic {
	k := kind{name: "ToGroup", members: true, passes: true}
	mustHandle(k, fn == nil)
	return system(k, members, options, func(r *reactor) error {
		p := &pass[T]{reactor: r, fn: fn}
		all, visit := members.All(), p.visit // made once, so that a pass allocates nothing
		visitAll := func() { all(visit) }
		re := &reaction[T]{link: link{reactor: r}}
		re.handler = func(_ core.Key, value T) {
			runAll(r.before)
			outer := p.value // fn may publish to the trigger's own stream
			p.value = value
			r.db.Protect(visitAll)
			p.value = outer
			runAll(r.after)
		}
		return re.start(trigger)
	})
}

type pass[T any] struct {
	*reactor
	fn    func(core.Key, T)
	value T
}

func (p *pass[T]) visit(key core.Key) bool {
	if !p.stopped && !p.db.Doomed(key) && p.holds(key) {
		p.fn(key, p.value)
	}
	return !p.stopped
}

func runAll(hooks []func()) {
	for _, hook := range hooks {
		hook()
	}
}

// ToEntity returns the logic of a system that calls fn with a member when a
// trigger fires for it. The trigger must be about members: [Changes], [Values],
// [PerMember], or made so by [Trigger.For]. With [Collect], fn is called once a turn
// for each member, however often it fired.
func ToEntity[T any](members database.Members, trigger Trigger[T], fn func(core.Key), options ...Option) app.Logic {
	k := kind{name: "ToEntity", members: true}
	mustHandle(k, fn == nil)
	bare := Trigger[struct{}]{addressed: trigger.addressed, open: func(l link, emit func(core.Key, struct{})) (func(), error) {
		return trigger.start(l, func(key core.Key, _ T) { emit(key, struct{}{}) })
	}}
	return toMember(k, members, bare, true, func(key core.Key, _ struct{}) { fn(key) }, options)
}

// ToData is [ToEntity] with the trigger's value. With [Collect], fn is called for
// every value, unless the member has left since.
func ToData[T any](members database.Members, trigger Trigger[T], fn func(core.Key, T), options ...Option) app.Logic {
	k := kind{name: "ToData", members: true}
	mustHandle(k, fn == nil)
	return toMember(k, members, trigger, false, fn, options)
}

func toMember[T any](k kind, members database.Members, trigger Trigger[T], coalesces bool, fn func(core.Key, T), options []Option) app.Logic {
	return system(k, members, options, func(r *reactor) error {
		if !trigger.addressed {
			return fmt.Errorf("reactive: %s cannot tell which member its trigger is about: use Changes, Values, PerMember or Trigger.For", k.name)
		}
		re := &reaction[T]{link: link{reactor: r, members: members}, coalesces: coalesces}
		re.handler = func(key core.Key, value T) {
			if !r.db.Doomed(key) && r.holds(key) {
				fn(key, value)
			}
		}
		return re.start(trigger)
	})
}

// collected is a value that waits for a turn.
type collected[T any] struct {
	value  T
	origin database.Origin
}

// A reaction takes a trigger's values to a handler, at once or by a backlog.
type reaction[T any] struct {
	link
	backlog[collected[T]]
	handler   func(core.Key, T)
	keep      func(T) T
	coalesces bool // a member waits at most once
	lossless  bool // stopping handles what waits
	handling  bool
}

func (re *reaction[T]) start(trigger Trigger[T]) (err error) {
	re.work = re
	emit := re.runNow
	if re.collects {
		if re.keep, err = trigger.keeper(); err != nil {
			return err
		}
		if err := re.remember(re); err != nil {
			return err
		}
		emit = re.collect
		re.atStop(re.finish)
		re.atStop(re.onLeave(func(key core.Key) { re.forget(key) }))
	}
	stop, err := trigger.start(re.link, emit)
	if err == nil {
		re.atStop(stop)
	}
	return err
}

func (re *reaction[T]) runNow(key core.Key, value T) {
	if re.scope.Active() {
		re.db.Hold()
		re.handler(key, value)
		re.db.Release()
	}
}

func (re *reaction[T]) collect(key core.Key, value T) {
	if !re.coalesces || !re.has(key) {
		re.push(key, collected[T]{re.keep(value), re.db.Origin()})
		re.expectTurn()
		if journal := re.journal(); journal != nil {
			serial := re.pushed
			journal.OnRewind(func() { re.cancel(serial) })
		}
	}
}

func (re *reaction[T]) handleWaiting() {
	if !re.waiting() {
		return
	}
	if re.db.Protect(re.handleAll); re.stopped { // the handler removed its own system
		re.finish()
	}
}

func (re *reaction[T]) handleAll() {
	re.handling = true
	defer func() { re.handling = false }()
	re.drain(func(key core.Key, c collected[T]) {
		if re.concerns(key) { // a value can come while its member leaves, too late for onLeave
			re.handle(c.origin, func() { re.handler(key, c.value) })
		}
	})
}

func (re *reaction[T]) finish() {
	if !re.lossless {
		re.clear()
	}
	for re.waiting() && !re.handling {
		re.db.Protect(re.handleAll) // a panic costs only its own value
	}
}
