package replication

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An inbox reads the events and replies at the end of a client's updates. It belongs to the mirror's goroutine.
type inbox struct {
	events    []messageType
	calls     *calls
	answered  *database.Deferred[func()] // keeps a reply behind its update, if that is queued
	received  uint64                     // the number of the last message
	destroyed map[uint64]core.Key        // by number, the entities that the update in hand has destroyed
}

func (in *inbox) init(db *database.DB, events []messageType, calls *calls) {
	in.events, in.calls = events, calls
	in.answered = database.NewDeferred(db, "a reply from the server", func(finish func()) { finish() }).Derived().OnDrop(func(finish func()) { finish() })
	in.destroyed = map[uint64]core.Key{}
}

// readMessages returns a function for each new message, which delivers it.
func (m *mirror) readMessages(r *reader) (deliveries []func()) {
	in := &m.inbox
	if len(r.data) == 0 {
		return nil
	}
	number := r.uint()
	if number == 0 || number > in.received+1 {
		r.fail("messages are missing")
	}
	for ; len(r.data) != 0; number++ {
		one := &reader{data: r.take(r.count(1)), key: m.keyInMessage}
		if number <= in.received { // it is repeated after a reconnection
			continue
		}
		if in.received = number; len(one.data) == 0 { // an event for viewers, which is not repeated
			continue
		}
		if deliver := m.readMessage(one); deliver != nil {
			deliveries = append(deliveries, deliver)
		}
		if one.err != nil {
			r.err, r.data = one.err, nil
		}
	}
	return deliveries
}

// readMessage may return nil.
func (m *mirror) readMessage(r *reader) (deliver func()) {
	kind := messageKind(r.uint())
	if kind < eventMessage {
		return m.inbox.readAnswer(r, kind)
	}
	if kind -= eventMessage; kind >= messageKind(len(m.inbox.events)) {
		r.fail("the schema has no such event")
		return nil
	}
	event := &m.inbox.events[kind]
	value := reflect.New(event.goType)
	if event.body.decode(r, value.Elem()); r.finish() != nil {
		return nil
	}
	return event.publisher(m.db, value.Interface())
}

func (in *inbox) readAnswer(r *reader, kind messageKind) (deliver func()) {
	c := in.calls.take(r.uint())
	if c == nil { // the client has been closed
		return nil
	}
	var err error
	if kind == refusalMessage {
		err = readRefusal(r, c.request)
	} else {
		c.request.reply.decode(r, c.reply)
	}
	if r.finish() != nil {
		c.reply.SetZero()
		err = unanswered(c.request.goType, r.err)
	}
	return func() { in.answered.Call(func() { c.finish(err) }) }
}

// keyInMessage returns the key of an entity that is in view, or the one it had if this update has destroyed it.
func (m *mirror) keyInMessage(number uint64) core.Key {
	if key, ok := m.inbox.destroyed[number]; ok {
		return key
	}
	return m.key(number)
}

// deliver runs after an update is in place. Inside a loop or a callback, it queues the messages behind the update.
func (m *mirror) deliver(deliveries []func()) {
	if len(deliveries) != 0 && !m.db.Held() {
		m.db.Settle() // so that a subscriber finds derived state true
	}
	for _, deliver := range deliveries {
		deliver()
	}
}
