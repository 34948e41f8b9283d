package commits

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// mostHeld is how many events one stream of [Durable] may hold back.
const mostHeld = 1 << 20

// Durable returns a stream that repeats the events of one of the room's streams, each once the tick that it was published in is
// durable. So whoever observes or pipes it never hears of something that a crash can undo. A crash may lose the events that
// are held back, and they are not repeated after it.
//
// It is for the goroutine that owns the world; a system's constructor is a good place. It panics if a copy of an event
// would alias; see [core.Cloner]. If more than 1,048,576 events wait for the store, the stream ends, and the room's
// error handler is told.
func Durable[T any](l *Log, stream *core.Stream[T]) (durable *core.Stream[T], stop func()) {
	clone, err := core.Cloner[T]()
	if err != nil {
		panic(fmt.Sprintf("commits: Durable cannot hold back the events of %s: %v", stream.Name(), err))
	}
	var held []T
	source := core.NewSource[T](l.room.DB().Hub(), "durable "+stream.Name())
	r := &relay{log: l, name: stream.Name()}
	r.publishFirst = func() {
		event := held[0]
		held[0], held = *new(T), held[1:]
		source.Publish(event)
	}
	unsubscribe := stream.Subscribe(func(event T) {
		if clone != nil {
			event = clone(event)
		}
		held = append(held, event)
		r.hold()
	})
	r.end = func() {
		unsubscribe()
		source.Close()
		held = nil
	}
	l.relays = append(slices.Clip(l.relays), r)
	return source.Stream(), r.stop
}

// A relay is the part of a stream of [Durable] that does not depend on its type.
type relay struct {
	log               *Log
	name              string
	records           []uint64 // for each event that is held, the record that it waits for
	publishFirst, end func()
}

func (r *relay) hold() {
	if r.records = append(r.records, r.log.awaited()); len(r.records) > mostHeld {
		r.stop()
		r.log.room.DB().Report(fmt.Errorf("commits: the durable stream of %s has ended, because more than %d events waited for the store", r.name, mostHeld))
	}
}

func (r *relay) awaits(record uint64) bool {
	return len(r.records) != 0 && r.records[len(r.records)-1] == record
}

func (r *relay) release(through uint64) {
	for len(r.records) != 0 && r.records[0] <= through {
		r.records = r.records[1:]
		r.publishFirst()
	}
}

func (r *relay) stop() {
	r.log.relays = slices.DeleteFunc(slices.Clone(r.log.relays), func(other *relay) bool { return other == r })
	r.records = nil
	r.end()
}
