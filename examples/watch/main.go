// Watch is a live disk-usage tool: it counts the regular files under a
// directory, and follows every change to them.
//
//	watch [-once] DIR
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"go.uber.org/fx"
	"golang.org/x/term"

	"github.com/shoal-ecs/shoal/app"
)

type settings struct {
	root           string // absolute, and free of symlinks
	once           bool
	stdout, stderr io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	const help = "usage: watch [-once] DIR\n  -once  print \"files N bytes M\" after the scan, and exit"
	flags := flag.NewFlagSet("watch", flag.ContinueOnError)
	flags.SetOutput(io.Discard) // it would repeat a bad argument unescaped
	once := flags.Bool("once", false, "")
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(stdout, help)
		return 0
	}
	if err == nil && (flags.NArg() != 1 || flags.Arg(0) == "") {
		err = errors.New("want one directory, after any flags")
	}
	if err != nil {
		complain(stderr, err)
		fmt.Fprintln(stderr, help)
		return 2
	}

	root, err := resolve(flags.Arg(0))
	if err == nil {
		err = watch(ctx, settings{root: root, once: *once, stdout: stdout, stderr: stderr})
	}
	if f, ok := errors.AsType[failure](err); ok {
		err = f
	}
	if err != nil {
		complain(stderr, err)
		return 1
	}
	return 0
}

// A failure is an error in the user's terms. It is printed without the names of
// rooms and constructors that the app wraps it in.
type failure struct{ error }

// fail stops the room, unless err is nil.
func fail(room *app.Room, err error) {
	if err != nil {
		room.Fail(failure{err})
	}
}

func complain(stderr io.Writer, err error) {
	fmt.Fprintln(stderr, "watch:", printable(err.Error()))
}

// resolve returns the real path of a directory that can be read.
func resolve(dir string) (string, error) {
	if info, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("%s: %w", dir, errors.Unwrap(err))
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s: not a directory", dir)
	}
	f, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if !filepath.IsAbs(dir) && filepath.Separator == '/' {
		// Abs would cancel a ".." against a symlink that comes before it.
		wd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = wd + "/" + dir
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// watch runs the room until ctx is cancelled or the room stops by itself.
func watch(ctx context.Context, s settings) error {
	output := linesPlugin
	if f, ok := s.stdout.(*os.File); ok && !s.once && term.IsTerminal(int(f.Fd())) {
		output = app.NewPlugin("terminal", fx.Supply(f), screenPlugin)
	}
	room, err := app.Open(context.WithoutCancel(ctx),
		app.OnDemand(),
		app.Logger(slog.New(slog.DiscardHandler)), // the caller prints what fails
		app.OnError(func(err error) { complain(s.stderr, err) }),
		fx.Supply(s),
		output,
	)
	if err != nil {
		return err
	}
	select {
	case <-room.Done():
	case <-ctx.Done():
		if s.once {
			fail(room, errors.New("interrupted before the scan ended"))
		}
	}
	return room.Close()
}
