package transforms

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// The plugins provide a room's *[Space2D] or *[Space3D], as [Attach2D] and [Attach3D]
// return them, and bring [relations.Plugin] along.
var (
	Plugin2D = app.NewPlugin(name2D, relations.Plugin, app.Service(Attach2D))
	Plugin3D = app.NewPlugin(name3D, relations.Plugin, app.Service(Attach3D))
)

// Attach2D is [Of2D] for a room. On first use it adds the system "transforms.2d",
// which applies the space's [Queue] at the start of [app.Input], and has each
// push wake a room that sleeps.
func Attach2D(room *app.Room) (*Space2D, error) { return attach(Of2D(room.DB()), room) }

// Attach3D is [Attach2D] in three dimensions. Its system is "transforms.3d".
func Attach3D(room *app.Room) (*Space3D, error) { return attach(Of3D(room.DB()), room) }

func attach[T Local[T, W, V, R], W World[T, W], V Vec, R any](s *Space[T, W, V, R], room *app.Room) (*Space[T, W, V, R], error) {
	if err := s.inner.drive(room); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *space[T, W, V, R]) drive(room *app.Room) error {
	if s.driven {
		return nil
	}
	apply := app.Logic{Start: s.queue.startRecording, Run: func(core.Step) { s.queue.Apply() }}
	if err := room.Add(s.name, apply, app.In(app.Input), app.First(), app.Priority(100)); err != nil {
		return err
	}
	s.driven = true
	s.queue.setWake(room.Wake)
	return nil
}
