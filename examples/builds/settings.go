package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"time"
)

// settings is the application's configuration. Any constructor may ask for it.
type settings struct {
	patterns, without []string
	addr, data, fail  string
	dry, verbose      bool
	workers           int
	delay, timeout    time.Duration
	logLevel          slog.Level
	stdout, stderr    io.Writer
}

func parseSettings(args []string, stdout, stderr io.Writer) (settings, error) {
	s := settings{stdout: stdout, stderr: stderr}
	flags := flag.NewFlagSet("builds", flag.ContinueOnError)
	flags.StringVar(&s.addr, "addr", "", "serve the figures as server-sent events on `host:port`")
	flags.StringVar(&s.data, "data", "", "save in `dir`, and resume from there")
	flags.BoolVar(&s.dry, "dry", false, "do no real compiling")
	flags.DurationVar(&s.delay, "delay", 0, "with -dry, how long each package takes")
	flags.StringVar(&s.fail, "fail", "", "make this `package` fail")
	flags.IntVar(&s.workers, "p", runtime.GOMAXPROCS(0), "how many packages to build at once")
	flags.DurationVar(&s.timeout, "timeout", 10*time.Minute, "the limit for one attempt at a package; 0 for none")
	flags.BoolVar(&s.verbose, "v", false, "print each package that is built")
	flags.TextVar(&s.logLevel, "log", slog.LevelWarn, "the least `level` to log")
	flags.Func("without", "leave out these `plugins`, with commas between: "+strings.Join(optionalNames(), ","), s.leaveOut)

	flags.SetOutput(io.Discard) // it would repeat a bad argument unescaped
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(stdout, "usage: builds [flags] [patterns]\nThe patterns are those of go list. The default is ./...")
		flags.SetOutput(stdout)
		flags.PrintDefaults()
	}
	if err != nil {
		return s, err
	}
	if s.patterns = flags.Args(); len(s.patterns) == 0 {
		s.patterns = []string{"./..."}
	}
	return s, s.check()
}

func (s *settings) leaveOut(names string) error {
	for name := range strings.SplitSeq(names, ",") {
		if optionalPlugins[name] == nil {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(optionalNames(), ", "))
		}
		s.without = append(s.without, name)
	}
	return nil
}

func (s *settings) check() error {
	switch {
	case slices.ContainsFunc(s.patterns, func(p string) bool { return strings.HasPrefix(p, "-") }):
		return errors.New("put the flags before the patterns")
	case slices.Contains(s.patterns, ""):
		return errors.New("a pattern is empty")
	case s.workers < 1:
		return errors.New("-p must be at least 1")
	case s.delay < 0 || s.timeout < 0:
		return errors.New("-delay and -timeout cannot be negative")
	case s.delay > 0 && !s.dry:
		return errors.New("-delay needs -dry")
	case s.addr != "" && slices.Contains(s.without, "events"):
		return errors.New("-addr has nothing to serve without the plugin events")
	}
	return nil
}
