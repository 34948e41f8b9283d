// Gas simulates elastic hard disks or spheres, collision by collision, and
// measures their pressure.
//
//	go run ./examples/gas -dim 3 -n 10976 -packing 0.30
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/shoal-ecs/shoal/examples/gas/box"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

const (
	maxParticles = 5_000_000
	maxSeconds   = 1_000_000
	minPacking   = 1e-6
)

type settings struct {
	box.Settings
	dimensions int
	time, step time.Duration
}

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) (code int) {
	s, err := parseFlags(args, stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case s.dimensions == 2:
		err = simulate[[2]float64](s, stdout, stderr)
	default:
		err = simulate[[3]float64](s, stdout, stderr)
	}
	if err != nil {
		fmt.Fprintln(stderr, "gas:", err)
		return 1
	}
	return 0
}

// parseFlags prints any error that it returns.
func parseFlags(args []string, stderr io.Writer) (s settings, err error) {
	flags := flag.NewFlagSet("gas", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.IntVar(&s.dimensions, "dim", 3, "2 for disks, 3 for spheres")
	flags.IntVar(&s.Particles, "n", 10976, "the number of particles")
	flags.Float64Var(&s.Packing, "packing", 0.3, "the `fraction` of the box that they fill")
	flags.Uint64Var(&s.Seed, "seed", 1, "the seed of their first velocities")
	total := flags.Float64("time", 10, "the simulated `seconds`, of which the first fifth is a warm-up")
	step := flags.Float64("step", 0.1, "the simulated `seconds` to advance by at once, which changes nothing")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q: -h lists the flags", flags.Arg(0))
	case s.dimensions != 2 && s.dimensions != 3:
		err = fmt.Errorf("-dim is %d: want 2 or 3", s.dimensions)
	case s.Particles < 2 || s.Particles > maxParticles:
		err = fmt.Errorf("-n is %d: want 2 to %d", s.Particles, maxParticles)
	case !(s.Packing >= minPacking && s.Packing < 1):
		err = fmt.Errorf("-packing is %g: want at least %g, and less than 1", s.Packing, minPacking)
	case !(*total >= 1e-9 && *total <= maxSeconds):
		err = fmt.Errorf("-time is %g: want 1e-9 to %d", *total, maxSeconds)
	case !(*step >= 1e-9 && *step <= maxSeconds):
		err = fmt.Errorf("-step is %g: want 1e-9 to %d", *step, maxSeconds)
	}
	if err != nil {
		fmt.Fprintln(stderr, "gas:", err)
	}
	s.time, s.step = time.Duration(math.Round(*total*1e9)), time.Duration(math.Round(*step*1e9))
	s.WarmUp = s.time / 5
	return s, err
}

func simulate[V timeline.Vec](s settings, stdout, progress io.Writer) error {
	gas, err := box.New[V](s.Settings)
	if err != nil {
		return err
	}
	began := time.Now()
	for now, shown := time.Duration(0), time.Duration(0); now < s.time; {
		now = min(now+s.step, s.time)
		if err := gas.Advance(now); err != nil {
			return err
		}
		if tenths := 10 * now / s.time; tenths > shown {
			shown = tenths
			fmt.Fprintf(progress, "%3d%%  %d so far, %.0f a second\n", 10*tenths, gas.Collisions(), float64(gas.Collisions())/time.Since(began).Seconds())
		}
	}
	state, err := gas.State()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "collisions %d\nZ %.4f\nenergy-drift %.3g\nstate %x\n", gas.Collisions(), gas.Compressibility(), gas.EnergyDrift(), state)
	return err
}
