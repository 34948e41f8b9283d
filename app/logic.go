package app

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// Logic is what a system does. Every field is optional, and runs on the loop.
type Logic struct {
	// Start runs when the room starts, or when the system is added to one that
	// has. It is the place to [Subscribe].
	Start func(*Scope) error
	// Run runs each time the system's phase does.
	Run func(core.Step)
	// Stop runs when the system is removed or the room stops, if Start did not
	// fail. A room stops its systems in the reverse of the order they started in.
	Stop func()

	conditions []func(core.Step) bool
}

// Task returns the logic of a system that only runs.
func Task(run func(core.Step)) Logic { return Logic{Run: run} }

// If returns logic that is active only while condition holds.
func (l Logic) If(condition func(core.Step) bool) Logic {
	l.conditions = append(slices.Clip(l.conditions), condition)
	return l
}

// A SystemOption gives a system its place in the schedule. Systems are ordered
// by phase, then [Before] and [After], then [First] and [Last], then [Priority],
// then declaration.
type SystemOption func(*placement)

type placement struct {
	phase         Phase
	before, after []string
	required      []string // those of before and after that must exist
	position      position
	priority      int
	every         int
	skipInReplay  bool
}

// A position is the part of its phase that a system runs in. Lower ones run earlier.
type position int

const (
	atStart position = iota - 1
	inMiddle
	atEnd
)

// In sets the system's phase. The default is [Update].
func In(phase Phase) SystemOption { return func(p *placement) { p.phase = phase } }

// Before puts the system ahead of the named ones, which must exist.
func Before(systems ...string) SystemOption {
	return func(p *placement) {
		p.before, p.required = append(p.before, systems...), append(p.required, systems...)
	}
}

// After puts the system behind the named ones, which must exist.
func After(systems ...string) SystemOption {
	return func(p *placement) { p.after, p.required = append(p.after, systems...), append(p.required, systems...) }
}

// BeforeOptional is [Before] for systems that the room may lack, such as those of an optional
// plugin. A name has no effect while there is no such system.
func BeforeOptional(systems ...string) SystemOption {
	return func(p *placement) { p.before = append(p.before, systems...) }
}

// AfterOptional is [After] for systems that the room may lack; see [BeforeOptional].
func AfterOptional(systems ...string) SystemOption {
	return func(p *placement) { p.after = append(p.after, systems...) }
}

// First puts the system at the start of its phase, ahead of every system that is
// not First, whatever that one's [Priority]. Only [Before] and [After] can put
// another system ahead of it.
//
// Several First systems run in the order of their Priority, and then of their
// declaration. Those of Shoal's plugins have a Priority above 0, so a plain First
// runs just after them. If a system is given both First and [Last], the later
// option is used.
func First() SystemOption { return func(p *placement) { p.position = atStart } }

// Last puts the system at the end of its phase, behind every system that is not
// Last, whatever that one's [Priority]. Only [Before] and [After] can put another
// system behind it.
//
// Several Last systems run in the order of their Priority, and then of their
// declaration. Those of Shoal's plugins have a Priority below 0, so a plain Last
// runs just before them.
func Last() SystemOption { return func(p *placement) { p.position = atEnd } }

// Priority orders the systems that nothing else does. Higher ones run first; the
// default is 0. To begin or end a phase, use [First] or [Last].
func Priority(priority int) SystemOption { return func(p *placement) { p.priority = priority } }

// Every runs the system only in ticks whose number n divides. The Delta that it
// gets covers all n.
func Every(n int) SystemOption { return func(p *placement) { p.every = n } }

// SkipInReplay is for a system that acts outside the room, such as one that saves or serves. In a replay it keeps
// its place in the schedule, but none of its logic runs. It must not change the world.
func SkipInReplay() SystemOption { return func(p *placement) { p.skipInReplay = true } }

func place(name string, options []SystemOption) (placement, error) {
	p := placement{phase: Update, every: 1}
	for _, option := range options {
		option(&p)
	}
	if p.every < 1 {
		return p, fmt.Errorf("app: system %q runs Every(%d) ticks: the least is 1", name, p.every)
	}
	return p, nil
}
