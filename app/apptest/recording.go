package apptest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/core"
)

// patience is how long a recording waits for items that do not come.
const patience = 10 * time.Second

// A Recording keeps events until the test asks for them. Each is handed over once.
// Its methods are for the test's goroutine.
type Recording[T any] struct {
	t        testing.TB
	name     string
	pipeline *core.Pipeline // nil for a stream
	arrived  chan struct{}

	mu     sync.Mutex
	events []T
}

// Record keeps a copy of each of a stream's events from now on, as it happens. It
// is for the goroutine that owns the world. It ends the test if copies of T would
// alias; see [core.Cloner].
func Record[T any](t testing.TB, stream *core.Stream[T]) *Recording[T] {
	t.Helper()
	clone, err := core.Cloner[T]()
	if err != nil {
		t.Fatalf("apptest: cannot record %s: %v", stream.Name(), err)
	}
	r := &Recording[T]{t: t, name: stream.Name()}
	stream.Subscribe(func(event T) {
		if clone != nil {
			event = clone(event)
		}
		r.add(event)
	})
	return r
}

// Collect keeps the items of an observable until the test ends. An error item, or
// one that is not a T, fails the test. Make the observable with the test's
// Context, so that its operators end too.
func Collect[T any](t testing.TB, observable rxgo.Observable) *Recording[T] {
	t.Helper()
	r := &Recording[T]{t: t, name: "the observable", arrived: make(chan struct{}, 1)}
	r.pipeline = core.Consume(context.WithoutCancel(t.Context()), observable, func(item T) error {
		r.add(item)
		return nil
	})
	t.Cleanup(func() {
		t.Helper()
		r.pipeline.Stop()
		if err := r.pipeline.Wait(); err != nil && !errors.Is(err, context.Canceled) {
			t.Errorf("apptest: the observable failed: %v", err)
		}
	})
	return r
}

func (r *Recording[T]) add(event T) {
	r.mu.Lock()
	r.events = append(r.events, event)
	r.mu.Unlock()
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

// Take returns the events that have come since it or [Recording.Expect] was last
// called. It does not wait for more, though in a synctest bubble it first lets an
// observable's goroutines come to rest.
func (r *Recording[T]) Take() []T {
	if r.pipeline != nil {
		rest()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	events := r.events
	r.events = nil
	return events
}

// Expect ends the test unless [Recording.Take] returns exactly want. Outside a
// synctest bubble it first waits, for ten seconds at most, until an observable has
// given that many items; any that are late are left for the next call.
func (r *Recording[T]) Expect(want ...T) {
	r.t.Helper()
	if r.pipeline != nil && !rest() {
		r.await(len(want))
	}
	if got := r.Take(); !slices.EqualFunc(got, want, func(a, b T) bool { return same(a, b) }) {
		r.t.Fatalf("apptest: %s gave %s\nbut the test expects %s", r.name, listing(got), listing(want))
	}
}

func (r *Recording[T]) await(n int) {
	deadline := time.After(patience)
	for r.count() < n {
		select {
		case <-r.arrived:
		case <-r.pipeline.Done():
			return
		case <-deadline:
			return
		}
	}
}

func (r *Recording[T]) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.events)
}

func listing[T any](events []T) string {
	if len(events) == 0 {
		return "nothing"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d in all:", len(events))
	for _, event := range events {
		fmt.Fprintf(&text, "\n\t%+v", event)
	}
	return text.String()
}
