package app

// This file lets a room be opened again as what it was. Options are functions and cannot be stored, so a room
// has a Recipe, which is only text, and a Sort turns that into options:
//
//	Dungeon.With(Level{Depth: 3})      gives a room the Recipe{"dungeon", `{"Depth":3}`}, which a plugin stores
//	rooms.Open(ctx, name, recipe)      in any process whose Rooms list Dungeon, opens the same sort of room

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.uber.org/fx"
)

// settingsLimit keeps a recipe small enough to be stored with each renewal of a lease.
const settingsLimit = 4096

// A Sort is one of the sorts of room that a program has, such as a town or a dungeon. S is the settings that tell its
// rooms apart, or struct{} if there are none. List it among the common options of [NewRooms] or [Host].
type Sort[S any] struct {
	misplaced
	name    string
	options func(S) []fx.Option
}

// anySort is a [Sort] with any settings.
type anySort interface {
	sortName() string
	optionsFor(settings string) ([]fx.Option, error)
}

// NewSort returns a sort whose rooms get the common options, and then those that options returns for their settings.
// Their constructors can also ask for the S. The name is stored with the rooms, so it must stay the same from release to release.
func NewSort[S any](name string, options func(settings S) []fx.Option) *Sort[S] {
	return &Sort[S]{forRooms(fmt.Sprintf("sort %q", name), "app.NewRooms or app.Host"), name, options}
}

func forRooms(what, where string) misplaced {
	return misplaced{fx.Error(fmt.Errorf("app: %s was given to a room or to fx: list it directly in %s", what, where))}
}

// With returns the option that has [Rooms.Open] open a room of this sort. The settings are kept as JSON, of at most
// 4,096 bytes, and must come back from that unchanged. Otherwise Open fails.
func (s *Sort[S]) With(settings S) fx.Option {
	data, err := json.Marshal(settings)
	var back S
	if err == nil {
		err = json.Unmarshal(data, &back)
	}
	if err == nil && !reflect.DeepEqual(settings, back) {
		err = fmt.Errorf("a %T does not come back from JSON as it was: export its fields, and give each a concrete type", settings)
	}
	if err != nil {
		return fx.Error(fmt.Errorf("app: the settings of sort %q cannot be stored: %w", s.name, err))
	}
	return Recipe{s.name, string(data)}.Option()
}

func (s *Sort[S]) sortName() string { return s.name }

func (s *Sort[S]) optionsFor(text string) ([]fx.Option, error) {
	var settings S
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields() // an earlier release would open another room than was asked for
	if err := decoder.Decode(&settings); err != nil {
		return nil, err
	}
	options := []fx.Option{fx.Provide(func() S { return settings })}
	if s.options != nil {
		options = append(options, s.options(settings)...)
	}
	return options, nil
}

// A Recipe is a room's sort and settings, in a form that a plugin can store. The zero Recipe is that of a room with no sort.
type Recipe struct {
	Sort     string
	Settings string // JSON
}

type recipeOption struct {
	misplaced
	Recipe
}

// Option returns the option that has [Rooms.Open] open a room by this recipe, as [Sort.With] does.
func (r Recipe) Option() fx.Option { return recipeOption{forRooms("a room's sort", "Rooms.Open"), r} }

// Recipe returns the sort and settings that the room was opened with. Any goroutine may call it.
func (r *Room) Recipe() Recipe { return r.recipe }

// splitSorts takes the sorts out of a list of options.
func splitSorts(options []fx.Option) (sorts []anySort, rest []fx.Option) {
	for _, option := range options {
		if sort, ok := option.(anySort); !ok {
			rest = append(rest, option)
		} else if !slices.Contains(sorts, sort) {
			sorts = append(sorts, sort)
		}
	}
	return sorts, rest
}

// withRecipe returns the common options, those of a room's sort, and the rest of its own.
func (rs *Rooms) withRecipe(own []fx.Option) ([]fx.Option, error) {
	var ofSort, rest []fx.Option
	for _, option := range own {
		chosen, ok := option.(recipeOption)
		switch {
		case !ok:
			rest = append(rest, option)
		case chosen.Recipe == Recipe{}:
		case ofSort != nil:
			return nil, fmt.Errorf("app: a room has one sort, and %q is its second", chosen.Sort)
		default:
			var err error
			if ofSort, err = rs.optionsOf(chosen.Recipe); err != nil {
				return nil, fmt.Errorf("app: sort %.200q: %w", chosen.Sort, err)
			}
		}
	}
	return slices.Concat(rs.common, ofSort, rest), nil
}

func (rs *Rooms) optionsOf(r Recipe) ([]fx.Option, error) {
	named := slices.DeleteFunc(slices.Clone(rs.sorts), func(s anySort) bool { return s.sortName() != r.Sort })
	switch err := checkName("sort", r.Sort); {
	case err != nil:
		return nil, err
	case len(named) != 1:
		return nil, fmt.Errorf("app.NewRooms or app.Host must list one sort of that name, and lists %d", len(named))
	case len(r.Settings) > settingsLimit:
		return nil, fmt.Errorf("the settings have %d bytes, and the limit is %d", len(r.Settings), settingsLimit)
	}
	options, err := named[0].optionsFor(r.Settings)
	if err != nil {
		return nil, fmt.Errorf("the settings cannot be read: %w", err)
	}
	return append(options, simple("Sort", func(c *config) { c.recipe = r })), nil
}
