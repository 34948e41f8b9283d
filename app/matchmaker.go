package app

// This file fills rooms of one sort with players. A seat is reserved, then taken, then left:
//
//	Reserve    picks a room and keeps seats in it, without opening it
//	Enter      opens that room if need be, and turns a reservation into a seat that is taken
//	leave      frees the seat. A room with no seat taken or reserved for MatchLimits.Idle is closed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/fx"
)

var (
	// ErrNoSeat says that a [Matchmaker] has no room with enough free seats, and may open no more.
	ErrNoSeat = errors.New("app: every room is full")
	// ErrNoRoom says that a name is not that of one of a [Matchmaker]'s rooms.
	ErrNoRoom = errors.New("app: there is no such room")
)

// MatchLimits are the limits of a [Matchmaker]. Each must be positive.
type MatchLimits struct {
	Seats int           // in each room
	Rooms int           // that may be open at once, up to 65,536
	Idle  time.Duration // how long a room stays open while it is empty, and how long a reservation lasts
}

// A Matchmaker finds players a seat in a room of one sort. It opens rooms as they are needed, and closes them
// once they have stood empty. Its methods are safe on any goroutine.
type Matchmaker struct {
	rooms   *Rooms
	limits  MatchLimits
	options []fx.Option
	matches []*match
	byName  map[string]*match

	mu sync.Mutex // guards the seats of every match
}

// A match is one of a matchmaker's rooms, open or not.
type match struct {
	name     string
	changing chan struct{} // holds a value while the room is being opened or closed

	taken    int
	reserved []time.Time // when each reservation lapses, earliest first
	idle     *time.Timer // closes the room; nil until it has first been left
	idleAt   time.Time   // when that is due
}

// NewMatchmaker returns a matchmaker whose rooms are opened in rooms with the options, such as a [Sort.With]. They
// are named prefix-1, prefix-2 and so on. So a name is enough to open one again after a restart, with what it has saved.
func NewMatchmaker(rooms *Rooms, prefix string, limits MatchLimits, options ...fx.Option) (*Matchmaker, error) {
	const mostRooms = 1 << 16
	if limits.Seats < 1 || limits.Rooms < 1 || limits.Rooms > mostRooms || limits.Idle <= 0 {
		return nil, fmt.Errorf("app: a matchmaker's limits are %+v: each must be positive, and Rooms at most %d", limits, mostRooms)
	}
	if err := checkName("room", fmt.Sprint(prefix, "-", limits.Rooms)); err != nil {
		return nil, err
	}
	m := &Matchmaker{rooms: rooms, limits: limits, options: slices.Clone(options), byName: map[string]*match{}}
	for n := range limits.Rooms {
		next := &match{name: fmt.Sprint(prefix, "-", n+1), changing: make(chan struct{}, 1)}
		m.matches, m.byName[next.name] = append(m.matches, next), next
	}
	return m, nil
}

// Join takes a seat in the first room that has one, until leave is called. It fails with [ErrNoSeat] if there is none.
func (m *Matchmaker) Join(ctx context.Context) (room *Room, leave func(), err error) {
	name, err := m.Reserve(1)
	if err != nil {
		return nil, nil, err
	}
	return m.Enter(ctx, name)
}

// Reserve keeps seats in the first room that has so many free, for players who are about to [Matchmaker.Enter] it, and returns its name.
// To give a party a room of its own, reserve every seat. Reserve never waits, so a system may call it.
func (m *Matchmaker) Reserve(seats int) (name string, err error) {
	if seats < 1 || seats > m.limits.Seats {
		return "", fmt.Errorf("app: cannot reserve %d seats: a room has from 1 to %d", seats, m.limits.Seats)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for _, match := range m.matches {
		if match.occupied(now)+seats <= m.limits.Seats {
			match.reserved = append(match.reserved, slices.Repeat([]time.Time{now.Add(m.limits.Idle)}, seats)...)
			m.closeWhenIdle(match)
			return match.name, nil
		}
	}
	return "", ErrNoSeat
}

// occupied drops the reservations that have lapsed, and counts the seats that are not free.
func (t *match) occupied(now time.Time) int {
	t.reserved = slices.DeleteFunc(t.reserved, func(lapses time.Time) bool { return !lapses.After(now) })
	return t.taken + len(t.reserved)
}

// Enter takes a seat in the room with a name, until leave is called, and opens the room if need be. It is for a player who has a
// reservation there, or is coming back, and so refuses nobody for want of a seat. For a name that is not the matchmaker's, it fails with [ErrNoRoom].
func (m *Matchmaker) Enter(ctx context.Context, name string) (room *Room, leave func(), err error) {
	match := m.byName[name]
	if match == nil {
		return nil, nil, fmt.Errorf("%w: %.200q", ErrNoRoom, name)
	}
	m.mu.Lock()
	match.occupied(time.Now())
	match.taken, match.reserved = match.taken+1, match.reserved[min(1, len(match.reserved)):]
	m.mu.Unlock()
	leave = sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		match.taken--
		m.closeWhenIdle(match)
	})
	if room, err = m.open(ctx, match); err != nil {
		leave()
		return nil, nil, err
	}
	return room, leave, nil
}

func (m *Matchmaker) open(ctx context.Context, match *match) (*Room, error) {
	select {
	case match.changing <- struct{}{}:
		defer func() { <-match.changing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if room, open := m.rooms.Get(match.name); open {
		return room, nil
	}
	room, err := m.rooms.Open(ctx, match.name, m.options...)
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrStopped) {
		loggerAmong(m.rooms.common).Error("a matchmaker cannot open a room", "room", match.name, "error", err)
	}
	return room, err
}

// closeWhenIdle starts a room's idle time anew. The caller holds mu.
func (m *Matchmaker) closeWhenIdle(match *match) {
	if match.idleAt = time.Now().Add(m.limits.Idle); match.idle != nil {
		match.idle.Reset(m.limits.Idle)
		return
	}
	match.idle = time.AfterFunc(m.limits.Idle, func() {
		match.changing <- struct{}{}
		defer func() { <-match.changing }()
		m.mu.Lock()
		idle := match.taken == 0 && !time.Now().Before(match.idleAt) // by when every reservation has lapsed
		m.mu.Unlock()
		if room, open := m.rooms.Get(match.name); open && idle {
			if err := room.Close(); err != nil {
				room.Logger().Error("the room was empty, and failed as it closed", "error", err)
			}
		}
	})
}
