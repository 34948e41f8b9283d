package database

// Register tells components apart by their Go type. Define tells them apart by name, so a
// program can make them from data:
//
//	for _, name := range []string{"color", "radius"} {
//		stats[name], err = database.Define[int](db, name)
//	}
//
// A defined component is an ordinary one, except that registry.byType does not list it.

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

const maxDefinedName = 128 // bytes

// Define returns the world's component that has a name and holds values of type T. A world
// may have any number of them for one T, beside the one that [Register] returns.
//
// The first call registers it, and later ones return the same handle. A name begins with a
// letter, goes on with letters, digits, '_', '-' and '.', and has at most 128 bytes. Define
// fails if the name is not like that, if it belongs to a component of another type or to one
// from Register, or if the options contradict the first call's.
//
//go:noinline
func Define[T any](db *DB, name string, options ...ComponentOption) (*Component[T], error) {
	defined, err := db.define((*Component[T])(nil), (*T)(nil), name, options)
	c, _ := defined.(*Component[T])
	return c, err
}

// define takes a nil handle of the component's type, and a nil pointer to the type of its values.
func (db *DB) define(handle AnyComponent, pointer any, name string, options []ComponentOption) (AnyComponent, error) {
	t := reflect.TypeOf(pointer).Elem()
	if err := db.registry.checkDefinition(name, t, configure(options)); err != nil {
		return nil, fmt.Errorf("database: cannot define %.128q as %v: %w", name, t, err)
	}
	if known := db.registry.byName[name]; known != nil {
		return known, nil
	}
	return handle.registerIn(db, append(slices.Clip(options), definedAs(name))...), nil
}

func definedAs(name string) ComponentOption {
	return func(c *componentConfig) { c.name, c.defined = name, true }
}

func (r *registry) checkDefinition(name string, t reflect.Type, config componentConfig) error {
	known := r.byName[name]
	switch {
	case !isDefinable(name):
		return fmt.Errorf("a name begins with a letter, goes on with letters, digits, '_', '-' and '.', and has at most %d bytes", maxDefinedName)
	case config.name != "" && config.name != name:
		return fmt.Errorf("the option Name(%q) gives it a second name: remove that", config.name)
	case known == nil && len(r.components) == math.MaxUint16:
		return fmt.Errorf("a world holds at most %d components", math.MaxUint16)
	case known == nil:
		return nil
	case !known.untyped().defined:
		return fmt.Errorf("the component from Register[%v] has that name: rename one", known.Type())
	case known.Type() != t:
		return fmt.Errorf("it is already defined as %v", known.Type())
	case config.sparse && !known.IsSparse():
		return fmt.Errorf("it is already defined without Sparse: give that option where %s is first defined", name)
	}
	return nil
}

func isDefinable(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("_-.", r)) {
			return false
		}
	}
	return name != "" && len(name) <= maxDefinedName
}

// counterpart returns the world's component for one of another world, or nil. The foreign one
// must have passed checkAdoption.
func (r *registry) counterpart(foreign *component) AnyComponent {
	if foreign.defined {
		return r.byName[foreign.name]
	}
	return r.byType[foreign.goType]
}

// checkAdoption returns an error if the two worlds disagree about a defined component.
func (r *registry) checkAdoption(foreign *component) error {
	if foreign.defined {
		if err := r.checkDefinition(foreign.name, foreign.goType, componentConfig{}); err != nil {
			return fmt.Errorf("the parcel defines %s as %v, but in this world %w", foreign.name, foreign.goType, err)
		}
	} else if known := r.byName[foreign.name]; known != nil && known.untyped().defined && known.Type() == foreign.goType {
		return fmt.Errorf("%s comes from Register in the parcel, and from Define in this world: use the same call in both", foreign.name)
	}
	return nil
}
