// This file delivers events and replies once each, in order, across reconnections.
//
// They go at the end of an update, and are numbered for each session. The server keeps them until the client
// acknowledges that update, and a new connection's first update repeats what it has kept. The client skips
// the numbers that it has had:
//
//	update 7, with messages 3 and 4   arrives, but is not yet acknowledged
//	update 8, with message 5          is lost with the connection
//	the next connection's first       has messages 3, 4 and 5, and the client takes only 5

package replication

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A message is an event or a reply. Clients share it, so once it is in an outbox it changes only between rounds.
type message struct {
	kind  messageKind
	event int    // its number in the server's schema
	call  uint64 // that a reply answers
	to    audience
	stamp uint64 // orders all the messages of a server

	data   []byte       // the value, with the server's keys
	codec  *codec       // if the value holds keys, which each client has its own numbers for
	goType reflect.Type // likewise

	keys    []core.Key        // those in the value, and that of the entity whose viewers it is for
	undone  map[core.Key]bool // those of them that a restore or a rewind has since taken from their entities
	history uint64            // the server's, when undone was last brought up to date
}

// A messageKind is the start of a message on the wire. That of an event has the event's number added.
type messageKind uint64

const (
	replyMessage messageKind = iota
	refusalMessage
	eventMessage
)

// size is what a message counts for towards maxOutbox.
func (m *message) size() int {
	const overhead = 64
	return overhead + len(m.data)
}

func (s *Server) newMessage(c *codec, value reflect.Value) (*message, error) {
	w := writer{number: core.Key.Bits}
	if c.encode(&w, value); len(w.data) > maxMessage {
		return nil, fmt.Errorf("%w: it has %d bytes, and may have %d", ErrLimit, len(w.data), maxMessage)
	}
	m := &message{data: w.data}
	if c.keyed {
		m.codec, m.goType = c, value.Type()
	}
	return m, nil
}

// resolveNames puts allocated keys in place of forged ones, which only the loop can look up. It is called
// once queued spawns have been applied.
func (s *Server) resolveNames(m *message) {
	if m.to.entity = s.allocatedKey(m.to.entity); m.codec != nil {
		w := writer{number: func(key core.Key) uint64 {
			key = s.allocatedKey(key)
			m.keys = append(m.keys, key)
			return key.Bits()
		}}
		m.appendValue(&w)
		m.data = w.data
	}
	if !m.to.entity.IsZero() {
		m.keys = append(m.keys, m.to.entity)
	}
}

// appendValue writes the value with the writer's numbers for keys.
func (m *message) appendValue(w *writer) {
	if m.codec == nil {
		w.data = append(w.data, m.data...)
		return
	}
	value := reflect.New(m.goType).Elem()
	m.codec.decode(&reader{data: m.data, key: core.KeyFromBits}, value)
	m.codec.encode(w, value)
}

func (s *Server) stamp(m *message) {
	s.stamped++
	m.stamp = s.stamped
}

// An outbox is the messages that a session is owed. It belongs to the loop, which lends its batches to a composer.
type outbox struct {
	queued  []*message // that no update has had yet
	bytes   int        // of those and, as of the last update, of the batches
	offered uint64     // the stamp up to which it has been offered the events for viewers
	history uint64     // the server's, as of the last update
	batches batches
}

// batches are the messages that have been sent, and not acknowledged.
type batches struct {
	list     []batch
	numbered uint64 // the messages that have been sent
}

// A batch is the messages of one update.
type batch struct {
	update int64  // which of its connection's updates that was, from 1
	first  uint64 // the number of its first message
	data   []byte // as they are repeated, which is with an empty message in place of each event for viewers
}

var errOutboxFull = fmt.Errorf("%w: more than %d bytes of events and replies wait for the client", ErrLimit, maxOutbox)

// enqueue takes a session that may be nil. One that is being kicked still has a last update to come.
func (s *Server) enqueue(to *session, m *message) {
	if to == nil || !to.takesMessages || m.kind == eventMessage && to.dialect.eventNumbers[m.event] < 0 {
		return
	}
	o := &to.outbox
	if o.queued, o.bytes = append(o.queued, m), o.bytes+m.size(); o.bytes > maxOutbox {
		o.queued = nil
		s.expel(to, errOutboxFull)
	}
	if len(o.queued) == 1 {
		s.wakeIn(s.period)
	}
}

// restart is for a client that has taken the session over from another, and has had none of its messages.
// It gets only the events that nobody has been sent.
func (o *outbox) restart() {
	o.batches = batches{}
	o.queued = slices.DeleteFunc(o.queued, func(m *message) bool { return m.kind != eventMessage })
}

// mail is the part of a job that concerns messages.
type mail struct {
	queued, forViewers []*message
	batches            *batches
	update             int64             // which of its connection's updates the job makes
	living             map[core.Key]bool // after a restore or a rewind, which keys of the messages have an entity
}

func (m *mail) isEmpty() bool { return len(m.queued)+len(m.forViewers) == 0 }

// hasMail reports whether a session may have messages for its next update.
func (s *Server) hasMail(to *session) bool {
	return to.takesMessages && len(to.outbox.queued)+len(s.forViewers.after(to.outbox.offered)) != 0
}

// collect gives a session's job the messages for its next update.
func (s *Server) collect(to *session) {
	o, m := &to.outbox, &to.job.mail
	clear(m.queued)
	m.queued, o.queued, o.bytes = o.queued, m.queued[:0], 0
	m.forViewers, o.offered = s.forViewers.after(o.offered), s.stamped
	m.batches, m.update = &o.batches, to.conn.expected+1
	if !to.takesMessages {
		m.queued, m.forViewers, o.batches = nil, nil, batches{}
	}
	if m.living = nil; o.history != s.history {
		m.living, o.history = s.livingKeys(m), s.history
	}
	if !to.job.full {
		acknowledged := to.conn.expected - int64(to.conn.unacknowledged.Load())
		o.batches.list = slices.DeleteFunc(o.batches.list, func(b batch) bool { return b.update <= acknowledged })
	}
	for _, b := range o.batches.list {
		o.bytes += len(b.data)
	}
}

// writeMessages ends an update with its messages, if there are any.
func (c *composer) writeMessages() {
	m, full := &c.job.mail, c.job.full
	if m.batches == nil || m.isEmpty() && !full {
		return
	}
	sent, start := m.batches, len(c.out.data)
	next := batch{update: m.update, first: sent.numbered + 1}
	if full && len(sent.list) != 0 {
		next.first = sent.list[0].first
		for _, b := range sent.list {
			next.data = append(next.data, b.data...)
		}
		sent.list = nil
	}
	c.out.uint(next.first)
	c.out.data = append(c.out.data, next.data...)
	for queued, forViewers := m.queued, m.forViewers; len(queued)+len(forViewers) != 0; {
		if len(forViewers) == 0 || len(queued) != 0 && queued[0].stamp < forViewers[0].stamp {
			if at := len(c.out.data); c.writeMessage(queued[0]) {
				next.data = append(next.data, c.out.data[at:]...)
			}
			queued = queued[1:]
		} else {
			if c.numberIn(forViewers[0], forViewers[0].to.entity) != 0 && c.writeMessage(forViewers[0]) {
				next.data = append(next.data, 0)
			}
			forViewers = forViewers[1:]
		}
	}
	if m.forViewers = nil; len(next.data) == 0 {
		c.out.data = c.out.data[:start]
	} else {
		sent.list = append(sent.list, next)
	}
	clear(c.destroyed)
}

// writeMessage reports false for an event that the client's schema lacks.
func (c *composer) writeMessage(m *message) bool {
	w := writer{data: c.news[:0], number: func(key core.Key) uint64 { return c.numberIn(m, key) }}
	if m.kind != eventMessage {
		w.uint(uint64(m.kind))
		w.uint(m.call)
	} else if n := c.job.format.dialect.eventNumbers[m.event]; n >= 0 {
		w.uint(uint64(eventMessage) + uint64(n))
	} else {
		return false
	}
	m.appendValue(&w)
	c.out.uint(uint64(len(w.data)))
	c.out.data, c.news = append(c.out.data, w.data...), w.data
	c.job.mail.batches.numbered++
	return true
}
