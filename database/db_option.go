package database

import (
	"fmt"
	"log/slog"
)

const (
	defaultCascadeLimit = 128
	defaultCascadeSize  = 40_000_000
)

// An Option configures [New].
type Option func(*config)

type config struct {
	onRegister   []func(Registration)
	log          *slog.Logger
	onError      func(error)
	cascadeLimit int
	cascadeSize  int
	debug        bool
	growAhead    bool
}

func newConfig(options []Option) config {
	c := config{log: slog.Default(), cascadeLimit: defaultCascadeLimit, cascadeSize: defaultCascadeSize, debug: raceEnabled}
	for _, option := range options {
		option(&c)
	}
	return c
}

// Logger sets where the world logs. The default is [slog.Default].
func Logger(log *slog.Logger) Option {
	if log == nil {
		panic("database: Logger(nil): for silence, use slog.New(slog.DiscardHandler)")
	}
	return func(c *config) { c.log = log }
}

// OnError sets the handler for errors that have no caller to return to, such as
// [ErrCascade]. The default logs them.
func OnError(handle func(error)) Option { return func(c *config) { c.onError = handle } }

// CascadeLimit sets how many generations of reactions to reactions one change
// or settling may cause; see [ErrCascade]. The default is 128.
func CascadeLimit(generations int) Option {
	if generations < 1 {
		panic(fmt.Sprintf("database: CascadeLimit(%d): the limit must be at least 1", generations))
	}
	return func(c *config) { c.cascadeLimit = generations }
}

// CascadeSize limits how far a cascade may grow, so that one which branches ends in
// [ErrCascade] before memory runs out. The default is 40,000,000.
//
// The limit tightens as a cascade keeps growing. The nth time that a generation is larger
// than all before it, it may hold changes/n changes, plus one for each entity that the world
// had when the cascade began. Destructions, the first generation, and generations of up to
// 1,024 changes are never refused. By default, then, a million entities can each spawn ten
// more, and a spawn that doubles for ever is stopped at about seven million.
func CascadeSize(changes int) Option {
	if changes < 1 {
		panic(fmt.Sprintf("database: CascadeSize(%d): the limit must be at least 1", changes))
	}
	return func(c *config) { c.cascadeSize = changes }
}

// GrowAhead has large storage that was not reserved grow without a long pause. Normally an archetype
// doubles when it is full, which can take a second at ten million entities. With this option, a
// goroutine prepares the new memory once the archetype is three quarters full, and the columns are
// then copied one at a time, some thousand spawns apart.
//
// The cost is that storage doubles sooner, and that spawns are slower while it does. A single bulk
// change that needs more room still waits for all of it. If you know the size, [DB.Reserve] is better.
func GrowAhead() Option { return func(c *config) { c.growAhead = true } }

// Debug turns on checks that panic with the name of a mistake: a call from a second
// goroutine while the world is in use, or a write to values that a loop declared read-only.
// The world then takes no fast paths, so it is several times slower, and gives the same results.
//
// The default is on in a program that is built with -race, and otherwise off.
func Debug(on bool) Option { return func(c *config) { c.debug = on } }
