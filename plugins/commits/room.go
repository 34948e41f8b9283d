package commits

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// Plugin returns the plugin "commits", which does what [Attach] does and provides the *[Log]. One serves
// any number of rooms, each under its own name. It takes the place of [snapshots.Plugin].
func Plugin(store Store, options ...Option) *app.Plugin {
	options = slices.Clone(options)
	return app.NewPlugin("commits", app.Service(func(room *app.Room) (*Log, error) { return Attach(room, store, options...) }))
}

// PluginFrom is [Plugin] with a store that is made from something in the fx container, once for each room. If
// the container has an []Option, those are applied after the ones given here.
func PluginFrom[C any](store func(C) Store, options ...Option) *app.Plugin {
	options = slices.Clone(options)
	return app.NewPlugin("commits", app.Service(func(room *app.Room, from C, more moreOptions) (*Log, error) {
		if store == nil {
			return nil, errors.New("commits: PluginFrom was given a nil function")
		}
		return Attach(room, store(from), slices.Concat(options, more.Options)...)
	}))
}

type moreOptions struct {
	fx.In
	Options []Option `optional:"true"`
}

// Attach has a room that is yet to start keep its world in a store, by four systems.
//
// "commits.load" is the first of the Startup phase, and recovers the world. "commits.begin" is the last, and
// stores a snapshot. If either fails, the room does not start.
//
// "commits.commit" is the last of a tick, and makes its record.
//
// "commits.final" is the last of the Shutdown phase. It stores a snapshot and closes the session, and its failure is
// the room's. A room that has failed logs nothing of the tick that it failed in.
//
// A replay does not use the store, which may then be nil.
func Attach(room *app.Room, store Store, options ...Option) (*Log, error) {
	c := configure(room.Name(), options)
	c.require(store != nil || room.Replaying(), "the store is nil: make one with bolt.File")
	if c.err != nil {
		return nil, fmt.Errorf("commits: %w", c.err)
	}
	c.saving = slices.Concat([]snapshots.Option{snapshots.Logger(room.Logger())}, c.saving, []snapshots.Option{snapshots.Name(c.name)})
	recorder, err := snapshots.NewRecorder(room.DB(), func(component database.AnyComponent) bool {
		return slices.Contains(c.snapshotOnly, component.Type())
	}, c.saving...)
	if err != nil {
		return nil, err
	}
	l := newLog(room, store, recorder, c)
	var scope *app.Scope
	load := app.Logic{
		Start: func(s *app.Scope) error { scope = s; return nil },
		Run:   func(core.Step) { room.Fail(l.cannot("load", l.checkAndRecover(scope))) },
		Stop:  l.close,
	}
	if err := room.Add("commits.load", load, app.In(app.Startup), app.First(), app.Priority(200), app.SkipInReplay()); err != nil {
		return nil, err
	}
	phases := room.Phases()
	return l, errors.Join(
		room.Add("commits.begin", app.Task(func(core.Step) { l.begin(scope.Context()) }), app.In(app.Startup), app.Last(), app.Priority(-400), app.SkipInReplay()),
		room.Add("commits.commit", l.committing(), app.In(phases[len(phases)-1]), app.Last(), app.Priority(-400)),
		room.Add("commits.final", app.Task(func(core.Step) { l.finish() }), app.In(app.Shutdown), app.Last(), app.Priority(-400), app.SkipInReplay()))
}

func (l *Log) checkAndRecover(scope *app.Scope) error {
	if slices.ContainsFunc(l.room.DescribeSystems(), func(s app.SystemInfo) bool { return s.Name == "snapshots.load" }) {
		return errors.New("the room has the snapshots plugin too, and only one can load it: remove that, and give its store to commits.From")
	}
	components := slices.Collect(l.room.DB().Components())
	for _, t := range l.snapshotOnly {
		if !slices.ContainsFunc(components, func(c database.AnyComponent) bool { return c.Type() == t }) {
			return fmt.Errorf("SnapshotOnly[%v]: no component has that type: register it first", t)
		}
	}
	return l.recover(scope.Context())
}
