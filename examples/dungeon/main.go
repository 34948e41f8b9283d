// Dungeon is a persistent game for the browser, with a town, caves and trade. Run it, and open the
// address that it prints. docs/dungeon.md explains it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

type settings struct {
	addr                 string
	data, postgres, nats string // at most one is set
	rounds               int    // of a new password's hash
	check                bool
	kills                int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	if os.Getenv(childVariable) != "" {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // until the parent has gone
			stop()
		}()
	}
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	s, err := parseFlags(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if s.data+s.postgres+s.nats == "" {
		if s.data, err = os.MkdirTemp("", "dungeon"); err == nil {
			defer os.RemoveAll(s.data)
		}
		if !s.check {
			fmt.Fprintln(stderr, "This world ends with the program. To keep it, give -data DIR.")
		}
	}
	if err == nil && s.check {
		err = check(ctx, s, stdout, stderr)
	} else if err == nil {
		err = serve(ctx, s, stdout)
	}
	if errors.Is(err, errCheckFailed) { // its counts are the last line
		return 1
	} else if err != nil {
		fmt.Fprintln(stderr, "dungeon:", err)
		return 1
	}
	return 0
}

func parseFlags(args []string, stderr io.Writer) (s settings, err error) {
	flags := flag.NewFlagSet("dungeon", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&s.addr, "addr", "127.0.0.1:8080", "the `address` to serve at")
	flags.StringVar(&s.data, "data", "", "keep the world in this `folder`")
	flags.StringVar(&s.postgres, "postgres", "", "keep the world in the PostgreSQL database at this `URL`")
	flags.StringVar(&s.nats, "nats", "", "keep the world in the NATS JetStream at this `URL`")
	flags.IntVar(&s.rounds, "rounds", 600_000, "how many rounds of PBKDF2 hash a new password")
	flags.BoolVar(&s.check, "check", false, "have bots play while the server is killed, and count what is lost")
	flags.IntVar(&s.kills, "kills", 5, "how often -check kills the server, from 1 to 100")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	switch stores := slices.DeleteFunc([]string{s.data, s.postgres, s.nats}, func(store string) bool { return store == "" }); {
	case flags.NArg() != 0:
		err = fmt.Errorf("%q is no flag", flags.Arg(0))
	case len(stores) > 1:
		err = errors.New("give only one of -data, -postgres and -nats")
	case s.rounds < 1 || s.kills < 1 || s.kills > 100:
		err = errors.New("-rounds must be positive, and -kills from 1 to 100")
	default:
		return s, nil
	}
	fmt.Fprintln(stderr, "dungeon:", err)
	return s, err
}
