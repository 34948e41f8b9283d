package replication

import (
	"fmt"
	"reflect"
	"slices"
	"sort"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An Emitter sends clients the events of type T. It is for the goroutine that owns the world.
//
// An event is copied at once, and goes with the client's next update, so the client has the state of that
// tick when it hears of it. Each client gets its events and replies in the order they were made. Inside a
// loop or a callback an event is queued like one on a bus, so a failed transaction sends none.
type Emitter[T any] struct {
	emitter
	value *T
}

// EmitterOf returns an emitter for an [Event] of the server's schema. It panics if the schema has no such event.
func EmitterOf[T any](s *Server) *Emitter[T] {
	value := new(T)
	return &Emitter[T]{s.newEmitter(value), value}
}

// To sends an event to one client. One that is dropped gets it when it reconnects, and none gets it twice.
// If there is no such client, nothing is sent.
func (e *Emitter[T]) To(client ID, event T) {
	*e.value = event
	e.emit(audience{client: client})
}

// ToAll is [Emitter.To] for each client that has joined.
func (e *Emitter[T]) ToAll(event T) {
	*e.value = event
	e.emit(audience{all: true})
}

// ToViewers sends an event to the clients that have an entity in view at their next update or, if it has
// been destroyed by then, had it in view at their last. A client that is dropped sees nothing, and does not get it later.
// An entity that is spawned and destroyed between two updates has no viewers.
func (e *Emitter[T]) ToViewers(entity core.Key, event T) {
	*e.value = event
	e.emit(audience{entity: entity})
}

// An audience says who gets a message. It has one of its fields set.
type audience struct {
	all    bool
	client ID
	entity core.Key
}

// An emitter is the part of an Emitter that does not depend on its type.
type emitter struct {
	server   *Server
	number   int
	variable reflect.Value
}

func (s *Server) newEmitter(pointer any) emitter {
	value := variable(pointer)
	n := slices.IndexFunc(s.catalog.events, func(m messageType) bool { return m.goType == value.Type() })
	if n < 0 {
		panic(fmt.Sprintf("replication: the schema has no event %[1]v: add Event[%[1]v]()", value.Type()))
	}
	return emitter{s, n, value}
}

func (e *emitter) emit(to audience) {
	s := e.server
	defer e.variable.SetZero()
	if len(s.sessions) == 0 {
		return
	}
	m, err := s.newMessage(s.catalog.events[e.number].body, e.variable)
	if err != nil {
		s.db.Report(fmt.Errorf("replication: the event %v is not sent: %w", e.variable.Type(), err))
		return
	}
	m.kind, m.event, m.to = eventMessage, e.number, to
	s.emitting.Call(m)
}

// allocatedKey returns the key that a name stands for. The key of a destroyed entity stays as it is.
func (s *Server) allocatedKey(key core.Key) core.Key {
	if allocated, ok := s.db.Resolve(key); ok {
		return allocated
	}
	return key
}

func (s *Server) newEmitting() *database.Deferred[*message] {
	return database.NewDeferred(s.db, "an event for clients", s.address)
}

// address puts an event where its audience will find it.
func (s *Server) address(m *message) {
	s.resolveNames(m)
	s.stamp(m)
	switch {
	case m.to.all:
		for _, to := range s.seats {
			s.enqueue(to, m)
		}
	case m.to.entity.IsZero():
		s.enqueue(s.sessions[m.to.client], m)
	default:
		s.forViewers.add(m)
		s.wakeIn(s.period)
	}
}

// viewerEvents are those of ToViewers that some connected client has not been offered yet. All clients share the
// list, so that an event costs the loop the same however many there are.
type viewerEvents struct {
	messages []*message // composers read parts of it, so its elements are never written again
	bytes    int
}

// add makes room by dropping the oldest, which only a client that is far behind still waits for.
func (v *viewerEvents) add(m *message) {
	v.messages, v.bytes = append(v.messages, m), v.bytes+m.size()
	for v.bytes > maxOutbox {
		v.dropFirst()
	}
}

func (v *viewerEvents) dropFirst() {
	v.messages, v.bytes = v.messages[1:], v.bytes-v.messages[0].size()
	if len(v.messages) == 0 {
		v.messages = nil
	}
}

// after returns those that were made after the message with a stamp.
func (v *viewerEvents) after(stamp uint64) []*message {
	return v.messages[sort.Search(len(v.messages), func(i int) bool { return v.messages[i].stamp > stamp }):]
}

// trim drops those that every connected client has been offered.
func (v *viewerEvents) trim(seats []*session) {
	if len(v.messages) == 0 {
		return
	}
	offered := v.messages[len(v.messages)-1].stamp
	for _, s := range seats {
		if s != nil && s.conn != nil {
			offered = min(offered, s.outbox.offered)
		}
	}
	for len(v.messages) != 0 && v.messages[0].stamp <= offered {
		v.dropFirst()
	}
}
