package inspector

// An edit is undone by the opposite edit, not by a rewind: the world may have run on, and
// only what the person changed should change back.

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const (
	mostUndos   = 50
	mostRevived = 10_000 // entities and links, of one destruction
)

// An undoStack has the latest edits of a room.
type undoStack struct {
	undos    []undo
	epoch    uint64                // of the world; under another, the keys may mean other entities
	replaced map[core.Key]core.Key // the key under which each destroyed entity has come back
}

type undo struct {
	what string
	run  func() (outcome, error)
}

func (p *probe) remember(what string, run func() (outcome, error)) {
	if p.nextUndo(); len(p.undos) == mostUndos {
		p.undos = slices.Delete(p.undos, 0, 1)
	}
	p.undos = append(p.undos, undo{what, run})
}

// nextUndo says what would be undone, if anything.
func (p *probe) nextUndo() string {
	if len(p.undos) == 0 || p.epoch != p.db.Epoch() {
		p.undoStack = undoStack{epoch: p.db.Epoch()}
		return ""
	}
	return p.undos[len(p.undos)-1].what
}

// undo drops an edit that it cannot undo, so that the earlier ones stay within reach.
func (p *probe) undo(request) (any, error) {
	if p.nextUndo() == "" {
		return nil, refuse(http.StatusConflict, "there is no edit to undo")
	}
	last := p.undos[len(p.undos)-1]
	p.undos = slices.Delete(p.undos, len(p.undos)-1, len(p.undos))
	result, err := last.run()
	if err != nil {
		return nil, refuse(http.StatusUnprocessableEntity, "undoing %s failed: %v", last.what, err)
	}
	return result, nil
}

// current returns the key that an entity has now.
func (s *undoStack) current(key core.Key) core.Key {
	for !s.replaced[key].IsZero() {
		key = s.replaced[key]
	}
	return key
}

// withCurrentKeys returns a value that has had current applied to its keys.
func (s *undoStack) withCurrentKeys(v reflect.Value) reflect.Value {
	remap, _ := core.AnyRemapper(v.Type())
	detach, err := core.AnyCloner(v.Type())
	if remap == nil || err != nil {
		return v
	}
	if v = copyOf(v); detach != nil {
		detach(v.Addr().Interface())
	}
	remap(v.Addr().Interface(), s.current)
	return v
}

// still returns an entity's current key, and checks that it has a component, or has not.
func (p *probe) still(key core.Key, c database.AnyComponent, present bool) (core.Key, error) {
	switch key = p.current(key); {
	case !p.db.Alive(key):
		return key, errors.New("the entity is gone")
	case c.Has(key) == present:
		return key, nil
	case present:
		return key, errors.New("the component is gone")
	default:
		return key, errors.New("the entity has the component again")
	}
}

func (p *probe) undoEdit(key core.Key, c database.AnyComponent, path []string, old reflect.Value) (outcome, error) {
	key, err := p.still(key, c, true)
	if err != nil {
		return outcome{}, err
	}
	value, _, err := p.patched(key, c, path, func(leaf reflect.Value) error {
		if leaf.Type() != old.Type() {
			return fmt.Errorf("the %v is now a %v", old.Type(), leaf.Type())
		}
		leaf.Set(p.withCurrentKeys(old))
		return nil
	})
	if err != nil {
		return outcome{}, err
	}
	return p.set(key, c, value, path)
}

func (p *probe) undoAdd(key core.Key, c database.AnyComponent) (outcome, error) {
	key, err := p.still(key, c, true)
	if err != nil {
		return outcome{}, err
	}
	return p.remove(key, c)
}

func (p *probe) undoerOfRemoval(key core.Key, c database.AnyComponent) func() (outcome, error) {
	old := valueOf(c, key)
	var targets []core.Key
	r := p.db.Traits(c).Relation
	if r != nil && r.Graph != nil {
		targets = slices.Collect(linked(r.Graph, key))
	}
	return func() (outcome, error) {
		key, err := p.still(key, c, false)
		for i := 0; err == nil && i < len(targets); i++ {
			err = p.checkTarget(r, key, core.Key{}, p.current(targets[i]))
		}
		if err != nil {
			return outcome{}, err
		}
		return p.set(key, c, p.withCurrentKeys(old), nil)
	}
}

// A lostLink is one that a survivor has to an entity which is about to be destroyed.
type lostLink struct {
	relation database.AnyComponent
	source   core.Key
	link     database.Link
}

// undoerOfDestruction keeps an entity, those that will die with it, and the links to them.
func (p *probe) undoerOfDestruction(key core.Key) (func() (outcome, error), error) {
	doomed, isDoomed := []core.Key{key}, map[core.Key]bool{key: true}
	var lost []lostLink
	for i := 0; i < len(doomed); i++ {
		for c, r := range p.relations() {
			for source := range linked(r.Graph.Reverse(), doomed[i]) {
				switch {
				case len(doomed)+len(lost) > mostRevived:
					return nil, fmt.Errorf("over %d entities and links go with it", mostRevived)
				case !r.DiesWithTarget:
					links := r.AppendLinks(nil, source)
					lost = append(lost, lostLink{c, source, links[slices.IndexFunc(links, func(l database.Link) bool { return l.Target == doomed[i] })]})
				case !isDoomed[source]:
					isDoomed[source], doomed = true, append(doomed, source)
				}
			}
		}
	}
	lost = slices.DeleteFunc(lost, func(l lostLink) bool { return isDoomed[l.source] }) // the parcel has those
	r := remains{key: key, lost: lost}
	for _, owner := range doomed {
		for _, c := range p.db.ComponentsOf(owner) {
			if cannotTravel(c) {
				value, _ := c.OfAny(valueOf(c, owner).Interface()) // it has the component's type
				r.uncopied = append(r.uncopied, ownedValue{owner, value})
			}
		}
	}
	var err error
	r.parcel, err = p.db.Export(doomed, database.SameWorld(), database.Skip(cannotTravel))
	return func() (outcome, error) { return p.revive(r) }, err
}

func cannotTravel(c database.AnyComponent) bool {
	_, cloneErr := core.AnyCloner(c.Type())
	_, remapErr := core.AnyRemapper(c.Type())
	return cloneErr != nil || remapErr != nil
}

// remains is what is kept of a destruction.
type remains struct {
	key      core.Key
	parcel   *database.Parcel
	uncopied []ownedValue // what a parcel cannot hold. Its owner is gone, so it needs no copy.
	lost     []lostLink
}

type ownedValue struct {
	owner core.Key
	value database.Value
}

func (p *probe) revive(r remains) (outcome, error) {
	var failure error
	err := p.change(func() {
		var arrivals []core.Key
		if arrivals, failure = p.db.Import(r.parcel); failure != nil {
			return
		}
		if p.replaced == nil {
			p.replaced = map[core.Key]core.Key{}
		}
		for _, table := range r.parcel.Tables {
			for _, old := range table.Keys {
				p.replaced[old], arrivals = arrivals[0], arrivals[1:]
			}
		}
		for _, v := range r.uncopied {
			p.db.Edit(p.current(v.owner), v.value)
		}
		for _, l := range r.lost {
			p.relink(l)
		}
	})
	key := p.current(r.key)
	if !p.db.Alive(key) {
		return outcome{Note: "The entity came back, and a reaction to that destroyed it."}, errors.Join(failure, err)
	}
	return outcome{fmt.Sprintf("The entity is back, with the new key %v.", key), key}, err
}

// relink leaves a source alone if it has found another target, and may have only one.
func (p *probe) relink(l lostLink) {
	r, source := p.db.Traits(l.relation).Relation, p.current(l.source)
	links := r.AppendLinks(nil, source)
	if l.link.Target = p.current(l.link.Target); r.Many || len(links) == 0 {
		p.db.Edit(source, r.Of(append(links, l.link)))
		p.db.Settle()
	}
}
