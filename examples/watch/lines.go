package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

const progressEvery = time.Second

// linesPlugin is the output for pipes and files, and for -once.
var linesPlugin = app.NewPlugin("lines",
	scanPlugin,
	app.System("warn", newWarn),
	app.System("progress", newProgress, app.In(app.Output)),
	app.System("print", newPrint, app.In(app.Output)),
)

func newWarn(s settings, t *tree) app.Logic {
	return reactive.Setup(groups.New(t.db, groups.With(t.unreadable)), func(dir core.Key) {
		u, _ := t.unreadable.Get(dir)
		complain(s.stderr, fmt.Errorf("cannot read %s: %s", t.path(dir), u.Reason))
	})
}

// newProgress reports on a round for as long as it lasts. It has no timer, which
// would wake an idle room: a round keeps the ticks coming by itself.
func newProgress(s settings, scan *scanner, u *usage) app.Logic {
	next := progressEvery
	wasSettled := false
	return app.Task(func(step core.Step) {
		if wasSettled {
			next = step.Elapsed + progressEvery
		}
		if wasSettled = scan.settled(); !wasSettled && step.Elapsed >= next {
			next = step.Elapsed + progressEvery
			fmt.Fprintf(s.stderr, "watch: scanning, %d files so far\n", u.totals.Get().Files)
		}
	})
}

func newPrint(s settings, room *app.Room, scan *scanner, u *usage) app.Logic {
	printed := totals{Files: -1}
	return app.Task(func(core.Step) {
		if u.totals.Get() == printed {
			return
		}
		printed = u.totals.Get()
		_, err := fmt.Fprintf(s.stdout, "files %d bytes %d\n", printed.Files, printed.Bytes)
		fail(room, err)
		if s.once {
			if scan.unreadable.Count() > 0 {
				fail(room, errors.New("the totals leave out what could not be read"))
			}
			room.Stop()
		}
	}).If(func(core.Step) bool { return scan.settled() })
}
