package snapshots

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// Plugin returns the plugin "snapshots", which does what [Attach] does and provides
// the *[Saver]. One serves any number of rooms, each under its own name.
func Plugin(store Store, options ...Option) *app.Plugin {
	options = slices.Clone(options)
	attach := func(room *app.Room) (*Saver, error) { return Attach(room, store, options...) }
	return app.NewPlugin("snapshots", app.Service(attach))
}

// PluginFrom is [Plugin] with a store that is made from something in the fx container, once
// for each room. If the container has an []Option, those are applied after the ones given here.
//
//	snapshots.PluginFrom(func(c Config) snapshots.Store { return snapshots.Dir(c.Saves) })
//
// For several values, or a named one, C is a struct that embeds [fx.In]. A store that can fail to
// open, or that has hooks, is best provided to fx and asked for as C.
func PluginFrom[C any](store func(C) Store, options ...Option) *app.Plugin {
	options = slices.Clone(options)
	attach := func(room *app.Room, from C, provided providedOptions) (*Saver, error) {
		if store == nil {
			return nil, errors.New("snapshots: PluginFrom was given a nil function")
		}
		return Attach(room, store(from), slices.Concat(options, provided.Options)...)
	}
	return app.NewPlugin("snapshots", app.Service(attach))
}

type providedOptions struct {
	fx.In
	Options []Option `optional:"true"`
}

// Attach has a room that is yet to start keep its world in a store, by four
// systems.
//
// "snapshots.load" is the first of the Startup phase, when every system has
// started and so has registered its components. If it fails, the room does not
// start, nor does it if a [LockingStore] refuses it. "snapshots.check" is the last, and fails if the world could not be saved.
//
// "snapshots.save" is the last of a tick, and begins a save as often as [Every]
// says, once the one before has ended. A failure goes to the room's error handler.
//
// "snapshots.final" is the last of the Shutdown phase. It saves and waits, and its
// failure is the room's. An earlier save that is still under way after a second is
// cancelled. A room that has failed is not saved, since it may have
// stopped in the middle of a tick.
//
// In a replay these do nothing, and neither does a save that the program asks for.
func Attach(room *app.Room, store Store, options ...Option) (*Saver, error) {
	defaults := []Option{Name(room.Name()), Logger(room.Logger())}
	saver, err := newSaver(room.DB(), store, append(defaults, options...))
	if err != nil {
		return nil, err
	}
	saver.replaying = room.Replaying()
	k := &keeper{Saver: saver, room: room}
	start := func(scope *app.Scope) error {
		k.scope = scope
		return k.lock()
	}
	if err := room.Add("snapshots.load", app.Logic{Start: start, Run: k.load, Stop: k.writer.Wait},
		app.In(app.Startup), app.First(), app.Priority(200), app.SkipInReplay()); err != nil {
		return nil, err
	}
	phases := room.Phases()
	return k.Saver, errors.Join(
		room.Add("snapshots.check", app.Task(k.check), app.In(app.Startup), app.Last(), app.Priority(-400), app.SkipInReplay()),
		room.Add("snapshots.save", app.Task(k.saveIfDue), app.In(phases[len(phases)-1]), app.Last(), app.Priority(-400), app.SkipInReplay()),
		room.Add("snapshots.final", app.Task(k.saveLast), app.In(app.Shutdown), app.Last(), app.Priority(-400), app.SkipInReplay()))
}

// A keeper is a saver's systems.
type keeper struct {
	*Saver
	room   *app.Room
	scope  *app.Scope
	opened bool          // the store has been read, so saving hides nothing in it
	last   time.Duration // the room's time at the last save or load
}

// lock holds the store's lock, if it has one, until the last save has ended.
func (k *keeper) lock() error {
	store, ok := k.store.(LockingStore)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(k.scope.Context(), k.catalog.timeout)
	defer cancel()
	unlock, err := store.Lock(ctx, k.catalog.name)
	if err == nil {
		k.scope.Defer(unlock)
	}
	return k.cannot("save", err)
}

func (k *keeper) load(core.Step) {
	_, err := k.Load(k.scope.Context())
	k.room.Fail(err)
	k.opened, k.last = err == nil, k.room.Now().Elapsed
}

// check keeps its copy for the first save, whose pause would be several times as
// long if it had to get new memory.
func (k *keeper) check(core.Step) {
	trial := new(capture)
	k.room.Fail(k.cannot("save", trial.take(k.catalog)))
	k.mu.Lock()
	defer k.mu.Unlock()
	k.spare = trial
}

func (k *keeper) saveIfDue(core.Step) {
	every, now := k.catalog.every, k.room.Now().Elapsed
	k.last = min(k.last, now) // a rewind takes the time back
	switch {
	case every == 0 || !k.opened:
	case now-k.last < every:
		// An on-demand room saves this tick's changes in time, and then sleeps on.
		k.room.WakeAt(k.last + min(every, math.MaxInt64/2))
	case k.busy():
		k.room.WakeAt(now + min(every, time.Second))
	default:
		k.last = now
		k.begin(k.report)
	}
}

// report may be called on any goroutine.
func (k *keeper) report(err error) {
	if err != nil && k.room.Post(func() { k.room.DB().Report(err) }) != nil {
		k.catalog.log.Error("save failed", "error", err)
	}
}

func (k *keeper) saveLast(core.Step) {
	if k.opened && k.room.Err() == nil {
		k.room.Fail(k.saveUrgently())
	}
}
