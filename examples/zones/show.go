package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"golang.org/x/term"
)

// show runs a realm, and prints its status, until ctx ends.
func show(ctx context.Context, s settings, log *slog.Logger, stdout io.Writer) error {
	r, err := connect(s, log)
	if err != nil {
		return err
	}
	defer r.close()
	if err := r.start(ctx); err != nil {
		return unlessStopped(ctx, err)
	}
	if r.broker != nil {
		fmt.Fprintln(stdout, "NATS is at", r.broker.URL())
	}
	fmt.Fprint(stdout, "Kill one of the processes")
	for _, p := range r.children {
		fmt.Fprint(stdout, " ", p.Pid)
	}
	fmt.Fprintln(stdout, ", and watch its zones move. Ctrl-C stops them all.")

	for sleep(ctx, 500*time.Millisecond) == nil {
		if r.children = slices.DeleteFunc(r.children, (*process).ended); len(r.children) == 0 {
			return errors.New("every zone process has ended")
		}
		redraw(stdout, r.status())
	}
	fmt.Fprintln(stdout, "\nHanding over")
	return stopAll(r.children)
}

// status is like "hand-offs 120 | zone-0 @4021: 48 | zone-1 @4022: 52". Any process can
// send a report, so what it says is escaped.
func (r *realm) status() string {
	line := fmt.Sprint("hand-offs ", r.board.handOffs())
	for _, z := range r.board.all() {
		line += fmt.Sprintf(" | %.20s @%.20s: %d", z.Zone, path.Base(z.Owner), z.Residents)
	}
	line = strconv.QuoteToASCII(line)
	return line[1 : len(line)-1]
}

// redraw writes over the last line of a terminal, and adds a line to anything else.
func redraw(w io.Writer, line string) {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 1 {
			fmt.Fprintf(w, "\r%-*.*s", width-1, width-1, line)
			return
		}
	}
	fmt.Fprintln(w, line)
}
