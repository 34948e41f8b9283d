package app

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type config struct {
	name       string
	recipe     Recipe
	log        *slog.Logger
	onError    func(error)
	onDemand   bool
	manual     bool
	replaying  bool
	patience   time.Duration // after which a wait is logged
	delta      time.Duration
	catchUp    int
	inboxSize  int
	world      []database.Option
	kinds      []core.Kind
	phases     []Phase // those of a tick, in order
	handPhases []Phase
}

func newConfig(options []Option) (config, error) {
	c := config{
		name: "main", log: slog.Default(), delta: tickAt(60), catchUp: 5, inboxSize: 4096, patience: 10 * time.Second,
		phases: []Phase{Input, Update, PostUpdate, Output}, handPhases: []Phase{Draw},
	}
	var errs []error
	for _, option := range options {
		if option.configure != nil { // the zero Option sets nothing
			errs = append(errs, option.configure(&c))
		}
	}
	return c, errors.Join(errs...)
}

// An Option is a setting of a room, for [New], [NewPlugin] or [NewRoom]. Of two
// that disagree, the program's wins over a plugin's, and otherwise the later.
type Option struct {
	misplaced
	configure func(*config) error
	adds      bool // to a list, rather than replacing a value
}

func (o Option) adding() Option {
	o.adds = true
	return o
}

// misplaced makes the declarations of this package fx options, so that they can
// be listed together with any others. New takes them apart; if one reaches fx
// itself, it is an error.
type misplaced struct{ fx.Option }

func declaration(what string) misplaced {
	return misplaced{fx.Error(fmt.Errorf(
		"app: %s was given to fx: list it directly in app.New or app.NewPlugin, not in fx.New, fx.Options or fx.Module", what))}
}

func setting(name string, configure func(*config) error) Option {
	return Option{misplaced: declaration("app." + name), configure: func(c *config) error {
		if err := configure(c); err != nil {
			return fmt.Errorf("app: %s: %w", name, err)
		}
		return nil
	}}
}

func simple(name string, configure func(*config)) Option {
	return setting(name, func(c *config) error {
		configure(c)
		return nil
	})
}

func within(value, least, most int) error {
	if value < least || value > most {
		return fmt.Errorf("%d is not from %d to %d", value, least, most)
	}
	return nil
}

// Name names the room in logs and errors. It is 1 to 200 bytes of printable text,
// with no backquote. The default is "main".
func Name(name string) Option {
	return Option{misplaced: declaration("app.Name"), configure: func(c *config) error {
		c.name = name
		return checkName("room", name)
	}}
}

// Logger sets where the room and its world log, and fx too unless the app has an
// [fx.WithLogger]. The default is [slog.Default]. For the container's, see [Configure].
func Logger(log *slog.Logger) Option {
	return setting("Logger", func(c *config) error {
		if log == nil {
			return errors.New("it is nil: for silence, use slog.New(slog.DiscardHandler)")
		}
		c.log = log
		return nil
	})
}

// OnError sets the handler for errors that are reported but do not stop the
// room, such as one from an observable. It runs on the loop. The default logs
// them.
func OnError(handle func(error)) Option {
	return simple("OnError", func(c *config) { c.onError = handle })
}

// TickRate sets the ticks per second, up to a million. The default is 60. A tick's
// length is rounded up to a nanosecond, so that what waits a second takes that many ticks.
func TickRate(perSecond int) Option {
	return setting("TickRate", func(c *config) error {
		c.delta = tickAt(max(perSecond, 1))
		return within(perSecond, 1, 1e6)
	})
}

func tickAt(perSecond int) time.Duration { return (time.Second-1)/time.Duration(perSecond) + 1 }

// CatchUp sets how many ticks the loop may be late by and still run them all.
// Any more are skipped, so the simulation slows rather than spirals; see
// [Room.Overruns]. The default is 5.
func CatchUp(ticks int) Option {
	return setting("CatchUp", func(c *config) error {
		c.catchUp = ticks
		return within(ticks, 0, 1e6)
	})
}

// OnDemand makes the loop sleep, using no CPU, until something arrives or
// [Room.WakeAt] is due. A tick's Delta is then the real time since the last. A room
// that is stopped in its sleep ticks once more, so that its clock covers that.
func OnDemand() Option { return simple("OnDemand", func(c *config) { c.onDemand = true }) }

// Manual gives the room no loop. Its owner, a test or an engine, calls
// [Room.Step]. With [OnDemand] too, it leaves sleeping to the owner; see [Room.Woken].
func Manual() Option { return simple("Manual", func(c *config) { c.manual = true }) }

// InboxSize sets how many posts and calls may wait. The default is 4,096.
func InboxSize(n int) Option {
	return setting("InboxSize", func(c *config) error {
		c.inboxSize = n
		return within(n, 1, 1<<24)
	})
}

// CascadeLimit sets the world's [database.CascadeLimit]. Passing it stops the
// room.
func CascadeLimit(generations int) Option {
	return setting("CascadeLimit", func(c *config) error {
		c.world = append(c.world, database.CascadeLimit(max(generations, 1)))
		return within(generations, 1, 1<<30)
	})
}

// CascadeSize sets the world's [database.CascadeSize]. Passing it stops the room.
func CascadeSize(n int) Option {
	return setting("CascadeSize", func(c *config) error {
		c.world = append(c.world, database.CascadeSize(max(n, 1)))
		return within(n, 1, math.MaxInt)
	})
}

// GrowAhead gives the world the option [database.GrowAhead], so that no tick is long while large
// storage grows.
func GrowAhead() Option {
	return simple("GrowAhead", func(c *config) { c.world = append(c.world, database.GrowAhead()) })
}

// Debug sets the world's [database.Debug], which turns some mistakes into panics
// that name them. The room adds one: [Room.Close], [Room.Do], [Call] or
// [Room.Advance] on its own loop, which would otherwise hang. It is on by default
// under the race detector and in package apptest.
func Debug(on bool) Option {
	return simple("Debug", func(c *config) { c.world = append(c.world, database.Debug(on)) })
}

// Kinds declares kinds of key, so that a clash is found at start-up.
func Kinds(kinds ...core.Kind) Option {
	kinds = slices.Clone(kinds)
	return simple("Kinds", func(c *config) { c.kinds = append(c.kinds, kinds...) }).adding()
}
