package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/fx"
)

// ErrRoomExists says that a room of that name is open, or being opened.
var ErrRoomExists = errors.New("app: a room of that name is open already")

// Rooms keeps many isolated rooms by name. One that stops, or fails, is
// forgotten and leaves the others running. Its methods are safe on any
// goroutine.
type Rooms struct {
	common []fx.Option
	sorts  []anySort
	busy   sync.WaitGroup // rooms being opened, and open ones being watched

	mu     sync.Mutex
	byName map[string]*Room // nil while being opened
	opened []*Room
	closed bool
}

// NewRooms returns a set of rooms that all get the common options. Services that
// they share go among those, through [fx.Supply], and must be safe for
// concurrent use. So does each [Sort] of room.
func NewRooms(common ...fx.Option) *Rooms {
	sorts, common := splitSorts(common)
	return &Rooms{common: common, sorts: sorts, byName: map[string]*Room{}}
}

// Open is the function [Open], with the common options and then these. For a room of
// some sort, give it [Sort.With].
func (rs *Rooms) Open(ctx context.Context, name string, options ...fx.Option) (*Room, error) {
	options, err := rs.withRecipe(options)
	if err != nil {
		return nil, err
	}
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
	r, err = Open(ctx, append(options, Name(name))...)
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

// Close is [Rooms.Shutdown] with no time limit.
func (rs *Rooms) Close() error { return rs.Shutdown(context.Background()) }

// Shutdown closes every room, refuses new ones, and returns all their errors. The rooms
// begin to stop newest first. Each waits for the one before it, but at most a quarter of
// a second, and all have begun within a second, so a slow room costs no other its last save.
//
// If ctx ends first, the error names each room that has not finished. Those go on stopping.
func (rs *Rooms) Shutdown(ctx context.Context) error {
	rs.mu.Lock()
	rs.closed = true
	rs.mu.Unlock()
	rooms := rs.List()
	slices.Reverse(rooms)
	for _, r := range rooms {
		if r.turn.heldByCaller() {
			panic(r.waitsForItself("Close", "use Stop"))
		}
	}
	beginStopping(ctx, rooms)
	var errs []error
	for _, r := range rooms {
		errs = append(errs, r.await(ctx))
	}
	return errors.Join(append(errs, rs.awaitOpening(ctx, rooms))...)
}

func beginStopping(ctx context.Context, rooms []*Room) {
	total := time.Second
	if deadline, ok := ctx.Deadline(); ok {
		total = min(total, time.Until(deadline)/10)
	}
	ctx, cancel := context.WithTimeout(ctx, total)
	defer cancel()
	for _, r := range rooms {
		r.Stop()
		go func() { _ = r.Close() }() // await gets its error
		select {
		case <-r.done:
		case <-time.After(total / 4):
		case <-ctx.Done():
		}
	}
}

// awaitOpening waits for the rooms that were being opened, which Open then closes itself.
// The others have been awaited already.
func (rs *Rooms) awaitOpening(ctx context.Context, others []*Room) error {
	idle := make(chan struct{})
	go func() {
		rs.busy.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(rs.byName)) {
		if r := rs.byName[name]; r == nil || !r.isDone() && !slices.Contains(others, r) {
			errs = append(errs, roomError{name, fmt.Errorf("it was being opened, and has not finished stopping: %w", context.Cause(ctx))})
		}
	}
	return errors.Join(errs...)
}
