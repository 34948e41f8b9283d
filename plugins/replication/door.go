// This file limits a server's sockets, so that those which say nothing keep no player out.
//
// A socket is idle until its hello has come, and again while it closes. Idle sockets have a
// limit of their own, and one too many closes the oldest:
//
//	arrive    it is idle, and may be closed to make room
//	enter     its hello has come: it is active, unless too many are
//	retire    its connection is over: it is idle while it says goodbye
//	leave     it is closed

package replication

import (
	"container/list"
	"sync"
)

// A door counts sockets. It is safe on any goroutine.
type door struct {
	maxIdle, maxActive int

	mu     sync.Mutex
	idle   list.List // of *connection, oldest first
	active int
}

// A standing is where one connection is counted. It is guarded by the door's mutex.
type standing struct {
	idle    *list.Element
	active  bool
	retired bool
}

func (d *door) arrive(c *connection) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.makeIdle(c)
}

func (d *door) makeIdle(c *connection) {
	if d.idle.Len() >= d.maxIdle {
		oldest, _ := d.idle.Front().Value.(*connection)
		d.forget(oldest)
		oldest.standing.retired = true
		go oldest.sever() // closing a TLS connection can wait for the peer
	}
	c.standing.idle = d.idle.PushBack(c)
}

func (d *door) forget(c *connection) {
	if c.standing.idle != nil {
		d.idle.Remove(c.standing.idle)
	}
	if c.standing.active {
		d.active--
	}
	c.standing.idle, c.standing.active = nil, false
}

func (d *door) enter(c *connection) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.standing.retired || d.active == d.maxActive {
		return false
	}
	d.forget(c)
	d.active++
	c.standing.active = true
	return true
}

func (d *door) retire(c *connection) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.standing.retired = true; c.standing.active {
		d.forget(c)
		d.makeIdle(c)
	}
}

func (d *door) leave(c *connection) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(c)
}
