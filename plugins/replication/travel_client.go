// This file is the Go client's part in travel. Entity numbers and call numbers start again in each room, so nothing that
// was made for one room may reach the next:
//
//	relocate     the client's goroutine is told to move. It puts that behind the last updates, and waits
//	leaveRoom    the mirror's goroutine gets to it, fails the unanswered calls, and forgets the entities' numbers
//	relocate     goes on, and connects to the new room
//	enterRoom    that room's first update replaces every entity of the mirror

package replication

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"
)

// maxRedirects limits the addresses that a client is sent on to without being admitted.
const maxRedirects = 8

var errNotAdmitted = errors.New("the room that the client was sent to has not admitted it")

// Moved is published on a mirror's bus when its client has gone to another room, and the mirror has that room's first update.
type Moved struct{ URL string }

// URL returns the address of the client's room, which changes when it travels. [Resume] needs it.
func (c *Client) URL() string { return c.welcome.Load().url }

// A relocation is a move that waits for the mirror's goroutine.
type relocation struct {
	*move
	done chan struct{}
}

// turnTo points the dialer at another address.
func (d *dialer) turnTo(address string) error {
	from, err := url.Parse(d.url)
	if err != nil {
		return err
	}
	to, err := from.Parse(address)
	secure := func(u *url.URL) bool { return u.Scheme == "wss" || u.Scheme == "https" }
	if err != nil || secure(from) && !secure(to) {
		return fmt.Errorf("%w: the address %.200q is no URL, or lacks TLS", ErrMalformed, address)
	}
	d.url = to.String()
	return nil
}

// takeMove readies the dialer for the server that a move names.
func (d *dialer) takeMove(m *move) error {
	h := &d.hello
	if h.Ticket, h.Token, h.Holder, h.Attempt, h.Arriving = m.Ticket, "", 0, 0, m.Ticket != ""; h.Arriving {
		h.Token, h.Holder = rand.Text(), 1
	}
	return d.turnTo(m.Address)
}

// join has connect open a session, and follows redirects.
func (d *dialer) join(connect func() (*line, welcome, error)) (*line, welcome, error) {
	for range maxRedirects + 1 {
		l, w, err := connect()
		m, moved := errors.AsType[*move](err)
		if !moved {
			if err == nil && w.Address != "" {
				if err = d.turnTo(w.Address); err != nil {
					l.hangUp(err)
				}
			}
			return l, w, err
		}
		if err := d.takeMove(m); err != nil {
			return nil, welcome{}, err
		}
	}
	return nil, welcome{}, fmt.Errorf("%w: more than %d redirects", ErrLimit, maxRedirects)
}

// relocate returns a line to the room that the client has been sent to.
func (c *Client) relocate(m *move) (*line, error) {
	r := &relocation{m, make(chan struct{})}
	select {
	case c.arrived <- arrival{relocation: r}:
		c.notify()
	case <-c.ctx.Done():
	}
	select {
	case <-r.done:
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	}
	if err := c.takeMove(m); err != nil {
		return nil, err
	}
	l, w, err := c.join(func() (*line, welcome, error) { return c.retry(ticketLife, errNotAdmitted) })
	if err != nil {
		return nil, err
	}
	c.begun(l, w)
	return l, nil
}

// takeRelocation reports false for an update.
func (c *Client) takeRelocation(a arrival) bool {
	switch {
	case a.relocation == nil:
		return false
	case c.backlog.queued:
		c.backlog.updates = append(c.backlog.updates, a)
	default:
		c.leaveRoom(a.relocation)
	}
	return true
}

func (c *Client) leaveRoom(r *relocation) {
	cs, m := &c.calls, c.mirror
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, call := range cs.waiting {
		if r.Ticket != "" && call.number > r.Calls {
			call.finish(fmt.Errorf("replication: calling %v: %w", call.request.goType, ErrMoved))
		} else {
			call.finish(unanswered(call.request.goType, ErrMoved))
		}
	}
	cs.waiting, cs.numbered = nil, 0
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.numbers)
	close(r.done)
}

// enterRoom readies the mirror for the first update of another session.
func (m *mirror) enterRoom(w *welcome) {
	m.negotiate(w)
	m.replacing, m.latest, m.inbox.received = true, Update{}, 0
	m.interpolation.gaps, m.interpolation.moving = peak{}, nil
	if m.predictor != nil {
		m.predictor.enterRoom(w)
	}
}

// dropOldRoom destroys the entities of the room before, as part of the first update of the next.
func (m *mirror) dropOldRoom() {
	for i := range m.replicas {
		m.replicas[i].gone = true
	}
	m.replicas, m.replacing = slices.DeleteFunc(m.replicas, m.destroyIfGone), false
}

// enterRoom leaves the predictor no tick to go back to, so it starts again from the next update.
func (p *predictor) enterRoom(w *welcome) {
	clear(p.ticks[:])
	for n := range p.columns {
		p.columns[n].setSteps(p.mirror.columns[n].steps)
	}
	if w.Prediction != nil {
		p.delta = cmp.Or(max(time.Duration(w.Prediction.Tick), 0), p.delta)
	}
}
