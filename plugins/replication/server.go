package replication

import (
	"context"
	"fmt"
	"math"
	"slices"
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
	schema   Schema
	catalog  *catalog
	dialects map[string]*dialect // by fingerprint
	room     *app.Room
	db       *database.DB

	// What connections use.
	ctx      context.Context // done when the server has stopped
	cancel   context.CancelCauseFunc
	arrivals chan *connection
	mu       sync.Mutex
	door     door
	hinted   sync.Once // that a middleware is in the way
	handlers sync.WaitGroup

	// What the loop uses.
	clock    time.Duration // the room's time, except that it never goes back
	seats    []*session    // nil where free
	sessions map[ID]*session
	tokens   map[tokenHash]*session
	owners   *owners
	kicks    []kick
	travel   travel
	inlets   []inlet
	input    reader
	tape     tape

	shown    []Interest
	due      []*session
	cache    cache
	selector selector
	pool     pool
	priority func(ID, core.Key) float64 // nil for the default

	histories []*history

	answerers    []*handler // by request; nil for one that has none
	emitting     *database.Deferred[*message]
	forViewers   viewerEvents
	stamped      uint64     // counts the messages
	history      uint64     // counts the restores and rewinds
	showsDurable CommitLog  // nil unless updates wait for it
	owed         []*session // those that are due their last update, and have replies that wait for a commit
	kicked       kickReasons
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
	dialects, err := dialectsOf(catalog, config.earlier)
	if err != nil {
		return nil, err
	}
	if err := checkPace(catalog, room.Pace()); err != nil {
		return nil, err
	}
	db := room.DB()
	s := &Server{
		config: config, schema: slices.Clone(schema), catalog: catalog, dialects: dialects, room: room, db: db,
		sessions: map[ID]*session{}, tokens: map[tokenHash]*session{},
		owners: ownersOf(db), inlets: catalog.inlets(db), shown: []Interest{Everything()},
	}
	columns, err := catalog.columns(db)
	if err != nil {
		return nil, err
	}
	if s.allowsTravel {
		s.travel.init(db)
	}
	s.door.maxIdle, s.door.maxActive = s.maxClients+256, 2*s.maxClients+16 // with room for those that reconnect
	s.arrivals = make(chan *connection, s.door.maxActive)
	s.cache.init(db, columns, s.owners, s.inherits)
	s.cache.marksHeirs = s.inherits.owner && catalog.tickInput() >= 0
	s.selector.init(&s.cache)
	s.pool.init(&s.cache, room.Wake)
	s.answerers, s.emitting = make([]*handler, len(catalog.requests)), s.newEmitting()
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
	s.selector.everything = groups.New(s.db, groups.WithAny(handles(s.cache.columns)...))
	scope.Defer(s.selector.everything.Release)
	scope.Defer(s.db.History().Subscribe(s.markUndone, core.Derived()))
	s.owners.start(scope)
	s.startTape(scope)
	s.startTravel(scope)
	return nil
}

func (s *Server) stop() {
	s.finishRound()
	s.endKicked(len(s.kicks))
	s.mu.Lock()
	s.cancel(ErrStopped)
	s.mu.Unlock()
	s.handlers.Wait()
	s.seats = nil
	clear(s.sessions)
	clear(s.tokens)
	s.closeCache()
}

// closeCache stops following the world, which is not needed while there is no session.
func (s *Server) closeCache() {
	s.finishRound()
	s.selector.unfollow(math.MaxUint64)
	s.cache.close()
}

// wakeIn has a room that ticks on demand do so in time.
func (s *Server) wakeIn(d time.Duration) { s.room.WakeAt(s.room.Now().Elapsed + d) }

// sendLast shows how the game ended, unless that was in the middle of a tick. It runs
// before the other systems stop, so their interests still work.
func (s *Server) sendLast(step core.Step) {
	if s.room.Err() != nil {
		return
	}
	s.finishRound()
	for _, to := range s.seats {
		if to != nil && to.conn != nil && to.ending == 0 && to.conn.hasRoom() {
			s.addLast(to)
		}
	}
	s.sendRound(step)
}

// send gives an update to each client whose turn it is, and which can take one.
func (s *Server) send(step core.Step) {
	if len(s.sessions) == 0 {
		return
	}
	for _, h := range s.histories {
		h.record(step)
	}
	s.finishRound()
	now, share := time.Now(), max(s.period, min(step.Delta, time.Second))
	s.forViewers.trim(s.seats)
	waiting := false
	for _, to := range s.seats {
		if to == nil || to.conn == nil || to.ending != 0 {
			continue
		}
		beat := int64((s.clock + to.stagger) / s.period)
		if beat == to.beat || !to.conn.ready(now) || s.budget != 0 && !to.credit.refill(s.budget, s.clock, share) && !s.hasMail(to) {
			waiting = true
			continue
		}
		to.beat = beat
		s.due = append(s.due, to)
	}
	if waiting {
		s.wakeIn(s.period) // by when every client is due, so that the room can then sleep
	}
	s.sendRound(step)
}

// addLast makes a client due for its last update, however recent its previous one is.
func (s *Server) addLast(to *session) {
	to.credit.bytes = float64(s.budget)
	s.due = append(s.due, to)
	if s.releaseDurable(to); len(to.undurable) != 0 {
		s.owed = append(s.owed, to)
	}
}

// sendRound sends the updates that are due, and the last ones of the clients that have been
// kicked, whose connections it then ends.
func (s *Server) sendRound(step core.Step) {
	s.finishRound()
	kicked := len(s.kicks) // an interest may add to them
	for _, k := range s.kicks {
		if k.session.conn.hasRoom() {
			s.addLast(k.session)
		}
	}
	s.startRound(step)
	if s.sendOwed(step); kicked != 0 {
		s.finishRound()
		s.endKicked(kicked)
	}
}

// endKicked ends the connections of the first n kicks.
func (s *Server) endKicked(n int) {
	for _, k := range s.kicks[:n] {
		k.late.Stop()
		k.session.conn.end(k.reason)
		s.rememberKick(k.session, k.reason)
	}
	s.kicks = slices.Delete(s.kicks, 0, n)
}
