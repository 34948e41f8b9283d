package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/views"
)

const (
	frameEvery = 100 * time.Millisecond // at most

	// The alternate screen, with lines that do not wrap: a terminal may find a
	// character wider than we do.
	enterScreen = "\x1b[?1049h\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?1049l"
	home        = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
)

// screenPlugin is the output for a terminal.
var screenPlugin = app.NewPlugin("screen",
	scanPlugin,
	app.Provide(newBreakdown, newRows),
	app.System("rows", (*views.Resolver[*row]).System),
	app.System("draw", newDraw, app.In(app.Output)),
)

// A row is the view of one of the largest files.
type row struct{ size, name string }

func newRows(s settings, t *tree, b *breakdown) *views.Resolver[*row] {
	pool := views.NewPool(views.Handler[*row]{
		Create: func(core.Key) (*row, error) { return new(row), nil },
		Update: func(key core.Key, r *row) {
			f, _ := t.file.Get(key)
			name, _ := filepath.Rel(s.root, t.path(key))
			*r = row{size: formatSize(f.Size), name: printable(name)}
		},
	}, views.Growth(listed))
	return views.NewPooled(b.largest, pool, views.UpdateOn(t.file))
}

type screen struct {
	terminal  *os.File
	room      *app.Room
	scan      *scanner
	usage     *usage
	breakdown *breakdown
	rows      *views.Resolver[*row]

	shown string
	next  time.Duration // the earliest time for another frame
}

func newDraw(terminal *os.File, room *app.Room, scan *scanner, u *usage, b *breakdown, rows *views.Resolver[*row]) app.Logic {
	s := &screen{terminal: terminal, room: room, scan: scan, usage: u, breakdown: b, rows: rows}
	return app.Logic{Start: s.start, Run: s.draw}
}

func (s *screen) start(scope *app.Scope) error {
	signals := make(chan os.Signal, 1)
	notifyRepaint(signals)
	go func() {
		for range signals {
			_ = s.room.Post(func() { s.shown = "" }) // fails only as the room stops
		}
	}()
	scope.Defer(func() {
		signal.Stop(signals)
		close(signals)
		fmt.Fprint(s.terminal, leaveScreen)
	})
	_, err := io.WriteString(s.terminal, enterScreen)
	return err
}

func (s *screen) draw(step core.Step) {
	if step.Elapsed < s.next {
		s.room.WakeAt(s.next)
		return
	}
	s.next = step.Elapsed + frameEvery
	width, height, err := term.GetSize(int(s.terminal.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	// The last column stays free, as erasing below the cursor would take it.
	lines := s.lines(max(width-1, 1), height)
	if frame := home + eraseLine + strings.Join(lines, "\r\n"+eraseLine) + eraseBelow; frame != s.shown {
		s.shown = frame
		_, err := io.WriteString(s.terminal, frame)
		fail(s.room, err)
	}
}

func (s *screen) lines(width, height int) []string {
	lines := []string{keepEnd(printable(s.scan.notifier.root), width), s.status()}
	add := func(r row) {
		size := fmt.Sprintf("%10s  ", r.size)
		lines = append(lines, size+keepEnd(r.name, width-len(size)))
	}
	if s.breakdown.directories.Count() > 0 {
		lines = append(lines, "", "Largest directories")
	}
	for key := range s.breakdown.directories.All() {
		bytes, _ := s.usage.bytes.Get(key)
		name, _ := filepath.Rel(s.scan.notifier.root, s.scan.path(key))
		add(row{size: formatSize(bytes), name: printable(name)})
	}
	lines = append(lines, "", "Largest files")
	for _, r := range s.rows.All() {
		add(*r)
	}
	lines = append(lines, "", "By extension")
	for _, share := range s.breakdown.shares.Get() {
		add(row{size: formatSize(share.Bytes), name: cmp.Or(printable(share.Extension), "(none)")})
	}
	for i, line := range lines {
		lines[i] = keepStart(line, width)
	}
	return lines[:min(len(lines), height)]
}

func (s *screen) status() string {
	t := s.usage.totals.Get()
	status := fmt.Sprintf("files %d, %s", t.Files, formatSize(t.Bytes))
	if n := s.scan.unreadable.Count(); n > 0 {
		status += fmt.Sprintf(", unreadable directories %d", n)
	}
	if !s.scan.settled() {
		return "scanning… " + status
	}
	if s.scan.directories.Count() == 0 {
		return "waiting for the directory to come back"
	}
	return status
}
