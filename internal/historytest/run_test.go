package historytest

import (
	flags "flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var seeds = flags.Uint64("seeds", 20, "how many seeds each property is tested with")

// A run is one playing of a seed.
type run struct {
	t          *testing.T
	debug      bool     // which turns the fast paths off
	transcript []string // every event and every state of its worlds
}

// forSeeds plays each seed with the fast paths on and off, and compares. A test that
// costs several times the others gets fewer seeds.
func forSeeds(t *testing.T, cost uint64, play func(*run, *rand.Rand)) {
	for seed := range *seeds / cost {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			fast, slow := &run{t: t}, &run{t: t, debug: true}
			play(slow, rand.New(rand.NewPCG(seed, 1)))
			play(fast, rand.New(rand.NewPCG(seed, 1)))
			for i := range min(len(fast.transcript), len(slow.transcript)) {
				if fast.transcript[i] != slow.transcript[i] {
					around := func(r *run) string { return strings.Join(r.transcript[max(0, i-3):i+1], "\n") }
					require.Equal(t, around(slow), around(fast), "line %d, with the fast paths off and on", i)
				}
			}
			if len(slow.transcript) != len(fast.transcript) {
				t.Fatalf("there are %d lines with the fast paths off, and %d with them on", len(slow.transcript), len(fast.transcript))
			}
		})
	}
}
