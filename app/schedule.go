package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// schedule is a room's systems. Its slices are replaced rather than edited, so
// that systems can come and go while a phase runs.
type schedule struct {
	declared    []*system
	ordered     []*system
	byPhase     map[Phase][]*system
	inTick      [][]*system // byPhase for each of Room.Phases, which spares a tick the lookups
	started     []*Scope
	pastStartup bool // the Startup phase has begun, and will not come again
}

// Add adds a system. Once the room has started, it starts the system too, which
// first runs when its phase next begins. If it fails, nothing has changed.
func (r *Room) Add(name string, logic Logic, options ...SystemOption) error {
	if err := checkName("system", name); err != nil {
		return err
	}
	if r.state == stopping || r.state == stopped {
		return fmt.Errorf("%w: cannot add system %q", ErrStopped, name)
	}
	if _, err := r.system(name); err == nil {
		return fmt.Errorf("app: two systems are named %q: rename one", name)
	}
	p, err := place(name, options)
	if err != nil {
		return err
	}
	if p.phase == Startup && r.pastStartup {
		return fmt.Errorf("app: system %q would never run, as the startup phase is past: do its work in Logic.Start", name)
	}
	sys := &system{placement: p, name: name, agent: r.newAgent(name)}
	sys.scope = r.newScope(sys, logic)
	r.ownership.addSystem(sys.actor)
	declared := append(slices.Clip(r.declared), sys)
	if r.state == created {
		r.declared = declared
		return nil
	}
	if err := errors.Join(r.checkConstraints(sys), r.arrange(declared)); err != nil {
		return errors.Join(err, r.drop(sys))
	}
	return r.launch(sys)
}

// launch starts a system of a running room, or else drops it.
func (r *Room) launch(sys *system) error {
	scope := sys.scope
	err := scope.start()
	if err != nil && sys.scope == scope { // else its Start put other logic there
		return errors.Join(err, r.drop(sys))
	}
	r.Wake()
	return err
}

// Remove stops a system and takes it out of the schedule, at once.
func (r *Room) Remove(name string) error {
	sys, err := r.system(name)
	if err != nil {
		return err
	}
	err = r.drop(sys) // first, so that its Stop cannot put other logic in its place
	r.retire(sys.scope)
	return err
}

// Replace stops a system's logic and starts other logic in the same place. If
// that fails to start, the system is removed.
func (r *Room) Replace(name string, logic Logic) error {
	sys, err := r.system(name)
	if err != nil {
		return err
	}
	if r.state == stopping || r.state == stopped {
		return fmt.Errorf("%w: cannot replace system %q", ErrStopped, name)
	}
	old := sys.scope
	if r.retire(old); sys.scope != old || !slices.Contains(r.declared, sys) {
		return fmt.Errorf("app: cannot replace system %q: it was removed or replaced while it stopped", name)
	}
	if sys.scope = r.newScope(sys, logic); r.state == created {
		return nil
	}
	return r.launch(sys)
}

// SetEnabled says whether a system is active. A disabled one keeps its place
// and its state.
func (r *Room) SetEnabled(name string, enabled bool) error {
	sys, err := r.system(name)
	if err == nil && sys.disabled == enabled {
		sys.disabled = !enabled
		r.Wake()
	}
	return err
}

// A SystemInfo describes a system's place in the schedule.
type SystemInfo struct {
	Name    string
	Phase   Phase
	Enabled bool
}

// DescribeSystems returns the systems of a room that has started, in their order.
func (r *Room) DescribeSystems() []SystemInfo {
	infos := make([]SystemInfo, len(r.ordered))
	for i, sys := range r.ordered {
		infos[i] = SystemInfo{sys.name, sys.phase, !sys.disabled}
	}
	return infos
}

func (r *Room) system(name string) (*system, error) {
	for _, sys := range r.declared {
		if sys.name == name {
			return sys, nil
		}
	}
	return nil, fmt.Errorf("app: there is no system %q", name)
}

func (r *Room) retire(scope *Scope) {
	r.started = slices.DeleteFunc(slices.Clone(r.started), func(s *Scope) bool { return s == scope })
	scope.stop()
}

func (r *Room) drop(sys *system) error {
	r.ownership.removeSystem(sys.actor)
	declared := slices.DeleteFunc(slices.Clone(r.declared), func(other *system) bool { return other == sys })
	if r.state == created {
		r.declared = declared
		return nil
	}
	return r.arrange(declared)
}

// validate checks and orders the systems that were added before the start.
func (r *Room) validate() error {
	var errs []error
	for _, sys := range r.declared {
		errs = append(errs, r.checkConstraints(sys))
	}
	return errors.Join(append(errs, r.arrange(r.declared))...)
}

func (r *Room) checkConstraints(sys *system) error {
	for _, other := range sys.required {
		if _, err := r.system(other); err != nil {
			return fmt.Errorf("app: system %q is ordered against %q, but there is no such system: check the name, or add its plugin (if that is optional, use BeforeOptional or AfterOptional)", sys.name, other)
		}
	}
	return nil
}

// arrange makes declared the room's systems, unless they cannot be ordered.
func (r *Room) arrange(declared []*system) error {
	ordered, err := order(declared, r.allPhases())
	if err != nil {
		return err
	}
	r.declared, r.ordered, r.byPhase = declared, ordered, map[Phase][]*system{}
	for rank, sys := range ordered {
		sys.actor.SetRank(rank)
		r.byPhase[sys.phase] = append(r.byPhase[sys.phase], sys)
	}
	r.inTick = nil
	for _, phase := range r.Phases() {
		r.inTick = append(r.inTick, r.byPhase[phase])
	}
	return nil
}

func checkName(what, name string) error {
	const longest = 200
	if name == "" || len(name) > longest || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r == '`' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("app: %.40q cannot name a %s: use 1 to %d bytes of printable text, with no backquote", name, what, longest)
	}
	return nil
}
