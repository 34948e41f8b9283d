package snapshots

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"
)

// An Option says how a world is saved and loaded. One that has no bearing on a
// call, such as [Every] on [Marshal], is ignored, so one list can serve them all.
type Option func(*config)

type config struct {
	name        string
	log         *slog.Logger
	every       time.Duration
	timeout     time.Duration
	limit       int64 // of a file's bytes
	transient   []reflect.Type
	dropped     []string
	dormant     []string
	allDormant  bool // the data of every absent plugin is kept
	partial     bool // see DropUnknownFields
	withUnsaved bool
	migrations  []*migration
	scoped      []scopedConfig // see For
	err         error          // of every bad value
}

// refusal is what an option with a bad value becomes.
func refusal(format string, arguments ...any) Option {
	err := fmt.Errorf(format, arguments...)
	return func(c *config) { c.err = errors.Join(c.err, err) }
}

func configure(options []Option) config {
	c := config{name: "main", log: slog.Default(), every: time.Minute, timeout: time.Minute, limit: maxFileSize}
	for _, option := range options {
		option(&c)
	}
	return c
}

// Name says which of a store's worlds this is. The default is the room's name or,
// with no room, "main".
func Name(world string) Option { return func(c *config) { c.name = world } }

// Logger sets where warnings go. The default is the room's logger or, with no
// room, [slog.Default].
func Logger(log *slog.Logger) Option {
	if log == nil {
		return refusal("Logger(nil): for silence, use slog.New(slog.DiscardHandler)")
	}
	return func(c *config) { c.log = log }
}

// Every sets how often a room is saved, in simulation time. The default is a
// minute. With zero, it is saved only at shutdown and when asked.
func Every(period time.Duration) Option {
	if period < 0 {
		return refusal("Every(%v): a period is not negative", period)
	}
	return func(c *config) { c.every = period }
}

// Timeout sets how long the store may take over one save, or over a load. The
// default is a minute.
func Timeout(limit time.Duration) Option {
	if limit <= 0 {
		return refusal("Timeout(%v): the limit must be positive", limit)
	}
	return func(c *config) { c.timeout = limit }
}

// Transient leaves the component or relation T out of saves: entities come back
// without it. A type can say so of itself, for every program that uses it, with a method
//
//	func (T) Transient() {}
func Transient[T any]() Option {
	t := reflect.TypeFor[T]()
	return func(c *config) { c.transient = append(c.transient, t) }
}

func (c *config) isTransient(t reflect.Type) bool {
	return slices.Contains(c.transient, t) || reflect.PointerTo(t).Implements(reflect.TypeFor[interface{ Transient() }]())
}

// WithUnsaved has a snapshot keep the entities that are [database.Unsaved], for a copy that must go on exactly as the
// original does.
func WithUnsaved() Option { return func(c *config) { c.withUnsaved = true } }

// Drop lets a load, or a scene, discard the named components and plugins' states if the
// program no longer has them, and the states also if their owners refuse them.
// Otherwise either is an error.
//
// For a load, a name may also be a plugin's. That discards everything that the save says the
// plugin owned and that the program no longer has. Entities stay, without those components.
func Drop(names ...string) Option {
	names = slices.Clone(names)
	return func(c *config) { c.dropped = append(c.dropped, names...) }
}

func (c *config) drops(name string) bool { return slices.Contains(c.dropped, name) }

// Dormant lets a load keep data that the program has no place for, and write it into every later
// save, until a program that has a place for it loads one. The names are those of plugins, or of
// single components and states. With no names, it keeps the data of every plugin that is absent,
// unless [Drop] names that plugin.
//
// Dormant data is in no group, query or export. An entity that is destroyed loses it, and gets it
// back if a rewind brings the entity back. A key in it stays that of the same entity, or is dead.
func Dormant(names ...string) Option {
	names = slices.Clone(names)
	return func(c *config) {
		c.dormant, c.allDormant = append(c.dormant, names...), c.allDormant || len(names) == 0
	}
}

func (c *config) keeps(name string) bool { return slices.Contains(c.dormant, name) }
