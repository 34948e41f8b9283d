package reactive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An Option adjusts a system. One that means nothing to the system that it is
// given to is an error when that starts.
type Option func(*config)

type config struct {
	conditions            []func(core.Key) bool
	inputs                []database.AnyComponent
	collects              bool
	keeps                 []AnyKept
	allOrigins            bool
	unsaved               bool
	backfills             bool
	travels               bool
	pauses                bool
	handles               []*Timers
	beforePass, afterPass []func()
}

// When limits a system to the members for which holds is true. A reaction asks
// just before it would run. A setup waits until the first time that it is true,
// and asks again whenever one of inputs, the components that holds reads, is
// written, added or removed.
func When(holds func(core.Key) bool, inputs ...database.AnyComponent) Option {
	inputs = slices.Clone(inputs)
	return func(c *config) {
		c.conditions, c.inputs = append(c.conditions, holds), append(c.inputs, inputs...)
	}
}

// Collect makes a system save up what happens, and handle it in order when its
// turn in a phase comes. The world settles after each call of the handler.
//
// Values are collected as clones; see [core.Cloner]. A teardown that runs this
// late finds its entity's components gone, and reads the ones given here
// instead; see [Keep].
func Collect(keep ...AnyKept) Option {
	keep = slices.Clone(keep)
	return func(c *config) { c.collects, c.keeps = true, append(c.keeps, keep...) }
}

// AllOrigins makes a system run for what a restore, a rewind, an arrival or a
// departure causes, as well as for [database.Live] events. It suits a system whose
// effects lie outside the world, and so are not saved with it.
func AllOrigins() Option { return func(c *config) { c.allOrigins = true } }

// Unsaved keeps a system's timers, waiting values and record of who is set up out
// of saves and rewinds. It is for one whose values cannot be saved, such as funcs,
// or that is added only after the world has been loaded.
func Unsaved() Option { return func(c *config) { c.unsaved = true } }

// Backfill makes a [Setup] or a [Lifecycle] also run for each restored member that it has never
// run for: because the system is new, because its plugin was absent when the member joined, or
// because its members have changed. Those setups run once, as live ones, in the system's first turn
// after the load, or later if [When] does not hold yet.
func Backfill() Option { return func(c *config) { c.backfills = true } }

// BeforePass has fn run ahead of each pass of a [ToGroup] system.
func BeforePass(fn func()) Option { return func(c *config) { c.beforePass = append(c.beforePass, fn) } }

// AfterPass has fn run at the end of each pass of a [ToGroup] system.
func AfterPass(fn func()) Option { return func(c *config) { c.afterPass = append(c.afterPass, fn) } }

func configure(options []Option) config {
	var c config
	for _, option := range options {
		option(&c)
	}
	return c
}

func (c *config) holds(key core.Key) bool {
	for _, holds := range c.conditions {
		if !holds(key) {
			return false
		}
	}
	return true
}

// A kind is what a constructor's systems have, and so which options they take.
type kind struct {
	name                             string
	members, setup, teardown, passes bool
}

func (c *config) check(k kind, db *database.DB) error {
	switch {
	case len(c.conditions) != 0 && !k.members:
		return fmt.Errorf("reactive: %s has no members for When to test: use Trigger.Filter", k.name)
	case len(c.keeps) != 0 && !k.teardown:
		return fmt.Errorf("reactive: %s has no teardown to keep values for: give Collect no arguments", k.name)
	case c.backfills && !k.setup:
		return fmt.Errorf("reactive: %s has no setup to Backfill: that is for Setup and Lifecycle", k.name)
	case c.backfills && (c.unsaved || c.allOrigins):
		return errors.New("reactive: with Unsaved or AllOrigins no save says who has been set up, which Backfill needs: leave out one of them")
	case len(c.beforePass)+len(c.afterPass) != 0 && !k.passes:
		return fmt.Errorf("reactive: %s makes no passes: BeforePass and AfterPass are for ToGroup", k.name)
	}
	return checkWorld(db, c.inputs...)
}

// A resident is a component or a set of members.
type resident interface {
	DB() *database.DB
	Name() string
}

func checkWorld[R resident](db *database.DB, residents ...R) error {
	for _, r := range residents {
		if err := checkResident(db, r); err != nil {
			return err
		}
	}
	return nil
}

func checkResident(db *database.DB, r resident) error {
	if r.DB() != db {
		return fmt.Errorf("reactive: %s belongs to another world: make it with this room's DB", r.Name())
	}
	return nil
}
