package inspector

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const (
	patience    = 5 * time.Second // for a room to begin on a request
	mostWaiting = 4               // requests in one room's inbox
)

var errSilent = refuse(http.StatusGatewayTimeout,
	"the room did not answer in %v: it is busy, has not started, or is manual and not being stepped", patience)

// A probe is the inspector's end in one room. It adds no system, and until it is
// asked something it listens only for overruns. All but ask and stopped are for
// the room's loop.
type probe struct {
	room    *app.Room
	db      *database.DB
	editor  *core.Actor
	waiting chan struct{}
	replay  *replay // nil for a live room
	id      string  // tells this world from any that had its name before

	stopwatch
	undoStack
	writes    writeLog
	recording *recording // the latest, if any
	stopTrace func()     // nil unless a recording is tracing the world
}

func newProbe(room *app.Room) *probe {
	p := &probe{room: room, db: room.DB(), waiting: make(chan struct{}, mostWaiting), id: rand.Text()}
	p.writes.probe = p
	p.editor = p.db.Hub().NewActor("the inspector")
	room.Overruns().Subscribe(p.noteOverrun)
	return p
}

// stopped is false for a replay, which outlasts its rooms.
func (p *probe) stopped() bool { return p.replay == nil && isDone(p.room) }

func isDone(room *app.Room) bool {
	select {
	case <-room.Done():
		return true
	default:
		return false
	}
}

// ask runs fn through the room's inbox. If it gives up, fn never runs.
//
// It differs from [app.Call] in that a request keeps its place until the room has
// taken it, even if nobody waits any more. Otherwise a page that polls a stalled
// room would fill the inbox, and turn away the program's own posts.
func (p *probe) ask(ctx context.Context, fn func() (any, error)) (result any, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case p.waiting <- struct{}{}:
	case <-ctx.Done():
		return nil, errSilent
	}
	var claimed atomic.Bool
	answered := make(chan struct{})
	if err := p.room.Post(func() {
		if <-p.waiting; claimed.CompareAndSwap(false, true) {
			defer close(answered)
			defer survive(&err)
			result, err = fn()
		}
	}); err != nil {
		<-p.waiting
		return nil, err
	}
	failure := errSilent
	select {
	case <-answered:
	case <-ctx.Done():
	case <-p.room.Done():
		failure = app.ErrStopped
	}
	if claimed.CompareAndSwap(false, true) {
		return nil, failure
	}
	<-answered
	return result, err
}

type statusReport struct {
	Tick      uint64        `json:"tick"`
	Elapsed   time.Duration `json:"elapsed"`
	Paused    bool          `json:"paused"`
	Entities  int           `json:"entities"`
	Inbox     int           `json:"inbox"`
	Recording progress      `json:"recording,omitzero"`
	World     string        `json:"world"`
	Undo      string        `json:"undo,omitempty"`
	Replay    *replayReport `json:"replay,omitempty"`
}

func (p *probe) status(request) (any, error) {
	p.keepTiming()
	now := p.room.Now()
	report := statusReport{Tick: now.Tick, Elapsed: now.Elapsed, Paused: p.room.Paused(), Entities: p.db.Count(), Inbox: p.room.InboxDepth()}
	report.World, report.Undo = p.id, p.nextUndo()
	if p.replay != nil {
		report.Replay, report.Paused = p.replay.report(), !p.replay.playing
	}
	if p.recording != nil {
		report.Recording = p.recording.progress
	}
	return report, nil
}
