package core_test

import (
	"flag"
	"log/slog"
	"testing"

	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/core"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later, and overrides them.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

func newNumbers() (*core.Hub, *core.Source[int]) {
	hub := core.NewHub(slog.New(slog.DiscardHandler))
	return hub, core.NewSource[int](hub, "numbers")
}

// tick publishes events and flushes them.
func tick(hub *core.Hub, source *core.Source[int], events ...int) {
	for _, event := range events {
		source.Publish(event)
	}
	hub.Flush()
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
