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
//
//go:noinline
func ToEvent[T any](trigger Trigger[T], fn func(T), options ...Option) app.Logic {
	return toEvent(trigger.spec, trigger.sample, fn == nil, func(_ core.Key, value any) { fn(*value.(*T)) }, options)
}

func toEvent(t trigger, sample any, missing bool, fn emitter, options []Option) app.Logic {
	k := kind{name: "ToEvent"}
	mustHandle(k, missing)
	return system(k, nil, options, func(r *reactor) error {
		return (&reaction{link: link{reactor: r}, handler: fn, lossless: true}).start(t, sample)
	})
}

// ToGroup returns the logic of a system that, for each value of a trigger, makes
// a pass over the members and calls fn with each.
//
//go:noinline
func ToGroup[T any](members database.Members, trigger Trigger[T], fn func(core.Key, T), options ...Option) app.Logic {
	return toGroup(members, trigger.spec, trigger.sample, fn == nil, func(key core.Key, value any) { fn(key, *value.(*T)) }, options)
}

func toGroup(members database.Members, t trigger, sample any, missing bool, fn emitter, options []Option) app.Logic {
	k := kind{name: "ToGroup", members: true, passes: true}
	mustHandle(k, missing)
	return system(k, members, options, func(r *reactor) error {
		p := &pass{reactor: r, fn: fn}
		all, visit := members.All(), p.visit // made once, so that a pass allocates nothing
		visitAll := func() { all(visit) }
		re := &reaction{link: link{reactor: r}}
		re.handler = func(_ core.Key, value any) {
			runAll(r.beforePass)
			outer := p.value // fn may publish to the trigger's own stream
			p.value = value
			r.db.Protect(visitAll)
			p.value = outer
			runAll(r.afterPass)
		}
		return re.start(t, sample)
	})
}

type pass struct {
	*reactor
	fn    emitter
	value any
}

func (p *pass) visit(key core.Key) bool {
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
//
//go:noinline
func ToEntity[T any](members database.Members, trigger Trigger[T], fn func(core.Key), options ...Option) app.Logic {
	return toEntity(members, trigger.spec, fn, options)
}

//go:noinline
func toEntity(members database.Members, t trigger, fn func(core.Key), options []Option) app.Logic {
	k := kind{name: "ToEntity", members: true}
	mustHandle(k, fn == nil)
	bare := trigger{addressed: t.addressed, open: func(l link, emit emitter) (func(), error) {
		return t.start(l, func(key core.Key, _ any) { emit(key, nothing) })
	}}
	return toMember(k, members, bare, nothing, nil, func(key core.Key, _ any) { fn(key) }, options)
}

// ToData is [ToEntity] with the trigger's value. With [Collect], fn is called for
// every value, unless the member has left since.
//
//go:noinline
func ToData[T any](members database.Members, trigger Trigger[T], fn func(core.Key, T), options ...Option) app.Logic {
	k := kind{name: "ToData", members: true}
	mustHandle(k, fn == nil)
	return toMember(k, members, trigger.spec, trigger.sample, fn, func(key core.Key, value any) { fn(key, *value.(*T)) }, options)
}

// toMember takes as typed the func(core.Key, T) that fn calls, or nil if the handler takes no value.
func toMember(k kind, members database.Members, t trigger, sample, typed any, fn emitter, options []Option) app.Logic {
	return system(k, members, options, func(r *reactor) error {
		if !t.addressed {
			return fmt.Errorf("reactive: %s cannot tell which member its trigger is about: use Changes, Values, PerMember or Trigger.For", k.name)
		}
		re := &reaction{link: link{reactor: r, members: members}, coalesces: typed == nil}
		if t.direct && !r.collects {
			re.link.handler = typed
		}
		re.handler = func(key core.Key, value any) {
			if !r.db.Doomed(key) && r.holds(key) {
				r.actor.Act()
				fn(key, value)
			}
		}
		return re.start(t, sample)
	})
}

// collected is a value that waits for a turn.
type collected struct {
	value  any
	origin database.Origin
}

// A reaction takes a trigger's values to a handler, at once or by a backlog.
type reaction struct {
	link
	backlog[collected]
	handler   emitter
	pool      *valuePool
	coalesces bool // a member waits at most once
	lossless  bool // stopping handles what waits
	handling  bool
}

func (re *reaction) start(t trigger, sample any) (err error) {
	re.work = re
	emit := re.runNow
	if re.collects {
		if re.pool, err = t.newPool(sample); err != nil {
			return err
		}
		if err := re.remember(re); err != nil {
			return err
		}
		emit = re.collect
		re.atStop(re.finish)
		re.atStop(re.onLeave(re.leave))
	}
	stop, err := t.start(re.link, emit)
	if err == nil {
		re.atStop(stop)
	}
	return err
}

func (re *reaction) runNow(key core.Key, value any) {
	if re.scope.Active() || re.flushing {
		if re.members == nil { // else the handler has tests of its own
			re.actor.Act()
		}
		re.db.Hold()
		re.handler(key, value)
		re.db.Release()
	}
}

func (re *reaction) collect(key core.Key, value any) {
	if !re.coalesces || !re.has(key) {
		re.touch(sharedEntry)
		re.push(key, collected{re.pool.keep(value), re.db.Origin()})
		re.expectTurn()
		if journal := re.journal(); journal != nil {
			serial := re.pushed
			journal.OnRewind(func() { re.cancel(serial) })
		}
	}
}

func (re *reaction) leave(key core.Key) {
	if re.has(key) {
		re.touch(sharedEntry)
		for it := re.byKey[key].oldest; it != nil; it = it.later {
			re.pool.release(it.value.value)
		}
		re.forget(key)
	}
}

func (re *reaction) handleWaiting() {
	if !re.waiting() {
		return
	}
	if re.db.Protect(re.handleAll); re.stopped { // the handler removed its own system
		re.finish()
	}
}

func (re *reaction) handleAll() {
	re.handling = true
	defer func() { re.handling = false }()
	re.touch(sharedEntry)
	re.drain(func(key core.Key, c collected) {
		if re.concerns(key) { // a value can come while its member leaves, too late for onLeave
			re.handle(c.origin, func() { re.handler(key, c.value) })
		}
		re.pool.release(c.value)
	})
}

func (re *reaction) finish() {
	if !re.lossless {
		re.clear()
	}
	for re.waiting() && !re.handling {
		re.db.Protect(re.handleAll) // a panic costs only its own value
	}
}
