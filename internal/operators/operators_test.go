package operators

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
)

const patience = time.Minute // after which a test that waits has failed

var (
	soon  = rxgo.WithDuration(20 * time.Millisecond)
	never = rxgo.WithDuration(time.Hour)
)

func always(any) bool                                { return true }
func isTen(v any) bool                               { return v == 10 }
func same(_ context.Context, v any) (any, error)     { return v, nil }
func first(_ context.Context, a, _ any) (any, error) { return a, nil }
func equal(any, any) int                             { return 0 }
func parity(item rxgo.Item) int                      { return item.V.(int) % 2 }
func few() rxgo.Observable                           { return rxgo.Just(0, 1, 2)() }

// operators has the arguments of each method of rxgo.Observable, without the options. A
// func() rxgo.Observable stands for a new observable.
var operators = map[string][]any{
	"All":                    {always},
	"AverageFloat32":         {},
	"AverageFloat64":         {},
	"AverageInt":             {},
	"AverageInt8":            {},
	"AverageInt16":           {},
	"AverageInt32":           {},
	"AverageInt64":           {},
	"BackOffRetry":           {new(backoff.StopBackOff)},
	"BufferWithCount":        {3},
	"BufferWithTime":         {soon},
	"BufferWithTimeOrCount":  {soon, 3},
	"Connect":                {context.Background()},
	"Contains":               {isTen},
	"Count":                  {},
	"Debounce":               {soon},
	"DefaultIfEmpty":         {0},
	"Distinct":               {same},
	"DistinctUntilChanged":   {same},
	"DoOnCompleted":          {func() {}},
	"DoOnError":              {func(error) {}},
	"DoOnNext":               {func(any) {}},
	"ElementAt":              {uint(2)},
	"Error":                  {},
	"Errors":                 {},
	"Filter":                 {always},
	"Find":                   {isTen},
	"First":                  {},
	"FirstOrDefault":         {0},
	"FlatMap":                {func(rxgo.Item) rxgo.Observable { return few() }},
	"ForEach":                {func(any) {}, func(error) {}, func() {}},
	"GroupBy":                {2, parity},
	"GroupByDynamic":         {func(item rxgo.Item) string { return fmt.Sprint(parity(item)) }},
	"IgnoreElements":         {},
	"Join":                   {first, few, func(any) time.Time { return time.Unix(0, 0) }, soon},
	"Last":                   {},
	"LastOrDefault":          {0},
	"Map":                    {same},
	"Marshal":                {json.Marshal},
	"Max":                    {equal},
	"Min":                    {equal},
	"Observe":                {},
	"OnErrorResumeNext":      {func(error) rxgo.Observable { return few() }},
	"OnErrorReturn":          {func(error) any { return 0 }},
	"OnErrorReturnItem":      {0},
	"Reduce":                 {first},
	"Repeat":                 {int64(1), never},
	"Retry":                  {1, func(error) bool { return true }},
	"Run":                    {},
	"Sample":                 {few},
	"Scan":                   {first},
	"Send":                   {func() chan rxgo.Item { return make(chan rxgo.Item) }},
	"SequenceEqual":          {few},
	"Serialize":              {0, func(v any) int { return v.(int) }},
	"Skip":                   {uint(2)},
	"SkipLast":               {uint(2)},
	"SkipWhile":              {isTen},
	"StartWith":              {few},
	"SumFloat32":             {},
	"SumFloat64":             {},
	"SumInt64":               {},
	"Take":                   {uint(2)},
	"TakeLast":               {uint(2)},
	"TakeUntil":              {isTen},
	"TakeWhile":              {always},
	"TimeInterval":           {},
	"Timestamp":              {},
	"ToMap":                  {same},
	"ToMapWithValueSelector": {same, same},
	"ToSlice":                {0},
	"Unmarshal":              {json.Unmarshal, func() any { return new(int) }},
	"WindowWithCount":        {3},
	"WindowWithTime":         {soon},
	"WindowWithTimeOrCount":  {soon, 3},
	"ZipFromIterable":        {few, first},
}

func TestTheTableHasEveryOperator(t *testing.T) {
	var names []string
	for method := range reflect.TypeFor[rxgo.Observable]().Methods() {
		names = append(names, method.Name)
	}
	assert.Equal(t, names, slices.Sorted(maps.Keys(operators)))
}

// apply calls an operator, and returns its result as an observable.
func apply(name string, o rxgo.Observable, options ...rxgo.Option) rxgo.Observable {
	if name == "Unmarshal" {
		o = o.Marshal(json.Marshal)
	}
	method := reflect.ValueOf(o).MethodByName(name)
	output := make(chan rxgo.Item)
	var arguments []reflect.Value
	for _, argument := range operators[name] {
		switch maker := argument.(type) {
		case func() rxgo.Observable:
			argument = maker()
		case func() chan rxgo.Item:
			output = maker()
			argument = output
		}
		arguments = append(arguments, reflect.ValueOf(argument))
	}
	for _, option := range options {
		if method.Type().IsVariadic() {
			arguments = append(arguments, reflect.ValueOf(option))
		}
	}
	switch {
	case name == "Send":
		method.Call(arguments)
	case name == "Observe":
		return rxgo.FromChannel(o.Observe(options...))
	case method.Type().Out(0) == reflect.TypeFor[rxgo.Observable]():
		return method.Call(arguments)[0].Interface().(rxgo.Observable)
	case method.Type().Out(0).Implements(reflect.TypeFor[rxgo.Iterable]()): // a Single, or an OptionalSingle
		return rxgo.FromChannel(method.Call(arguments)[0].Interface().(rxgo.Iterable).Observe())
	default: // it blocks until its input ends, or returns a channel that closes then
		go func() {
			defer close(output)
			if disposed, ok := reflect.TypeAssert[rxgo.Disposed](method.Call(arguments)[0]); ok {
				<-disposed
			}
		}()
	}
	return rxgo.FromChannel(output)
}

// places are where an operator stands in a chain, which decides the context that it heeds.
var places = map[string]func(ctx context.Context, name string, o rxgo.Observable) rxgo.Observable{
	"alone": func(_ context.Context, name string, o rxgo.Observable) rxgo.Observable { return apply(name, o) },
	"last": func(_ context.Context, name string, o rxgo.Observable) rxgo.Observable {
		return apply(name, o.Filter(always))
	},
	"in the middle": func(_ context.Context, name string, o rxgo.Observable) rxgo.Observable {
		return apply(name, o.Filter(always)).Filter(always)
	},
	"with the context": func(ctx context.Context, name string, o rxgo.Observable) rxgo.Observable {
		if name == "BackOffRetry" || strings.HasPrefix(name, "WindowWithTime") { // it would crash the process, as docs/rxgo.md says
			return apply(name, o).Filter(always)
		}
		return apply(name, o.Filter(always), rxgo.WithContext(ctx)).Filter(always)
	},
}

func readInner(item any) {
	if inner, ok := item.(rxgo.Observable); ok {
		for range inner.Observe() {
		}
	}
}

var sinks = map[string]func(any) error{
	"reads":   func(item any) error { readInner(item); return nil },
	"ignores": func(any) error { return nil },
	"fails":   func(item any) error { readInner(item); return errors.New("the database is down") },
}

// closeRoom sends 100 events into a pipeline, and closes its room.
func closeRoom(build func(context.Context, rxgo.Observable) rxgo.Observable, sink func(any) error, stopFirst bool) error {
	room, err := app.NewRoom(app.Manual(), app.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	bus := app.BusOf[int](room.DB())
	var stop func()
	if err := errors.Join(room.Add("pipe", app.Logic{Start: func(s *app.Scope) error {
		stop = app.Pipe(s, bus.Stream(), build, sink)
		return nil
	}}), room.Start()); err != nil {
		return err
	}
	for i := range 100 {
		bus.Publish(i)
	}
	if err := room.Step(); err != nil {
		return err
	}
	if stopFirst { // at any moment, but a later one finds more items under way
		time.AfterFunc(100*time.Millisecond, stop)
	}
	return room.Close()
}

// Rule 17: no operator makes Close hang, or leaves a goroutine of Shoal's.
func TestNoOperatorHangsCloseOrLeavesAGoroutine(t *testing.T) {
	var running sync.Map
	for name := range operators {
		for place, put := range places {
			for kind, sink := range sinks {
				for _, stopFirst := range []bool{false, true} {
					label := fmt.Sprintf("%s %s, with a sink that %s, stopped: %v", name, place, kind, stopFirst)
					running.Store(label, nil)
					go func() {
						defer running.Delete(label)
						build := func(ctx context.Context, o rxgo.Observable) rxgo.Observable { return put(ctx, name, o) }
						assert.NoError(t, closeRoom(build, sink, stopFirst), label)
					}()
				}
			}
		}
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for label := range running.Range {
			t.Errorf("Close hangs: %s", label)
		}
	}, patience, 100*time.Millisecond)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var stacks strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		for stack := range strings.SplitSeq(stacks.String(), "\n\n") {
			assert.NotRegexp(t, `shoal/(core|app)\.`, stack)
		}
	}, patience, 100*time.Millisecond)
}
