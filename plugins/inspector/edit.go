package inspector

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An outcome is the answer to an edit that was made.
type outcome struct {
	Note string   `json:"note,omitempty"` // what the person may not expect
	Key  core.Key `json:"key,omitzero"`   // of an entity that has come back
}

// editable is target for a component that is about to be changed.
func (p *probe) editable(r request, present bool) (core.Key, database.AnyComponent, error) {
	key, c, err := p.target(r, present)
	if err == nil && p.db.Traits(c).Derived {
		err = refuse(http.StatusUnprocessableEntity, "%s is derived from other values: edit those instead", c.Name())
	}
	return key, c, err
}

func (p *probe) editComponent(r request) (any, error) {
	var edit struct {
		Path []string `json:"path"`
		Text *string  `json:"text"`
	}
	if err := r.decode(&edit); err != nil {
		return nil, err
	}
	if edit.Text == nil {
		return nil, refuse(http.StatusBadRequest, `the body has no "text"`)
	}
	key, c, err := p.editable(r, true)
	if err != nil {
		return nil, err
	}
	value, old, err := p.patched(key, c, edit.Path, func(leaf reflect.Value) error { return parse(leaf, *edit.Text) })
	if err != nil {
		return nil, err
	}
	p.remember(fmt.Sprintf("the edit of %s on %v", strings.Join(append([]string{c.Name()}, edit.Path...), "."), key), func() (outcome, error) {
		return p.undoEdit(key, c, edit.Path, old)
	})
	return p.set(key, c, value, edit.Path)
}

// patched returns a copy of a value in which set has changed one part, and what that part was.
func (p *probe) patched(key core.Key, c database.AnyComponent, path []string, set func(reflect.Value) error) (value, old reflect.Value, err error) {
	value = valueOf(c, key)
	err = patch(value, path, func(leaf reflect.Value) error {
		old = copyOf(leaf)
		if err := set(leaf); err != nil {
			return err
		}
		if r := p.db.Traits(c).Relation; r != nil && isTarget(r, path) {
			from, _ := reflect.TypeAssert[core.Key](old)
			to, _ := reflect.TypeAssert[core.Key](leaf)
			return p.checkTarget(r, key, from, to)
		}
		return nil
	})
	if err != nil {
		err = refuse(http.StatusUnprocessableEntity, "cannot edit %s: %v", c.Name(), err)
	}
	return value, old, err
}

func (p *probe) addComponent(r request) (any, error) {
	key, c, err := p.editable(r, false)
	if err != nil {
		return nil, err
	}
	if p.db.Traits(c).Relation != nil {
		return nil, refuse(http.StatusUnprocessableEntity, "%s is a relation, and cannot be added without a target", c.Name())
	}
	p.remember(fmt.Sprintf("adding %s to %v", c.Name(), key), func() (outcome, error) { return p.undoAdd(key, c) })
	return p.set(key, c, reflect.Zero(c.Type()), nil)
}

func (p *probe) removeComponent(r request) (any, error) {
	key, c, err := p.editable(r, true)
	if err != nil {
		return nil, err
	}
	p.remember(fmt.Sprintf("removing %s from %v", c.Name(), key), p.undoerOfRemoval(key, c))
	return p.remove(key, c)
}

func (p *probe) destroy(r request) (any, error) {
	key, err := p.entityOf(r)
	if err != nil {
		return nil, err
	}
	var result outcome
	if undo, err := p.undoerOfDestruction(key); err != nil {
		result.Note = fmt.Sprintf("Destroying %v cannot be undone: %v.", key, err)
	} else {
		p.remember(fmt.Sprintf("destroying %v", key), undo)
	}
	return result, p.change(func() { p.db.Destroy(key) })
}

// set gives an entity a value, and says so if the part at path does not stay as it was set.
func (p *probe) set(key core.Key, c database.AnyComponent, v reflect.Value, path []string) (result outcome, err error) {
	value, err := c.OfAny(v.Interface())
	if err != nil {
		return result, err
	}
	wanted := textAt(copyOf(v), path)
	err = p.change(func() { p.db.Edit(key, value) })
	switch {
	case !p.db.Alive(key):
		result.Note = fmt.Sprintf("The edit was made, and a reaction to it destroyed %v.", key)
	case !c.Has(key):
		result.Note = fmt.Sprintf("The edit was made, and a reaction to it removed %s.", c.Name())
	default:
		if now := textAt(valueOf(c, key), path); now != wanted {
			result.Note = fmt.Sprintf("The edit was made, and a reaction to it changed the value to %.80q.", now)
		}
	}
	return result, err
}

// textAt takes a settable copy. It returns nothing if the path leads to no single part.
func textAt(v reflect.Value, path []string) (text string) {
	_ = patch(v, path, func(leaf reflect.Value) (err error) {
		text, err = format(leaf)
		return err
	})
	return text
}

func (p *probe) remove(key core.Key, c database.AnyComponent) (result outcome, err error) {
	if err = p.change(func() { c.Remove(key) }); c.Has(key) {
		result.Note = fmt.Sprintf("%s was removed, and a reaction to that added it again.", c.Name())
	}
	return result, err
}

// change runs an edit, and all that reacts to it. A reaction that panics at a
// value which a person typed is reported, and does not stop the room.
func (p *probe) change(edit func()) error {
	err := p.db.Guard(func() {
		p.editor.Run(func() {
			edit()
			p.db.Settle()
		})
	})
	if panicked, ok := errors.AsType[*core.PanicError](err); ok {
		p.db.Report(err)
		return refuse(http.StatusUnprocessableEntity, "the edit was made, but %s panicked: %v", panicked.In, panicked.Value)
	}
	return err
}

func panicValue(err error) any {
	if panicked, ok := errors.AsType[*core.PanicError](err); ok {
		return panicked.Value
	}
	return err
}
