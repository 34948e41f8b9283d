package app

import (
	"context"

	"go.uber.org/fx"
)

// Open builds a room from the same options as [New], in an fx app of its own,
// and starts it. However the room stops, that app stops with it, before the room
// is [Room.Done]. ctx limits only the start. Open installs no signal handlers.
func Open(ctx context.Context, options ...fx.Option) (*Room, error) {
	var r *Room
	container := fx.New(fx.Module("room", fx.Invoke(func(room *Room) {
		r, room.done = room, make(chan struct{})
	})), wire(options))
	err := container.Err()
	if err == nil {
		err = container.Start(ctx)
	}
	if r == nil {
		return nil, err
	}
	finish := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), container.StopTimeout())
		defer cancel()
		r.Fail(container.Stop(ctx))
		close(r.done)
	}
	if err != nil {
		r.halt()
		finish()
		return nil, err
	}
	go func() {
		<-r.finished
		finish()
	}()
	return r, nil
}
