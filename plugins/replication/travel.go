// This file is the server's part in taking a player to another room. The rooms share no secret and exchange no message,
// because the ticket's hash travels in the entity, as a component:
//
//	Travel       gives the entity a ticket, and has the caller send it by whatever gate the room has
//	seeOff       finds the entity gone, and ends the session with the address and the ticket
//	admitTicket  in the other room, finds the entity with that ticket, takes the ticket away, and seats the client under its old ID
//
// Until the entity has arrived, that room drops the client's connections, and the client tries again.

package replication

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

const (
	maxAddress = 2 << 10
	minToken   = 26 // characters of a token that a travelling client has chosen
	// ticketLife is how long a room waits for the player of an entity that has come, and a client for its entity.
	ticketLife = 30 * time.Second
)

// errNotArrived has no Cause, so the client tries again.
var errNotArrived = errors.New("no entity has come with that ticket")

// AllowTravel lets clients leave by [Server.Travel], and arrive from other rooms. Give it to the servers at both ends.
func AllowTravel() Option { return func(c *config) { c.allowsTravel = true } }

// A move sends a client to another server. It is the error that ends the connection, and its JSON is the moveMessage.
type move struct {
	Address string `json:"address"`
	Ticket  string `json:"ticket,omitempty"` // empty if the client is to show its credentials there
	Calls   uint64 `json:"calls,omitempty"`  // the number of the client's last call that has run
}

func (m *move) Error() string { return fmt.Sprintf("%v: %s", ErrMoved, printable(m.Address)) }
func (m *move) Unwrap() error { return ErrMoved }

// Redirect returns an error with which an [Authenticate] hook sends a client to another address, such as that of the room which has its
// character. The client shows its credentials there. The address is a URL, which may be relative to the one that the client has dialled.
func Redirect(address string) error {
	if err := checkAddress(address); err != nil {
		return err
	}
	return &move{Address: address}
}

func checkAddress(address string) error {
	if _, err := url.Parse(address); err != nil || address == "" || len(address) > maxAddress {
		return fmt.Errorf("the address %.200q is not a URL of 1 to %d bytes", address, maxAddress)
	}
	return nil
}

// A ticket is the component of an entity whose player is following it.
type ticket struct {
	Hash   tokenHash
	Client ID
	User   string
}

// travel is a server's record of who comes and goes. It belongs to the loop.
type travel struct {
	tickets  *database.Component[ticket] // nil without AllowTravel
	holders  *groups.Group
	issued   map[ID]ticket              // for each session, what Travel gives its entity
	lapses   map[core.Key]time.Duration // by holder, when the server stops waiting for its player
	forwards map[tokenHash]forward      // by the token of a session that has moved, for a client that has not heard so

	recordIssue func(ticket)
	recordVoid  func(core.Key)
}

type forward struct {
	*move
	user   string
	lapses time.Duration
}

// A departure is a call of Travel whose client is yet to be told.
type departure struct {
	move
	entity core.Key
}

func (t *travel) init(db *database.DB) {
	t.tickets = database.Register[ticket](db, database.Name("replication.Ticket"))
	t.issued, t.lapses, t.forwards = map[ID]ticket{}, map[core.Key]time.Duration{}, map[tokenHash]forward{}
}

func (s *Server) startTravel(scope *app.Scope) {
	if !s.allowsTravel {
		return
	}
	t, in := &s.travel, s.tape.inlet
	t.holders = groups.New(s.db, groups.With(t.tickets))
	scope.Defer(t.holders.Release)
	t.recordIssue = app.Recordable(in, "ticket", func(issued ticket) { t.issued[issued.Client] = issued })
	t.recordVoid = app.Recordable(in, "void ticket", s.removeTicket)
}

// issueTicket makes a new session's ticket now, and not in Travel, so that a replay of the game's logic finds the same one.
func (s *Server) issueTicket(to *session) {
	if s.allowsTravel {
		to.onward = fmt.Sprint(uint64(to.id), ".", rand.Text())
		s.travel.issued[to.id] = ticket{hashToken(to.onward), to.id, to.user}
		s.travel.recordIssue(s.travel.issued[to.id])
	}
}

// voidTicket is removeTicket for the system "replication.receive", which a replay does not run.
func (s *Server) voidTicket(holder core.Key) {
	s.travel.recordVoid(holder)
	s.removeTicket(holder)
}

func (s *Server) removeTicket(holder core.Key) {
	s.travel.tickets.Remove(holder)
	for _, session := range s.sessions {
		if session.departure != nil && session.departure.entity == holder {
			session.departure = nil
		}
	}
}

// Travel has the client that is an entity's [Owner] follow it to another room. It calls send, which must take the entity
// there, and returns its error. address is the URL of that room's server, and may be relative to the one that the client has dialled:
//
//	err := server.Travel(hero, "cave", func() error { return gate.Send(hero, "cave") })
//
// The client gets its outstanding replies and a last update, and is [Left] with [ErrMoved]. Once the entity has arrived, the client is [Joined]
// there with the same ID and user, so it owns the entity already. If the entity is still here in the next tick, as after a transaction
// that failed, the client stays too. An entity whose owner has no session is only sent.
func (s *Server) Travel(entity core.Key, address string, send func() error) error {
	key, _ := s.db.Writable(entity)
	owner, _ := s.owners.component.Get(key)
	session := s.sessions[owner.Client]
	err := checkAddress(address)
	switch {
	case err != nil:
	case !s.allowsTravel:
		err = errors.New("the server lacks the option AllowTravel")
	case session == nil || session.ending != 0:
		return send()
	case session.departure != nil && (!s.db.Alive(session.departure.entity) || s.db.Held()):
		err = errors.New("its player is following an entity already")
	}
	if err != nil {
		return fmt.Errorf("replication: %v cannot travel: %w", entity, err)
	}
	s.cancelDeparture(session)
	s.travel.tickets.Set(key, s.travel.issued[session.id])
	session.departure = &departure{move{Address: address, Ticket: session.onward}, key}
	if err := send(); err != nil {
		s.cancelDeparture(session)
		return err
	}
	s.room.Wake()
	return nil
}

func (s *Server) cancelDeparture(session *session) {
	if session.departure != nil {
		s.travel.tickets.Remove(session.departure.entity)
		session.departure = nil
	}
}

// seeOff sends a client after its entity, once that has gone and the client's replies are durable.
func (s *Server) seeOff(session *session) {
	switch d := session.departure; {
	case d == nil || session.ending != 0:
	case s.db.Alive(d.entity):
		s.voidTicket(d.entity)
	case len(session.undurable) == 0:
		d.Calls = session.lastCall
		s.travel.forwards[session.token] = forward{&d.move, session.user, s.clock + ticketLife}
		s.putOut(session, &d.move)
	}
}

// forwarded ends the connection of a client that comes back to a session which has moved, and reports whether it has.
func (s *Server) forwarded(c *connection) bool {
	f, ok := s.travel.forwards[hashToken(c.hello.Token)]
	if ok = ok && (c.hello.Ticket != "" || f.user == c.user); ok {
		c.end(f.move)
	}
	return ok
}

// ticketOf returns the entity that a client is expected to follow here.
func (s *Server) ticketOf(client ID) (core.Key, ticket, bool) {
	if s.allowsTravel {
		for _, key := range s.owners.owned[client] {
			if t, ok := s.travel.tickets.Get(key); ok && t.Client == client {
				return key, t, true
			}
		}
	}
	return core.Key{}, ticket{}, false
}

// admitTicket takes a hello that has not been through the hook. Its token is one that the client has chosen, so that the
// client can resume the session even if the welcome is lost.
func (s *Server) admitTicket(c *connection) {
	digits, _, _ := strings.Cut(c.hello.Ticket, ".")
	number, _ := strconv.ParseUint(digits, 10, 64)
	id, hash := ID(number), hashToken(c.hello.Ticket)
	key, t, expected := s.ticketOf(id)
	seated, resumed := s.sessions[id], s.tokens[hashToken(c.hello.Token)]
	switch {
	case !s.allowsTravel:
		c.end(fmt.Errorf("%w: this room takes no travellers", ErrDenied))
	case len(c.hello.Token) < minToken:
		c.end(fmt.Errorf("%w: a ticket needs a token of at least %d characters", ErrMalformed, minToken))
	case resumed != nil && resumed.ticket == hash:
		c.user = resumed.user
		s.resume(c)
	case resumed != nil || seated != nil && seated.ticket == hash:
		c.end(fmt.Errorf("%w: the ticket has been used", ErrDenied))
	case c.hello.Holder != 0 && !c.hello.Arriving:
		c.end(ErrExpired)
	case !expected || t.Hash != hash || seated != nil: // the last is a client that is back before its old session has gone
		c.end(errNotArrived)
	case len(s.sessions) >= s.maxClients:
		c.end(ErrFull)
	default:
		s.voidTicket(key)
		c.user = t.User
		s.join(c, id, c.hello.Token)
	}
}

// expireTickets has the players leave who have not followed their entities in time, and voids
// the tickets of entities that have changed hands.
func (s *Server) expireTickets() {
	t := &s.travel
	if t.holders == nil {
		return
	}
	for token, f := range t.forwards {
		if s.clock >= f.lapses {
			delete(t.forwards, token)
		}
	}
	for key := range t.lapses {
		if !t.tickets.Has(key) {
			delete(t.lapses, key)
		}
	}
	if t.holders.Count() == 0 {
		return
	}
	for _, key := range slices.Collect(t.holders.All()) {
		held, ok := t.tickets.Get(key)
		if !ok { // a handler of Left has removed the entity
			continue
		}
		if _, known := t.lapses[key]; !known {
			t.lapses[key] = s.clock + ticketLife
		}
		switch owner, _ := s.owners.component.Get(key); {
		case owner.Client != held.Client:
			s.voidTicket(key)
		case s.clock < t.lapses[key]:
			s.wakeIn(t.lapses[key] - s.clock)
		case s.sessions[held.Client] == nil:
			s.voidTicket(key)
			s.publishLeft(Left{held.Client, held.User, ErrExpired})
		}
	}
}
