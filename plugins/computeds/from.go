package computeds

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// FromStream returns a value that starts as initial, and that step advances at
// each event of one of db's streams.
func FromStream[E, T any](db *database.DB, stream *core.Stream[E], initial T, step func(T, E) T, options ...Option) *Value[T] {
	p := NewProperty(db, initial, Name(named(options, "value of "+stream.Name())), madeFrom(stream.Name()))
	p.untyped.onClose(stream.Subscribe(func(event E) { p.Set(step(p.latest, event)) }, asDerived...))
	return p.Value
}

// FromObservable returns a value that starts as initial and takes the latest
// item of an observable whenever the world settles, until ctx is cancelled or
// the value is closed. An error item, or one that is not a T, ends that and goes
// to the world's error handler.
//
// To have items land at a fixed place in an app's tick, give [Property.Set] to
// app.Drive instead.
func FromObservable[T any](ctx context.Context, db *database.DB, observable rxgo.Observable, initial T, options ...Option) *Value[T] {
	p := NewProperty(db, initial, Name(named(options, fmt.Sprintf("observable of %T", initial))))
	ctx, cancel := context.WithCancel(ctx)
	p.untyped.onClose(cancel)

	var waiting atomic.Pointer[T]
	take := func() { p.Set(*waiting.Swap(nil)) }
	pipeline := core.Consume(ctx, observable, func(item T) error {
		if waiting.Swap(&item) == nil {
			db.Hub().Post(take)
		}
		return nil
	})
	go func() {
		if err := pipeline.Wait(); err != nil && ctx.Err() == nil {
			db.Hub().Post(func() { db.Report(fmt.Errorf("computeds: %s: %w", p.untyped.title(), err)) })
		}
	}()
	return p.Value
}

// FromMembers returns the value of a function of all the members, which runs again
// when one joins or leaves. To follow their values too, have it read them from a
// [Collection]. Each run may visit every member; where it serves, [Fold] is cheaper.
func FromMembers[T any](members database.Members, compute func(iter.Seq[core.Key]) T, options ...Option) *Value[T] {
	run := func(result address) { *(*T)(result) = compute(members.All()) }
	return &Value[T]{untyped: fromMembers("value of "+members.Name(), members, typeOf[T](members.DB()), run, options)}
}

// Count returns the number of members.
func Count(members database.Members, options ...Option) *Value[int] {
	return &Value[int]{untyped: fromMembers("count of "+members.Name(), members, typeOf[int](members.DB()), storing(members.Count), options)}
}

func fromMembers(name string, members database.Members, t *valueType, compute func(address), options []Option) anyValue {
	v := configured(members.DB(), t, compute, append([]Option{Name(name), madeFrom(members.Name())}, options...)).(*value)
	v.node.upstream = signalOf(members)
	refresh := func(database.Event) { v.node.invalidate() }
	v.stops = append(v.stops, members.Added().Subscribe(refresh, core.Derived()), members.Removed().Subscribe(refresh, core.Derived()))
	v.node.graph.inTurn(v.node.name, v.node.invalidate) // the change under way was planned without those subscriptions
	return v
}
