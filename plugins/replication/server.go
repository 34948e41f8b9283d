package replication

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// Plugin provides the *[Server] that [Attach] returns. If its options need
// services, give [app.Service] a constructor that calls Attach instead.
func Plugin(schema Schema, options ...Option) *app.Plugin {
	return app.NewPlugin("replication",
		app.Service(func(room *app.Room) (*Server, error) { return Attach(room, schema, options...) }),
	)
}

// A Server replicates one room. It serves HTTP on any goroutine; its other methods
// are for the one that owns the world.
type Server struct {
	config
	catalog *catalog
	room    *app.Room
	db      *database.DB

	// What connections use.
	ctx      context.Context // done when the server has stopped
	cancel   context.CancelCauseFunc
	arrivals chan *connection
	mu       sync.Mutex
	sockets  int
	handlers sync.WaitGroup

	// What the loop uses.
	clock    time.Duration // the room's time, except that it never goes back
	seats    []*session    // nil where free
	sessions map[ID]*session
	tokens   map[tokenHash]*session
	owners   *owners
	inlets   []inlet
	input    reader

	composer   composer
	see        func(core.Key)
	shown      []Interest
	everything *groups.Group
	due        []*session
	rows       []database.Rows
}

// Attach returns a room's server, and adds its systems: "replication.receive",
// first in the Input phase, "replication.send", last in Output, and
// "replication.final", last in Shutdown. It stops with the room, and tells its
// clients so.
func Attach(room *app.Room, schema Schema, options ...Option) (*Server, error) {
	config, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	catalog, err := schema.compile()
	if err != nil {
		return nil, err
	}
	db := room.DB()
	s := &Server{
		config: config, catalog: catalog, room: room, db: db,
		sessions: map[ID]*session{}, tokens: map[tokenHash]*session{},
		owners: newOwners(db), inlets: catalog.inlets(db), shown: []Interest{Everything()},
	}
	columns, err := catalog.columns(db)
	if err != nil {
		return nil, err
	}
	s.arrivals = make(chan *connection, s.maxSockets())
	s.composer.cache = cache{db: db, columns: columns, owner: s.owners.component}
	s.see, s.composer.value.number = s.composer.see, s.composer.numberOf
	s.ctx, s.cancel = context.WithCancelCause(context.Background())

	err = room.Add("replication.receive", app.Logic{Start: s.start, Run: s.receive, Stop: s.stop}, app.In(app.Input), app.First(), app.Priority(200))
	if err == nil {
		err = room.Add("replication.send", app.Task(s.send), app.In(app.Output), app.Last(), app.Priority(-100))
	}
	if err == nil {
		err = room.Add("replication.final", app.Task(s.sendLast), app.In(app.Shutdown), app.Last(), app.Priority(-100))
	}
	if err != nil {
		return nil, fmt.Errorf("replication: %w", err)
	}
	return s, nil
}

func (s *Server) start(scope *app.Scope) error {
	s.everything = groups.New(s.db, groups.WithAny(handles(s.composer.columns)...))
	scope.Defer(s.everything.Release)
	s.owners.start(scope)
	return nil
}

func (s *Server) stop() {
	s.mu.Lock()
	s.cancel(ErrStopped)
	s.mu.Unlock()
	s.handlers.Wait()
	s.seats = nil
	clear(s.sessions)
	clear(s.tokens)
	s.composer.close()
}

// wakeIn has a room that ticks on demand do so in time.
func (s *Server) wakeIn(d time.Duration) { s.room.WakeAt(s.room.Now().Elapsed + d) }

// sendLast shows how the game ended, unless that was in the middle of a tick. It runs
// before the other systems stop, so their interests still work.
func (s *Server) sendLast(step core.Step) {
	if s.room.Err() != nil {
		return
	}
	for _, to := range s.seats {
		if to != nil {
			to.beat = -1
		}
	}
	s.send(step)
}

// send gives an update to each client whose turn it is, and which can take one.
func (s *Server) send(step core.Step) {
	s.due = s.due[:0]
	for _, to := range s.seats {
		if to == nil || to.conn == nil || to.ending != 0 {
			continue
		}
		beat := int64((s.clock + to.stagger) / s.period)
		if beat == to.beat || !to.conn.ready() {
			s.wakeIn(s.period) // by when every client is due, so that the room can then sleep
			continue
		}
		to.beat, to.turn, to.asked = beat, len(s.due), s.interestsOf(to)
		s.due = append(s.due, to)
		for _, interest := range to.asked {
			if interest.radar != nil {
				interest.radar.watch(to.turn, s.owners.owned[to.id])
			}
		}
	}
	if len(s.due) == 0 {
		return
	}
	s.composer.beginRound()
	s.db.Hold()
	for _, to := range s.due {
		s.update(to, step)
	}
	s.db.Release()
	clear(s.due)
}

func (s *Server) update(to *session, step core.Step) {
	c := &s.composer
	c.begin(to.id)
	for _, key := range s.owners.owned[to.id] {
		c.see(key)
	}
	for _, interest := range to.asked {
		c.filter = interest.filter
		interest.pick(s, to, s.see)
	}
	data, fits := c.finish(<-to.conn.spare, &to.view, step, !to.conn.synced)
	if !fits {
		err := fmt.Errorf("%w: a view may have %d entities and %d bytes", ErrLimit, maxEntities, maxUpdate)
		s.db.Report(fmt.Errorf("replication: client %d: %w", to.id, err))
		s.expel(to, err)
		return
	}
	to.conn.post(data)
}
