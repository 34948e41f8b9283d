package main

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

const (
	gatherFor    = 50 * time.Millisecond  // a burst of events is one change
	recheckAfter = 500 * time.Millisecond // of quiet; see doubt
	looksPerTick = 1000                   // so that a long scan can be shown, and stopped
)

// scanPlugin keeps the tree equal to the disk.
var scanPlugin = app.NewPlugin("scan",
	reactive.Plugin,
	app.Provide(newTree, newUsage, newNotifier, newScanner),
	app.System("gather", func(s *scanner) app.Logic {
		return reactive.ToEvent(reactive.From[notice](s.notifier.notices), s.gather)
	}, app.In(app.Input)),
	app.System("recheck", func(s *scanner) app.Logic {
		return reactive.ToEvent(reactive.On(s.doubts.Stream()).Debounce(recheckAfter), s.recheck)
	}, app.In(app.Input)),
	app.System("directories", func(s *scanner) app.Logic {
		return reactive.Lifecycle(s.directories, s.enter, s.release)
	}),
	app.System("files", func(s *scanner) app.Logic {
		return reactive.Teardown(s.files, s.release)
	}),
	app.System("look", func(s *scanner) app.Logic {
		return app.Logic{Start: s.start, Run: s.run, Stop: func() { s.stopping = true }}
	}),
)

// A doubt says that a name may have come and gone unseen. If that was a hard
// link, a file may have been written through it, and nothing tells which.
type doubt struct{}

// A scanner works in rounds: it gathers notices, then looks at their paths and
// at all that those lead to. Between rounds the tree is settled.
type scanner struct {
	*tree
	room     *app.Room
	notifier *notifier
	doubts   *app.Bus[doubt]

	gathered []notice
	places   map[string]int // in gathered, by path
	due      time.Duration  // when gathered becomes a round

	queue    []notice       // what is left of the round
	touched  map[inode]bool // files whose links the round has queued
	moved    bool           // the round saw a directory come or go
	stopping bool
}

func newScanner(t *tree, room *app.Room, n *notifier, doubts *app.Bus[doubt]) *scanner {
	return &scanner{tree: t, room: room, notifier: n, doubts: doubts, places: map[string]int{}, touched: map[inode]bool{}}
}

func (s *scanner) settled() bool { return len(s.queue) == 0 }

func (s *scanner) visit(path string) { s.queue = append(s.queue, notice{path: path}) }

func (s *scanner) start(*app.Scope) error {
	s.visit(s.notifier.root)
	s.room.Wake()
	return nil
}

// gather keeps one notice for each path.
func (s *scanner) gather(n notice) {
	if i, ok := s.places[n.path]; ok {
		s.gathered[i].rebindings += n.rebindings
		s.gathered[i].attributes = s.gathered[i].attributes || n.attributes
		return
	}
	if len(s.gathered) == 0 {
		s.due = s.room.Now().Elapsed + gatherFor
	}
	s.places[n.path] = len(s.gathered)
	s.gathered = append(s.gathered, n)
}

func (s *scanner) recheck(doubt) {
	for key := range s.files.All() {
		s.visit(s.path(key))
	}
}

func (s *scanner) run(step core.Step) {
	if s.settled() && len(s.gathered) > 0 && step.Elapsed >= s.due {
		s.queue, s.gathered, s.places = s.gathered, nil, map[string]int{}
		clear(s.touched)
	}
	for i := 0; i < looksPerTick && !s.settled(); i++ {
		next := s.queue[0]
		s.queue = s.queue[1:]
		s.look(next)
	}
	if s.settled() && s.moved {
		s.moved = false
		s.repairWatches()
	}
	if !s.settled() {
		s.room.Wake()
	} else if len(s.gathered) > 0 {
		s.room.WakeAt(s.due)
	}
}
