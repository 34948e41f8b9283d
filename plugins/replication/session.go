package replication

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// A session is a client, across its connections. It belongs to the loop.
type session struct {
	id        ID
	user      string
	token     tokenHash
	seat      int
	allowance *allowance
	conn      *connection   // nil while it is dropped
	expires   time.Duration // if it is
	ending    Cause         // if it is to leave in the next tick
	holder    uint64        // counts the clients that have had it: see Resume
	attempt   uint64        // the holder's latest to reconnect
	ticket    tokenHash     // that it came with, if any
	onward    string        // the ticket that it will be given if it travels
	departure *departure    // nil unless it is about to follow an entity

	dialect       *dialect // of its latest connection
	takesMessages bool     // likewise
	inputs        tickInputs
	recordedSeen  time.Duration // inputs.seen, as a recording last had it
	outbox        outbox
	lastCall      uint64 // the number of the holder's latest call that has run
	undurable     []undurableReply
	lastCommits   []*commit // that its last update waits for

	credit  credit
	view    view
	job     job
	keyOf   func(number uint64) core.Key
	shown   []Interest
	apart   bool          // shown replaces the server's
	stagger time.Duration // by which its updates are early
	beat    int64         // the period of its last update
}

// Sessions are found by a token's hash, so that timing says nothing of tokens.
type tokenHash [sha256.Size]byte

func hashToken(token string) tokenHash { return sha256.Sum256([]byte(token)) }

// A kick is a connected session that is owed its last update.
type kick struct {
	session *session
	reason  error
	late    *time.Timer // ends the connection if no tick comes, as in a paused room
}

// Kick puts a client out. The client gets a last update, with what has been written up to
// the kick, and is then shown the reason. One of more than 4,000 bytes may be cut, and then ends in "…".
// No more of its inputs are published, and it is [Left] by the next tick. Kick reports
// false if there is no such client.
func (s *Server) Kick(client ID, reason string) bool {
	session, ok := s.sessions[client]
	if !ok || session.ending != 0 {
		return ok
	}
	s.putOut(session, fmt.Errorf("%w: %s", ErrKicked, reason))
	return true
}

// putOut ends a session after a last update. It takes an error that has a Cause.
func (s *Server) putOut(session *session, err error) {
	if session.conn == nil || !session.conn.synced { // one that has been shown nothing is shown nothing now
		s.expel(session, err)
		return
	}
	end := session.conn.end
	session.ending, _ = errors.AsType[Cause](err)
	s.kicks = append(s.kicks, kick{session, err, time.AfterFunc(goodbye, func() { end(err) })})
	s.room.Wake()
}

// expel takes an error that has a Cause.
func (s *Server) expel(session *session, err error) {
	if session.ending == 0 {
		session.ending, _ = errors.AsType[Cause](err)
		s.rememberKick(session, err)
	}
	if session.conn != nil {
		session.conn.end(err)
	}
	s.room.Wake()
}

// receive publishes what clients have done since the last tick.
func (s *Server) receive(step core.Step) {
	s.clock += step.Delta
	if s.tape.inlet.Replay() {
		return
	}
	for _, id := range s.owners.takeInherited() {
		if _, _, expected := s.ticketOf(id); !expected && s.sessions[id] == nil && len(s.owners.owned[id]) != 0 {
			s.publishLeft(Left{Client: id, Cause: ErrExpired})
		}
	}
	s.expireTickets()
	for _, session := range s.seats {
		if session != nil && s.ctx.Err() == nil { // a handler may have removed this system
			s.attend(session, step)
		}
	}
	for range len(s.arrivals) {
		s.admit(<-s.arrivals)
	}
}

func (s *Server) attend(session *session, step core.Step) {
	s.releaseDurable(session)
	s.seeOff(session)
	if c := session.conn; c != nil {
		if c.local != nil {
			c.local.deliver()
		}
		ended := c.ctx.Err() != nil // asked first, so that no input sent before the end is missed
		session.inputs.follow(step)
		for n := len(c.inputs); n > 0 && session.ending == 0 && session.departure == nil; n-- {
			message := <-c.inputs
			if kept, err := s.takeTickInput(session, message, step); err != nil {
				s.expel(session, err)
			} else if !kept {
				s.publishOrExpel(session, message)
			}
		}
		if message := session.inputs.due(step); message != nil && session.ending == 0 && session.departure == nil {
			s.publishOrExpel(session, message)
		}
		if s.tape.noteSeen(session); ended && session.ending == 0 {
			if session.ending, _ = errors.AsType[Cause](context.Cause(c.ctx)); session.ending == 0 {
				s.drop(session)
			}
		}
	}
	switch {
	case s.ctx.Err() != nil:
	case session.ending != 0:
		if len(s.kicks) != 0 { // before Left, whose handlers take away what the client owns
			s.db.Settle()
			s.sendRound(step)
		}
		if s.ctx.Err() == nil {
			s.dismiss(session, session.ending)
		}
	case session.conn != nil:
	case s.clock >= session.expires:
		s.dismiss(session, ErrExpired)
	default:
		s.wakeIn(session.expires - s.clock)
	}
}

func (s *Server) publishOrExpel(from *session, message []byte) {
	s.tape.noteSeen(from)
	if err := s.publish(from, message); err != nil {
		s.expel(from, err)
	}
	s.db.Settle() // as between posts: the next input finds what this one has caused
}

// publish decodes an input on the loop, where the keys in it can be looked up.
func (s *Server) publish(from *session, message []byte) error {
	r := &s.input
	*r = reader{data: message, key: from.keyOf}
	if bytes.HasPrefix(message, []byte{extendedMessage, callMessage}) {
		r.take(2)
		return s.answer(from, r)
	}
	number := r.uint() - 1
	if number >= uint64(len(from.dialect.inputNumbers)) {
		r.fail("the schema has no such input")
		return r.err
	}
	inlet := s.inlets[from.dialect.inputNumbers[number]]
	defer inlet.value.SetZero()
	if inlet.decode(r, inlet.value); r.finish() == nil {
		s.tape.input(from.id, from.dialect.inputNumbers[number])
		inlet.publish(from.id)
	}
	return r.err
}

func (s *Server) drop(session *session) {
	session.conn, session.expires = nil, s.clock+s.reconnect
	s.tape.dropped(Dropped{session.id, session.user})
	app.BusOf[Dropped](s.db).Publish(Dropped{session.id, session.user})
	s.db.Settle()
}

func (s *Server) dismiss(session *session, cause Cause) {
	s.seats[session.seat] = nil
	delete(s.sessions, session.id)
	delete(s.tokens, session.token)
	delete(s.travel.issued, session.id)
	if len(s.sessions) == 0 {
		s.closeCache()
	}
	s.publishLeft(Left{session.id, session.user, cause})
}

// publishLeft settles first, so that the client owns what earlier handlers gave it.
func (s *Server) publishLeft(left Left) {
	s.db.Settle()
	s.tape.left(left)
	app.BusOf[Left](s.db).Publish(left)
	s.db.Settle()
}

func (s *Server) admit(c *connection) {
	switch {
	case c.ctx.Err() != nil: // it gave up waiting
	case c.hello.Token != "" && s.forwarded(c):
	case c.hello.Ticket != "":
		s.admitTicket(c)
	case c.hello.Token != "":
		s.resume(c)
	case len(s.sessions) >= s.maxClients:
		c.end(ErrFull)
	default:
		s.join(c, s.newID(), rand.Text())
	}
}

func (s *Server) join(c *connection, id ID, token string) {
	session := &session{
		id: id, user: c.user, token: hashToken(token), beat: -1, holder: 1,
		seat: slices.Index(s.seats, nil), allowance: s.newAllowance(),
	}
	if c.hello.Ticket != "" {
		session.ticket, session.attempt = hashToken(c.hello.Ticket), c.hello.Attempt
	}
	if session.seat < 0 {
		session.seat, s.seats = len(s.seats), append(s.seats, nil)
	}
	session.stagger = stagger(session.seat, s.period)
	session.keyOf = func(number uint64) core.Key {
		s.finishRound()
		s.cache.readChanges() // the entity may have died since the last update, and a rewind given its key to another
		return session.view.key(number)
	}
	s.seats[session.seat], s.sessions[session.id], s.tokens[session.token] = session, session, session
	s.attach(session, c, token)
	s.issueTicket(session)
	s.tape.joined(Joined{session.id, session.user})
	app.BusOf[Joined](s.db).Publish(Joined{session.id, session.user})
	s.db.Settle()
}

func (s *Server) resume(c *connection) {
	session := s.tokens[hashToken(c.hello.Token)]
	if session == nil || session.user != c.user || session.ending != 0 {
		c.end(s.whyGone(c))
		return
	}
	switch {
	case c.hello.Holder == 0:
		s.finishRound() // a composer may have its outbox
		session.holder++
		session.outbox.restart()
		session.lastCall, session.undurable = 0, nil
	case c.hello.Holder != session.holder: // it never heard that it was replaced
		c.end(ErrReplaced)
		return
	case c.hello.Attempt <= session.attempt: // the network has delayed this one
		c.end(errStaleAttempt)
		return
	}
	session.attempt = c.hello.Attempt
	if session.conn != nil { // the client may notice a loss before the server does
		session.conn.end(ErrReplaced)
		if s.drop(session); session.ending != 0 { // a subscriber kicked it
			c.end(s.whyGone(c))
			return
		}
	}
	s.attach(session, c, c.hello.Token)
	s.tape.reconnected(Reconnected{session.id, session.user})
	app.BusOf[Reconnected](s.db).Publish(Reconnected{session.id, session.user})
	s.db.Settle()
}

func (s *Server) attach(to *session, c *connection, token string) {
	to.conn, to.credit = c, credit{bytes: math.Inf(1)} // which refill cuts to one update's share
	to.dialect, to.takesMessages, to.outbox.offered = c.dialect, c.has(featureMessages), s.stamped
	c.admitted <- admission{to.id, token, to.holder, to.allowance}
}

// newID returns one that JavaScript's numbers can hold.
func (s *Server) newID() ID {
	for {
		var random [8]byte
		rand.Read(random[:])
		if id := ID(binary.LittleEndian.Uint64(random[:]) & maxSafeInteger); id != 0 && s.sessions[id] == nil {
			return id
		}
	}
}

// stagger spreads seats evenly over the period, however many are taken. It keeps
// them in blocks, so that a few clients share one tick's encoding and sweeps.
func stagger(seat int, period time.Duration) time.Duration {
	const block = 32
	return period * time.Duration(bits.Reverse16(uint16(seat/block))) / (math.MaxUint16 + 1)
}
