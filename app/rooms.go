package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/fx"
)

// ErrRoomExists says that a room of that name is open, or being opened.
var ErrRoomExists = errors.New("app: a room of that name is open already")

// Rooms keeps many isolated rooms by name. One that stops, or fails, is
// forgotten and leaves the others running. Its methods are safe on any
// goroutine.
type Rooms struct {
	common []fx.Option
	busy   sync.WaitGroup // rooms being opened, and open ones being watched

	mu     sync.Mutex
	byName map[string]*Room // nil while being opened
	opened []*Room
	closed bool
}

// NewRooms returns a set of rooms that all get the common options. Services that
// they share go among those, through [fx.Supply], and must be safe for
// concurrent use.
func NewRooms(common ...fx.Option) *Rooms {
	return &Rooms{common: slices.Clone(common), byName: map[string]*Room{}}
}

// Open is the function [Open], with the common options and then these.
func (rs *Rooms) Open(ctx context.Context, name string, options ...fx.Option) (*Room, error) {
	if err := rs.claim(name); err != nil {
		return nil, err
	}
	var r *Room
	defer func() { // also if a constructor panics
		if r == nil {
			rs.forget(name)
			rs.busy.Done()
		}
	}()
	r, err := Open(ctx, slices.Concat(rs.common, options, []fx.Option{Name(name)})...)
	if err != nil {
		return nil, err
	}
	rs.mu.Lock()
	rs.byName[name], rs.opened = r, append(rs.opened, r)
	closed := rs.closed
	rs.mu.Unlock()
	go func() {
		defer rs.busy.Done()
		<-r.Done()
		rs.mu.Lock()
		defer rs.mu.Unlock()
		rs.sweep(r)
	}()
	if closed {
		return nil, errors.Join(errRoomsClosed, r.Close())
	}
	return r, nil
}

var errRoomsClosed = explanation{"app: the rooms have been closed", ErrStopped}

func (rs *Rooms) claim(name string) error {
	if err := checkName("room", name); err != nil {
		return err
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.closed {
		return errRoomsClosed
	}
	if r, taken := rs.byName[name]; taken && (r == nil || !rs.sweep(r)) {
		return fmt.Errorf("%w: %q", ErrRoomExists, name)
	}
	rs.byName[name] = nil
	rs.busy.Add(1)
	return nil
}

func (rs *Rooms) forget(name string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.byName, name)
}

// sweep forgets r if it is done, and reports whether it is.
func (rs *Rooms) sweep(r *Room) bool {
	if !r.isDone() {
		return false
	}
	if rs.byName[r.name] == r {
		delete(rs.byName, r.name)
		rs.opened = slices.DeleteFunc(rs.opened, func(other *Room) bool { return other == r })
	}
	return true
}

func (r *Room) isDone() bool { return isClosed(r.done) }

// Get returns the open room of that name.
func (rs *Rooms) Get(name string) (*Room, bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.byName[name]; r != nil && !r.isDone() {
		return r, true
	}
	return nil, false
}

// List returns the open rooms, oldest first.
func (rs *Rooms) List() []*Room {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(rs.opened), (*Room).isDone)
}

// Close closes every room, newest first, refuses new ones, and returns all their
// errors.
func (rs *Rooms) Close() error {
	rs.mu.Lock()
	rs.closed = true
	rs.mu.Unlock()
	var errs []error
	for _, r := range slices.Backward(rs.List()) {
		errs = append(errs, r.Close())
	}
	rs.busy.Wait()
	return errors.Join(errs...)
}
