package commits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// ErrNotFound says that no entity has a name: it has never been through a [Gate], or has been destroyed.
var ErrNotFound = errors.New("there is no such entity")

// An ElsewhereError says that [Gate.Bring] did nothing, because another room has the entity or is about to.
type ElsewhereError struct{ Room string }

func (e *ElsewhereError) Error() string {
	return fmt.Sprintf("it is in room %q, or on its way there", e.Room)
}

// Arrived is published on a room's bus when an entity has come through its [Gate], with all below it. It is
// live, so any system may react to it. It is not published for an entity that [Gate.Bring] creates.
type Arrived struct {
	Key  core.Key // in this world
	Name core.Key
	From string // the room that sent it, or empty if it had been put away
}

// errStale says that an entry has changed since it was read, or is about to.
var errStale = errors.New("the entry is out of date")

// Bring makes sure that the entity with a name is in this room, and returns its key once that is durable. The entity may have been put
// away, be on its way here, or be here already. If another room has it, the error has an [ElsewhereError]. Of several calls at once, in any rooms and
// processes, only those in one room succeed.
//
// If no entity has the name, create runs on the loop, as a [database.DB.Transact], and must spawn one with that name. If create is nil, the
// error has [ErrNotFound].
//
// If the store fails or ctx ends, the entity may arrive all the same. Calling Bring again is always safe. Any goroutine may call it
// but the room's own.
func (g *Gate) Bring(ctx context.Context, name core.Key, create func() error) (key core.Key, err error) {
	unlock, err := g.names.lock(ctx, name)
	if err == nil {
		defer unlock()
		for err = errStale; errors.Is(err, errStale); {
			key, err = g.tryToBring(ctx, name, create)
		}
	}
	if err != nil {
		return core.Key{}, fmt.Errorf("commits: cannot bring %v into room %q: %w", name, g.log.name, err)
	}
	return key, nil
}

func (g *Gate) tryToBring(ctx context.Context, name core.Key, create func() error) (core.Key, error) {
	if err := g.log.admit(ctx); err != nil {
		return core.Key{}, err
	}
	if err := g.log.inbox.check(); err != nil { // a room that has stopped must not take the entry
		return core.Key{}, err
	}
	limited, cancel := g.limited(ctx)
	defer cancel()
	at, err := locate(limited, g.store, name)
	if err == nil && at.Status == nowhere && create == nil {
		err = g.log.room.Do(ctx, func() error {
			if !g.db.Alive(name) && g.visits[name] == nil {
				return ErrNotFound
			}
			return nil
		})
	}
	if err == nil && at.Room == "" {
		at, err = at.replace(limited, g.store, location{Status: forRoom, Room: g.log.name, Parcel: at.Parcel})
	}
	switch {
	case errors.Is(err, ErrConflict):
		return core.Key{}, errStale
	case err != nil:
		return core.Key{}, err
	case at.Room != g.log.name:
		return core.Key{}, &ElsewhereError{at.Room}
	}
	return Call(ctx, g.log, func() (core.Key, error) {
		if err := g.admit(at, create); err != nil || g.db.Alive(name) {
			return g.keyOf(name), err
		}
		return core.Key{}, errors.New("a system destroyed it, or had it leave, as soon as it came")
	})
}

// admit begins the visit that an entry which names this room calls for, unless that has been done. The name must have been locked
// since before the entry was read.
func (g *Gate) admit(at location, create func() error) (err error) {
	name := core.KeyFromBits(at.Name)
	switch v := g.visits[name]; {
	case v == nil:
	case v.Ended && v.record > g.log.published:
		return errStale
	case v.taken != nil:
		return fmt.Errorf("an entity that could not leave waits to come back: %w", ErrNameTaken)
	case !v.covers(at):
	case v.Ended || !g.db.Alive(name):
		return errStale
	default:
		if at.Status == forRoom { // the room was killed before it had stored the next revision
			g.list(&visit{Name: v.Name, Revision: v.Revision})
		}
		return nil
	}
	g.note(&visit{Name: at.Name, Revision: at.given()}) // first, because a subscriber may send the entity on
	g.removed = append(g.removed, name)
	switch {
	case len(at.Parcel) != 0:
		if err = g.arrivals.Run(arrival{name, at.Parcel, at.From}); err != nil {
			err = fmt.Errorf("it cannot be spawned, so it is put away: %w", err)
		}
	case g.db.Alive(name):
	case create == nil:
		err = ErrNotFound
	default:
		err = g.db.Transact(func() error {
			if err := create(); err != nil || !g.keyOf(name).IsZero() {
				return err
			}
			return errors.New("create did not spawn it: use database.Named")
		})
	}
	if err != nil {
		g.note(&visit{Name: at.Name, Revision: at.given(), Ended: true, Parcel: at.Parcel, quiet: true})
	}
	return err
}

// unpack spawns a parcel's entities. A panic in an unmarshaller or a migration is an error like any other: if it stopped the room, the
// same parcel would stop it again at each start.
func (g *Gate) unpack(name core.Key, parcel []byte, from string) (err error) {
	g.db.Hold() // so that subscribers run outside the guard
	defer g.db.Release()
	panicked := g.db.Guard(func() { _, err = g.log.recorder.Import(parcel) })
	if err = cmp.Or(panicked, err); err == nil {
		app.BusOf[Arrived](g.db).Publish(Arrived{Key: g.keyOf(name), Name: name, From: from})
	}
	return err
}

// startReceiving starts the goroutine that lets in the entities which are sent to the room.
func (g *Gate) startReceiving(scope *app.Scope) error {
	ctx, cancel := context.WithCancel(scope.Context())
	var receiver sync.WaitGroup
	receiver.Go(func() {
		for pause := firstPause; ctx.Err() == nil; {
			err := g.receive(ctx)
			if err == nil {
				pause = firstPause
				continue
			}
			known := ctx.Err() != nil || errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUncertain) || errors.Is(err, app.ErrStopped)
			if !known && pause < longestPause && 2*pause >= longestPause { // once for each outage that lasts
				g.log.report(fmt.Errorf("commits: room %q cannot receive entities, and keeps trying: %w", g.log.name, err))
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
			pause = min(2*pause, longestPause)
		}
	})
	scope.Defer(func() {
		cancel()
		receiver.Wait()
	})
	return nil
}

func (g *Gate) receive(ctx context.Context) error {
	if err := g.log.admit(ctx); err != nil {
		return err
	}
	names, err := g.store.Await(ctx, g.log.name)
	if err != nil {
		return err
	}
	return forEach(names, func(name core.Key) error {
		unlock, err := g.names.lock(ctx, name)
		if err != nil {
			return err
		}
		defer unlock()
		limited, cancel := g.limited(ctx)
		defer cancel()
		at, err := locate(limited, g.store, name)
		if err != nil || at.Status != forRoom || at.Room != g.log.name {
			return err
		}
		return g.log.Do(ctx, func() error {
			switch err := g.admit(at, nil); {
			case errors.Is(err, ErrNameTaken):
				return err
			case err != nil && !errors.Is(err, errStale) && !errors.Is(err, ErrNotFound):
				g.db.Report(fmt.Errorf("commits: %v has come from room %q: %w", name, at.From, err))
			}
			return nil
		})
	})
}

// nameLocks lets one goroutine at a time bring an entity into the room.
type nameLocks struct {
	mu    sync.Mutex
	locks map[core.Key]chan struct{} // each is closed when its name is unlocked
}

func (n *nameLocks) lock(ctx context.Context, name core.Key) (unlock func(), err error) {
	for {
		n.mu.Lock()
		unlocked := n.locks[name]
		if unlocked == nil {
			break
		}
		n.mu.Unlock()
		select {
		case <-unlocked:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	defer n.mu.Unlock()
	if n.locks == nil {
		n.locks = map[core.Key]chan struct{}{}
	}
	n.locks[name] = make(chan struct{})
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		close(n.locks[name])
		delete(n.locks, name)
	}, nil
}

func (n *nameLocks) isLocked(name core.Key) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.locks[name] != nil
}
