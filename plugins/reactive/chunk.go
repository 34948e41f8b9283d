package reactive

import (
	"errors"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ToChunks returns the logic of a system that is handed the members whose component was
// written, many at a time, like a batch. It is [ToData] over [Values] without a call for
// each member. A loop that wrote a whole archetype gives one chunk, and scattered writes
// give short ones.
//
// values has one value for each key. Both slices are the world's own memory: fn must neither
// modify nor keep them. The system cannot [Collect].
//
//go:noinline
func ToChunks[T any](members database.Members, component *database.Component[T], fn func(keys []core.Key, values []T), options ...Option) app.Logic {
	return toChunks(members, component, fn == nil, options, func(r *reactor) func() {
		return database.SubscribeRuns(component, func(run database.Run[T]) {
			r.eachChunk(run.Keys, func(from, to int) { fn(run.Keys[from:to:to], run.Values[from:to:to]) })
		}, r.as())
	})
}

func toChunks(members database.Members, component resident, missing bool, options []Option, subscribe func(*reactor) (stop func())) app.Logic {
	k := kind{name: "ToChunks", members: true}
	mustHandle(k, missing)
	return system(k, members, options, func(r *reactor) error {
		if r.collects {
			return errors.New("reactive: ToChunks cannot Collect, since a chunk is the world's own memory: use ToData")
		}
		if err := checkResident(r.db, component); err != nil {
			return err
		}
		r.atStop(subscribe(r))
		return nil
	})
}

// eachChunk calls fn with each longest stretch of keys that the system runs for.
func (r *reactor) eachChunk(keys []core.Key, fn func(from, to int)) {
	for next := 0; next < len(keys) && !r.stopped && r.listening(); next++ {
		for next < len(keys) && !r.takes(keys[next]) {
			next++
		}
		if next == len(keys) {
			return
		}
		from := next
		for next++; next < len(keys) && r.takes(keys[next]); {
			next++
		}
		r.actor.Act()
		r.db.Protect(func() { fn(from, next) })
	}
}

func (r *reactor) takes(key core.Key) bool {
	return r.members.Contains(key) && !r.db.Doomed(key) && r.holds(key)
}
