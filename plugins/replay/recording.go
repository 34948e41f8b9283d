package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
)

// A File is the path of a recording.
type File string

// Load reads the whole file; see [Parse].
func (f File) Load() (*Recording, error) {
	data, err := os.ReadFile(string(f))
	if err != nil {
		return nil, fmt.Errorf("replay: %w", err)
	}
	recording, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%w (in %s)", err, f)
	}
	return recording, nil
}

// Replay is [File.Load] and then [Recording.Replay].
func (f File) Replay(ctx context.Context, options ...fx.Option) (*app.Room, error) {
	recording, err := f.Load()
	if err != nil {
		return nil, err
	}
	return recording.Replay(ctx, options...)
}

// A Recording is a recorded run. It never changes, so any number of players may share one.
type Recording struct {
	header    header
	snapshots []snapshot // at least one
	frames    []frame
	layouts   map[string]string // of the components that have checksums
	complete  bool              // it has its last record
	failure   string
	damage    error // why it is not complete
}

// Ticks returns the room's tick at the first snapshot, and at the end.
func (r *Recording) Ticks() (first, last uint64) {
	first = r.snapshots[0].tick
	if len(r.frames) == 0 {
		return first, first
	}
	return first, r.frames[len(r.frames)-1].tick
}

// Labels returns what the recorder was given as [Labels].
func (r *Recording) Labels() map[string]string { return maps.Clone(r.header.Labels) }

// Failure returns the text of the error that the recorded room failed with, or "".
func (r *Recording) Failure() string { return r.failure }

// Warnings says if the recording was cut short, or was made under other build settings than this program's. A replay logs them too.
func (r *Recording) Warnings() []string {
	warnings := otherSettings(r.header.Build)
	if !r.complete {
		_, last := r.Ticks()
		warnings = append(warnings, fmt.Sprintf("it goes only as far as tick %d: %v", last, r.damage))
	}
	return warnings
}

// Replay opens a room, runs the whole recording flat out, and returns the room for the caller to close. It fails
// like [Player.Run], and has then closed the room.
func (r *Recording) Replay(ctx context.Context, options ...fx.Option) (*app.Room, error) {
	p, err := r.Open(ctx, options...)
	if err != nil {
		return nil, err
	}
	if err := p.Run(ctx); err != nil {
		if closing := p.Close(); closing != nil && !errors.Is(err, closing) {
			err = errors.Join(err, closing)
		}
		return nil, err
	}
	return p.Room(), nil
}
