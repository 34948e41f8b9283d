package combined

// A callback that panics under a guard must spoil nothing. So the model takes no
// notice of panics, with one exception: a call that the panic leaves, as one in Clone
// may, must have changed nothing. That needs no code, because an operation makes its
// call before it changes the model.

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// errInjected is the value of every panic that a trial causes on purpose.
var errInjected = errors.New("an injected panic")

// panicSites has the pure ones twice, because fewer changes pass them.
var panicSites = slices.Concat(subscriberSites, pureSites, pureSites)

// needs names the late object that must exist for a site to be passed.
var needs = map[site]string{
	inCreate: "views", inMap: "aggregates", inFold: "aggregates", inFilter: "a filter", inComparison: "a ranking",
}

// panicInChange makes calls until one of them has met a panic, or it gives up.
func (tr *trial) panicInChange() {
	at := oneOf(tr.dice, panicSites...)
	if name, ok := needs[at]; ok && !tr.hasLate(name) {
		tr.addLate(lateKinds[slices.IndexFunc(lateKinds, func(k lateKind) bool { return k.name == name })], core.Key{})
	}
	if at == inClone {
		tr.barred = compound
		defer func() { tr.barred = 0 }()
	}
	tr.armPanic(at)
	tr.untilFired(tr.guard)
	if tr.probe.disarm() {
		tr.tally.meet("panic in " + string(at))
		tr.settleAndVerify()
		tr.noteSeal()
	}
}

func (tr *trial) armPanic(at site) {
	tr.trail = append(tr.trail, call{name: "arm a panic in " + string(at)})
	tr.probe.arm(at, tr.dice.IntN(3), func(core.Key) { panic(errInjected) })
}

// untilFired makes single, bulk and queued changes, and settles, each through run.
func (tr *trial) untilFired(run func(func())) {
	for tries := 0; tries < 16 && !tr.probe.fired; tries++ {
		how, do := "a single change", func() { tr.operateWithout(bulk) }
		switch tr.dice.IntN(6) {
		case 0:
			how, do = "settling", tr.settle
		case 1:
			how, do = "the queue", func() { tr.queue(1 + tr.dice.IntN(4)) }
		case 2, 3:
			how, do = "a bulk change", func() { tr.operateWith(bulk) }
		}
		if run(do); tr.probe.fired {
			tr.tally.meet("probe in " + how)
		}
	}
}

// guard calls fn under a guard, which must report the injected panic if it happened
// meanwhile, and no other.
func (tr *trial) guard(fn func()) {
	var mistake error // a guard reports only the first panic, and would hide this one
	firedBefore, heldBefore := tr.probe.fired, tr.Held()
	err := tr.Guard(func() {
		defer func() {
			if value := recover(); value != nil {
				if !isInjected(value) {
					mistake = fmt.Errorf("%v\n%s", value, debug.Stack())
				}
				panic(value)
			}
		}()
		fn()
	})
	must(mistake)
	if !isInjected(err) {
		must(err)
	}
	expect("the guard's reporting a panic", core.Key{}, err != nil, tr.probe.fired && !firedBefore)
	expect("being held after a guard", core.Key{}, tr.Held(), heldBefore)
}

// isInjected looks through the errors that guards and plugins wrap a panic in.
func isInjected(value any) bool {
	err, _ := value.(error)
	if failure, ok := errors.AsType[*core.PanicError](err); ok {
		return isInjected(failure.Value)
	}
	return errors.Is(err, errInjected)
}
