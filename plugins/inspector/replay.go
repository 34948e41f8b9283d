package inspector

// A replay has no loop, and its inbox must run only where the recorded room's did. So whoever holds a
// replay's lock owns its world: a request, or the goroutine that plays it.

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
)

// A Player runs a recorded room. A *replay.Player is one.
type Player interface {
	// Room returns the room, which Seek may replace.
	Room() *app.Room
	// Ticks returns the first and the last tick of the recording.
	Ticks() (first, last uint64)
	// Step runs the next tick. At the end it returns io.EOF.
	Step() error
	// Seek goes to the end of a tick.
	Seek(ctx context.Context, tick uint64) error
}

// Replay lists a player's room, with a time line to drag, until ctx ends. Meanwhile nothing else may use the
// player. It fails if the room's name is taken. Moving in time does not need [Editable].
func (in *Inspector) Replay(ctx context.Context, player Player) error {
	r := &replay{player: player, current: newProbe(player.Room()), started: make(chan struct{}, 1)}
	listed := r.current
	if listed.replay = r; !listed.room.Replaying() {
		return errors.New("inspector: the player's room is no replay")
	}
	delta := listed.room.Pace().Delta
	if err := in.add(listed); err != nil {
		return err
	}
	defer in.remove(listed)
	defer r.end()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.started:
		}
		for ticks := time.Tick(delta); ctx.Err() == nil && r.playOn(ctx); {
			<-ticks
		}
	}
}

type replay struct {
	started chan struct{} // says that playing has been set

	mu      sync.Mutex
	player  Player
	current *probe // that of the player's room
	playing bool
	problem string // why the last move ended early
	ended   bool
}

type replayReport struct {
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	Playing bool   `json:"playing"`
	Problem string `json:"problem,omitempty"`
}

func (r *replay) report() *replayReport {
	first, last := r.player.Ticks()
	return &replayReport{first, last, r.playing, r.problem}
}

func (r *replay) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
}

// ask is [probe.ask] for a replay.
func (r *replay) ask(fn func(*probe) (any, error)) (result any, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return nil, app.ErrStopped
	}
	return fn(r.current)
}

// look runs an endpoint as the inbox of a live room would.
func (r *replay) look(answer endpoint, asked request) (any, error) {
	return r.ask(func(p *probe) (result any, err error) {
		panicked := p.db.Guard(func() {
			result, err = answer(p, asked)
			p.db.Settle()
		})
		return result, cmp.Or(panicked, err)
	})
}

// playOn runs a tick if the replay is playing, and reports whether it still is.
func (r *replay) playOn(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.playing {
		r.arrive(ctx, r.player.Step())
	}
	return r.playing
}

// arrive follows a move that has ended with err. The world of a room that has failed is closed, so it goes back to the tick before.
func (r *replay) arrive(ctx context.Context, err error) {
	if r.playing = r.playing && err == nil; err != nil && !errors.Is(err, io.EOF) {
		r.problem = err.Error()
	}
	if room := r.player.Room(); isDone(room) || room.Err() != nil {
		first, _ := r.player.Ticks()
		if err := r.player.Seek(ctx, max(room.Now().Tick, first+1)-1); err != nil {
			r.problem = cmp.Or(r.problem, err.Error())
		}
		r.playing = false
	}
	if room := r.player.Room(); room != r.current.room {
		next := newProbe(room)
		next.id, next.replay = r.current.id, r // keys mean what they meant at that tick
		r.current = next
	}
}

// move answers a request to seek, to play or to pause.
func (in *Inspector) move(w http.ResponseWriter, asked *http.Request) {
	query := asked.URL.Query()
	listed, err := in.find(query)
	if err == nil && listed.replay == nil {
		err = refuse(http.StatusConflict, "the room is live, and no replay")
	}
	if err != nil {
		reply(w, nil, err)
		return
	}
	r := listed.replay
	status, err := r.ask(func(*probe) (any, error) {
		if query.Has("tick") {
			first, last := r.player.Ticks()
			tick, err := strconv.ParseUint(query.Get("tick"), 10, 64)
			if err != nil || tick < first || tick > last {
				return nil, refuse(http.StatusBadRequest, "tick is %.40q: want a whole number from %d to %d", query.Get("tick"), first, last)
			}
			ctx := context.WithoutCancel(asked.Context()) // a move that was cut short would leave the world at no tick that was asked for
			r.problem = ""
			r.arrive(ctx, r.player.Seek(ctx, tick))
		}
		if r.playing = query.Get("play") == "true"; r.playing && len(r.started) == 0 {
			r.started <- struct{}{}
		}
		return r.current.status(request{})
	})
	reply(w, status, err)
}
