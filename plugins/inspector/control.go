package inspector

import (
	"context"
	"errors"
	"net/http"

	"github.com/shoal-ecs/shoal/app"
)

// A control acts on a room's loop from outside it.
type control func(context.Context, *app.Room) error

func pause(_ context.Context, room *app.Room) error { return room.Pause() }

func step(ctx context.Context, room *app.Room) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	return room.Advance(ctx)
}

func resume(_ context.Context, room *app.Room) error {
	room.Resume()
	return nil
}

// atRoom runs a control, and answers with the status that follows.
func (in *Inspector) atRoom(act control) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := in.find(r.URL.Query())
		if err == nil && p.replay != nil {
			err = refuse(http.StatusConflict, "the room is a replay: use /api/replay")
		}
		if err != nil {
			reply(w, nil, err)
			return
		}
		if err := act(r.Context(), p.room); err != nil {
			if !errors.Is(err, errSilent) && !errors.Is(err, app.ErrStopped) {
				err = refuse(http.StatusConflict, "%v", err)
			}
			reply(w, nil, err)
			return
		}
		status, err := p.ask(r.Context(), func() (any, error) { return p.status(request{}) })
		reply(w, status, err)
	})
}
