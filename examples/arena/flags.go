package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"time"
)

const (
	maxBodies = 5_000_000
	maxBots   = 500
	maxLag    = time.Second
	seats     = 32
)

type settings struct {
	addr, data, inspect string
	record, replay      string
	seed                uint64
	bodies, bots, ticks int
	saveEvery, lag      time.Duration
	edit                bool
	headless            bool // -ticks was given
}

// parseFlags prints any error that it returns.
func parseFlags(args []string, stderr io.Writer) (settings, error) {
	var s settings
	flags := flag.NewFlagSet("arena", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&s.addr, "addr", "127.0.0.1:8080", "the `host:port` to serve on")
	flags.IntVar(&s.bodies, "bodies", 160, "the number of drifting bodies; the field grows to hold them")
	flags.IntVar(&s.bots, "bots", 6, "the number of ships that fly themselves")
	flags.Uint64Var(&s.seed, "seed", 1, "the seed of all that is random")
	flags.IntVar(&s.ticks, "ticks", 0, "run `N` ticks flat out with no network, and print a summary")
	flags.StringVar(&s.data, "data", "", "save in `DIR`, and resume from there; a saved world keeps its bodies, bots and seed")
	flags.DurationVar(&s.saveEvery, "save-every", 10*time.Second, "the game time between saves, with -data; 0 saves only at the end")
	flags.StringVar(&s.inspect, "inspect", "", "serve the inspector and /metrics on this loopback `host:port`")
	flags.DurationVar(&s.lag, "lag", 0, "add this to the round trip of each connection, to try the game as on a slow link")
	flags.BoolVar(&s.edit, "edit", false, "let the inspector edit, pause and step the world")
	flags.StringVar(&s.record, "record", "", "record the run in `FILE`, and print its state at the end")
	flags.StringVar(&s.replay, "replay", "", "run the recording in `FILE` again, flat out with no network, and print a summary; with -inspect, show it there")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	var notForReplay string // a flag that was given
	flags.Visit(func(f *flag.Flag) {
		if s.headless = s.headless || f.Name == "ticks"; f.Name != "replay" && f.Name != "inspect" {
			notForReplay = f.Name
		}
	})

	var err error
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q: -h lists the flags", flags.Arg(0))
	case s.replay != "" && notForReplay != "":
		err = fmt.Errorf("-%s does not go with -replay, which runs the game as it was recorded", notForReplay)
	case s.addr == "": // which would serve on every interface
		err = errors.New("-addr is empty: want host:port")
	case s.bodies < 0 || s.bodies > maxBodies:
		err = fmt.Errorf("-bodies is %d: want 0 to %d", s.bodies, maxBodies)
	case s.bots < 0 || s.bots > maxBots:
		err = fmt.Errorf("-bots is %d: want 0 to %d", s.bots, maxBots)
	case s.edit && s.inspect == "":
		err = errors.New("-edit needs -inspect")
	case s.saveEvery < 0:
		err = fmt.Errorf("-save-every is %v: want 0 or more", s.saveEvery)
	case s.lag < 0 || s.lag > maxLag:
		err = fmt.Errorf("-lag is %v: want 0 to %v", s.lag, maxLag)
	case s.ticks < 0:
		err = fmt.Errorf("-ticks is %d: want 0 or more", s.ticks)
	}
	if err != nil {
		fmt.Fprintln(stderr, "arena:", err)
	}
	return s, err
}
