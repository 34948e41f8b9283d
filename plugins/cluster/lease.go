package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A lease is a node's ownership of one room, for one term.
type lease struct {
	node *Node
	key  string
	id   string // the room's
	term uint64
	// found is the record before the claim. A room that was unknown counts as retired.
	found record
	// ctx ends with the lease, and its cause is [ErrFenced] if that was taken.
	ctx context.Context
	end context.CancelCauseFunc
	// renewed is told until when nobody else can take the room.
	renewed func(until time.Time)
	// releasing says that a successor is expected.
	releasing atomic.Bool

	turn     chan struct{} // full during a write, which alone may use what follows
	record   record
	revision uint64
	doubted  time.Time // since when each write has met a conflict that no read explains
}

// read returns a room's record and revision, or zero for a room that has none. Any
// replica may answer, so they can be out of date.
func (n *Node) read(ctx context.Context, key string) (record, uint64, error) {
	stored, err := n.records.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return record{}, 0, nil
	} else if err != nil {
		return record{}, 0, err
	}
	n.directory.note(key, stored.Revision(), stored.Value(), wasRead)
	r, err := decodeRecord(key, stored.Value())
	if err != nil {
		return r, 0, final{err}
	}
	return r, stored.Revision(), nil
}

// claim takes a room. If the record has a holder, it waits to learn whether that is
// alive. accept may change the record, or refuse it.
func (n *Node) claim(ctx context.Context, room string, accept func(*record) error, renewed func(time.Time)) (*lease, error) {
	l := &lease{node: n, key: roomKey(room), renewed: renewed, turn: make(chan struct{}, 1)}
	holder, heard := rand.Text(), false
	for {
		var seen record
		if err := n.persist(ctx, func(ctx context.Context) (err error) {
			seen, l.revision, err = n.read(ctx, l.key)
			return err
		}); err != nil {
			return nil, err
		}
		if l.revision == 0 {
			seen = record{Room: room, ID: rand.Text(), Retired: true}
		}
		if seen.Holder != holder { // or else an attempt that seemed to fail did not
			if seen.Retired && n.isResuming(room) {
				return nil, errRetired
			}
			if seen.Holder != "" {
				if heard {
					return nil, fmt.Errorf("%w, at %q", ErrOwned, seen.Address)
				}
				lapsed, err := n.directory.outlast(ctx, l.key, l.revision)
				if err != nil {
					return nil, err
				}
				if heard = !lapsed; heard { // it may have been giving the room up
					continue
				}
			}
			l.found = seen
			if err := accept(&seen); err != nil {
				return nil, err
			}
			seen.Term, seen.Holder, seen.Address, seen.Lease, seen.Retired = seen.Term+1, holder, n.address, n.lease, false
		}
		err := n.attempt(ctx, 2*n.patience(), func(ctx context.Context) error { return l.swap(ctx, seen) })
		if err == nil {
			l.id, l.term = seen.ID, seen.Term
			l.ctx, l.end = context.WithCancelCause(n.ctx)
			return l, nil
		}
		if isFinal(err) || !sleep(ctx, n.patience()/10) {
			return nil, errors.Join(err, context.Cause(ctx))
		}
	}
}

// swap replaces the revision that the lease knows of.
func (l *lease) swap(ctx context.Context, next record) (err error) {
	n, data, asked := l.node, next.encode(), time.Now()
	var revision uint64
	if l.revision == 0 {
		revision, err = n.records.Create(ctx, l.key, data)
	} else {
		revision, err = n.records.Update(ctx, l.key, data, l.revision)
	}
	if err != nil {
		return err
	}
	l.record, l.revision = next, revision
	n.directory.note(l.key, revision, data, wasWritten)
	l.renewed(asked.Add(n.lease))
	return nil
}

// write changes the record, which also renews the lease. If it fails with anything
// but [ErrFenced], the change may yet be made, until the next write undoes it.
func (l *lease) write(ctx context.Context, change func(*record)) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	next := l.record
	change(&next)
	return l.node.persist(ctx, func(ctx context.Context) error {
		if l.ctx.Err() != nil {
			return final{context.Cause(l.ctx)}
		}
		err := l.swap(ctx, next)
		if isConflict(err) {
			return errors.Join(l.explain(ctx), err)
		}
		l.doubted = time.Time{}
		return err
	})
}

// explain finds out who wrote the revision that is in the way: a successor, or this
// lease by a request whose answer was lost. A read that shows neither is from a replica
// that is behind, unless that goes on: then the record is gone, or NATS has lost writes.
func (l *lease) explain(ctx context.Context) error {
	seen, revision, err := l.node.read(ctx, l.key)
	switch {
	case err != nil && !isFinal(err):
		return err
	case err == nil && revision <= l.revision:
		if l.doubted.IsZero() {
			l.doubted = time.Now()
		}
		if time.Since(l.doubted) < l.node.lease {
			return nil
		}
		l.end(fmt.Errorf("%w, or the directory has lost its entry", ErrFenced))
	case err == nil && seen.ID == l.id && seen.Term == l.term:
		l.revision, l.doubted = revision, time.Time{}
		return nil
	}
	l.end(ErrFenced)
	return final{context.Cause(l.ctx)}
}

// keep renews the lease until it ends.
func (l *lease) keep() {
	for sleep(l.ctx, l.node.patience()) {
		if err := l.write(l.ctx, func(*record) {}); isFinal(err) {
			l.end(err)
		}
	}
}

// release ends the lease, and spares the next owner the wait for it to run out.
// A room that never opened gets back what it had before the claim.
func (l *lease) release(opened, retired bool) error {
	l.releasing.Store(true)
	defer l.end(nil)
	ctx, cancel := context.WithTimeout(l.ctx, l.node.grace())
	defer cancel()
	return l.write(ctx, func(r *record) {
		r.Holder, r.Address, r.Lease, r.Retired = "", "", 0, retired
		if !opened {
			r.Retired, r.Travel, r.Sort, r.Settings = l.found.Retired, l.found.Travel, l.found.Sort, l.found.Settings
		}
	})
}
