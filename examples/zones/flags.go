package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/examples/zones/travel"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

// urlVariable stands in for -nats. Unlike a command line, it is hidden from other users.
const urlVariable = "ZONES_NATS"

const (
	maxZones      = 64
	maxProcesses  = 16
	maxTravellers = 100_000
	maxHandOffs   = 1_000_000_000
	maxFaults     = 100_000
)

type settings struct {
	travel.Plan
	url, namespace   string
	lease, timeout   time.Duration
	processes        int
	handOffs, faults int
	join, check      bool
	commits          bool
}

func (s settings) nodeOptions(log *slog.Logger) []cluster.Option {
	return []cluster.Option{cluster.Namespace(s.namespace), cluster.Lease(s.lease), cluster.Logger(log)}
}

// plugin keeps a zone in snapshots or, with -commits, in a commit log. A traveller's wait changes in every tick, so it is left to snapshots.
func (s settings) plugin() *app.Plugin {
	if s.commits {
		return cluster.Plugin(cluster.Commits(commits.SnapshotOnly[travel.Traveller]()))
	}
	return cluster.Plugin()
}

// parseFlags prints any error that it returns. It quotes nothing that may be a URL.
func parseFlags(args []string, stderr io.Writer) (settings, error) {
	var s settings
	flags := flag.NewFlagSet("zones", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&s.url, "nats", "", "the `URL` of NATS, or several with commas (default $"+urlVariable+", or else an embedded server)")
	flags.StringVar(&s.namespace, "namespace", "zones", "the `name` that keeps this world apart from others in NATS")
	flags.DurationVar(&s.lease, "lease", 10*time.Second, "how long a process may be silent before it loses its zones; with -check, 1s")
	flags.BoolVar(&s.join, "join", false, "be one zone process, which stands by for those that are running")
	flags.BoolVar(&s.commits, "commits", false, "keep the zones in commit logs; a world that has moved to them needs this from then on")
	flags.IntVar(&s.processes, "processes", 3, "the number of zone processes to start")
	flags.IntVar(&s.Zones, "zones", 4, "the number of zones")
	flags.IntVar(&s.Travellers, "travellers", 100, "the number of travellers")
	flags.DurationVar(&s.Stay, "stay", 250*time.Millisecond, "how long a traveller stays in a zone, on average")
	flags.Uint64Var(&s.Seed, "seed", 1, "the seed of the routes and the faults")
	flags.BoolVar(&s.check, "check", false, "run a trial with faults, on loopback, and count the travellers")
	flags.IntVar(&s.handOffs, "handoffs", 1000, "with -check, the least number of hand-offs")
	flags.IntVar(&s.faults, "faults", 12, "with -check, the number of faults to spread over them")
	flags.DurationVar(&s.timeout, "timeout", 10*time.Minute, "with -check, when to give up")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	var given []string
	flags.Visit(func(f *flag.Flag) { given = append(given, f.Name) })
	s.url = cmp.Or(s.url, os.Getenv(urlVariable))
	if s.check {
		s.namespace = "check-" + strings.ToLower(rand.Text())
		if !slices.Contains(given, "lease") {
			s.lease = time.Second
		}
	}

	err := cmp.Or(s.checkMode(given), s.checkRanges())
	if flags.NArg() > 0 {
		err = errors.New("it takes no arguments but flags: -h lists them")
	}
	if err != nil {
		fmt.Fprintln(stderr, "zones:", err)
	}
	return s, err
}

func (s settings) checkMode(given []string) error {
	for _, name := range given {
		switch {
		case s.join && !slices.Contains([]string{"join", "nats", "namespace", "lease", "commits"}, name):
			return fmt.Errorf("-%s does not go with -join", name)
		case !s.check && slices.Contains([]string{"handoffs", "faults", "timeout"}, name):
			return fmt.Errorf("-%s needs -check", name)
		case s.check && name == "namespace":
			return errors.New("-namespace does not go with -check, which makes one of its own")
		}
	}
	switch {
	case s.join && s.url == "":
		return errors.New("-join needs -nats, or $" + urlVariable)
	case s.check && s.url != "":
		return checkLoopback(strings.Split(s.url, ","))
	}
	return nil
}

func (s settings) checkRanges() error {
	return cmp.Or(
		within("processes", s.processes, 2, maxProcesses),
		within("zones", s.Zones, 2, maxZones),
		within("travellers", s.Travellers, 1, maxTravellers),
		within("handoffs", s.handOffs, 1, maxHandOffs),
		within("faults", s.faults, 0, maxFaults),
		within("stay", s.Stay, 0, time.Hour),
		within("lease", s.lease, 100*time.Millisecond, time.Minute),
		within("timeout", s.timeout, time.Millisecond, 24*time.Hour))
}

func within[T cmp.Ordered](name string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("-%s is %v: want %v to %v", name, value, least, most)
	}
	return nil
}

// checkLoopback goes by the text of each URL, and looks nothing up.
func checkLoopback(servers []string) error {
	for _, server := range servers {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		if u, err := url.Parse(server); err == nil {
			if address, _ := netip.ParseAddr(u.Hostname()); address.IsLoopback() || u.Hostname() == "localhost" {
				continue
			}
		}
		return errors.New("-check runs only on loopback: every NATS server must be at 127.0.0.1, [::1] or localhost")
	}
	return nil
}
