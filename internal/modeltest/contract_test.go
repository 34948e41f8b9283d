package modeltest

import (
	"context"
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later, and wins.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "150", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

func TestWorldKeepsTheContract(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawScenario(t)
		leader := &tape{leading: true}
		follower := func() *tape { return &tape{entries: slices.Clip(leader.entries)} }
		want := playReal(s, leader, false, func(*realWorld) {})

		log := new(transcript)
		(&player{world: newModel(s.cascadeLimit, log), log: log, tape: follower()}).play(s)
		requireSame(t, want, *log, "the model")

		requireSame(t, want, playReal(s, follower(), true, func(*realWorld) {}), "the fast paths off")
		requireSame(t, want, playReal(s, follower(), false, func(w *realWorld) {
			journal, err := w.db.NewJournal()
			require.NoError(t, errors.Join(err, journal.IncludeAll()))
		}), "a journal")
		requireSame(t, want, playReal(s, follower(), false, func(w *realWorld) { w.keyless = true }), "SpawnMany and Buffer")
		requireSame(t, want, playReal(s, follower(), false, func(w *realWorld) { w.db.Hub().Trace(func(core.Span) {}) }), "a trace")
		rapid.SyncTest(t, func(t *rapid.T) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			requireSame(t, want, playReal(s, follower(), false, func(w *realWorld) { w.ctx = ctx }), "observers")
		})
	})
}

func playReal(s scenario, tape *tape, debug bool, setUp func(*realWorld)) transcript {
	log := new(transcript)
	w := newRealWorld(s.cascadeLimit, debug, log)
	defer w.db.Close()
	setUp(w)
	(&player{world: w, real: w, log: log, tape: tape}).play(s)
	return *log
}

// requireSame shows the first difference, and the step that led to it.
func requireSame(t *rapid.T, want, got transcript, variant string) {
	t.Helper()
	at, step := 0, 0
	for ; at < min(len(want), len(got)) && want[at] == got[at]; at++ {
		if strings.HasPrefix(want[at], "---") {
			step = at
		}
	}
	if at < max(len(want), len(got)) {
		next := func(log transcript) string { return strings.Join(log[at:min(at+3, len(log))], "") }
		t.Fatalf("after\n%s\nthe plain world has\n%s\nbut with %s it is\n%s", strings.Join(want[step:at], ""), next(want), variant, next(got))
	}
}
