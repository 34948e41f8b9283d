package feed

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
)

// Plugin provides the *[Feed].
var Plugin = app.NewPlugin("feed",
	combat.Plugin,
	app.Provide(newFeed),
	app.System("announce", announce),
)

const keptLines = 6

// A Line is a piece of news. Names are users' text, so they are kept apart from
// the verb, for each reader to show safely.
type Line struct {
	Number         int
	Who, Did, Whom string
}

// A Feed is the latest lines. Any goroutine may read it.
type Feed struct {
	log *slog.Logger

	mu    sync.Mutex
	lines []Line
	count int
}

func newFeed(room *app.Room) *Feed { return &Feed{log: room.Logger()} }

// Latest returns the last few lines, which must not be changed.
func (f *Feed) Latest() []Line {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.lines)
}

func (f *Feed) add(line Line) error {
	if line.Whom == "" {
		f.log.Info(line.Did, "who", line.Who)
	} else { // bots alone would fill the log with these
		f.log.Debug(line.Did, "who", line.Who, "whom", line.Whom)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count++
	line.Number = f.count
	f.lines = append(f.lines[max(0, len(f.lines)+1-keptLines):], line)
	return nil
}

func announce(feed *Feed, pilot *database.Component[ships.Pilot], kills *app.Bus[combat.Kill]) app.Logic {
	return app.Logic{Start: func(s *app.Scope) error {
		app.Pipe(s, pilot.Events(), comingsAndGoings, feed.add)
		app.Pipe(s, kills.Stream(), victories, feed.add)
		return nil
	}}
}

func comingsAndGoings(_ context.Context, events rxgo.Observable) rxgo.Observable {
	type event = database.ValueEvent[ships.Pilot]
	verbs := map[database.EventType]string{database.Added: "joined", database.Removed: "left"}
	return events.
		Filter(func(item any) bool { return item.(event).Origin == database.Live }).
		Filter(func(item any) bool { return verbs[item.(event).Type] != "" }).
		Map(func(_ context.Context, item any) (any, error) {
			e := item.(event)
			return Line{Who: e.Value.Name, Did: verbs[e.Type]}, nil
		})
}

func victories(_ context.Context, kills rxgo.Observable) rxgo.Observable {
	return kills.
		Filter(func(item any) bool { return item.(combat.Kill).Winner != "" }).
		Map(func(_ context.Context, item any) (any, error) {
			kill := item.(combat.Kill)
			return Line{Who: kill.Winner, Did: "shot down", Whom: kill.Loser}, nil
		})
}
