package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A Player runs a recording in a room of its own. The goroutine that calls its methods owns that room's world.
type Player struct {
	recording *Recording
	options   []fx.Option
	room      *app.Room
	comparer  *comparer // nil once the run has differed
	next      int       // the index of the frame to run
	agreed    uint64    // the tick of the last check that passed
	lacking   *frame    // the latest that has run and lacks something; may be nil
}

// Open returns a player at the start of the recording. The options are those of [app.Open], and list the plugins that the
// recorded room had. The room has that room's name, unless they give another, and is an [app.Replay].
func (r *Recording) Open(ctx context.Context, options ...fx.Option) (*Player, error) {
	named := app.NewPlugin("replay.player", app.Name(cmp.Or(r.header.Room, "main")))
	p := &Player{recording: r, options: slices.Concat([]fx.Option{named, app.Replay()}, options)}
	if err := p.begin(ctx, &r.snapshots[0]); err != nil {
		return nil, err
	}
	warnings := r.Warnings()
	for _, name := range slices.Sorted(maps.Keys(r.layouts)) {
		if _, known := p.room.DB().Component(name); known && p.comparer.compared[name] == nil {
			warnings = append(warnings, fmt.Sprintf("component %s has changed its type since, so it is not compared", name))
		}
	}
	for _, warning := range warnings {
		p.room.Logger().Warn("the recording may not replay in full", "reason", warning)
	}
	return p, nil
}

// begin gives the player a new room, at a snapshot. If it fails, the player is as it was.
func (p *Player) begin(ctx context.Context, at *snapshot) error {
	room, err := app.Open(ctx, p.options...)
	if err != nil {
		return fmt.Errorf("replay: %w", err)
	}
	var sums *checksums
	panicked := room.DB().Guard(func() { sums, err = load(room, at) })
	if err = cmp.Or(panicked, err); err != nil {
		_ = room.Close() // any error of its own is in err
		return fmt.Errorf("replay: cannot begin at tick %d: %w", at.tick, err)
	}
	if p.room != nil {
		_ = p.room.Close() // Step has returned any failure
	}
	p.room, p.next, p.agreed, p.lacking = room, at.next, at.tick, nil
	p.comparer = &comparer{checksums: sums, layouts: p.recording.layouts, compared: map[string]*summed{}, recorded: map[cell]uint32{}}
	p.comparer.matchComponents()
	return nil
}

// load restores a snapshot, unless the room has started with that very world. It then keeps what no snapshot holds, such
// as transient components.
func load(room *app.Room, at *snapshot) (*checksums, error) {
	var saving []snapshots.Option
	if recorder, ok := app.ServiceOf[*Recorder](room); ok {
		saving = recorder.saving
	}
	started, err := marshalWorld(room.DB(), saving)
	if err == nil && !bytes.Equal(started, at.world) {
		err = snapshots.Unmarshal(room.DB(), at.world, saving...)
	}
	if err != nil {
		return nil, err
	}
	// A program may have lost an inlet since. That matters only once an input comes through it.
	if err := room.ReplayFrame(&at.Frame); err != nil && !errors.Is(err, app.ErrNotReplayed) {
		return nil, err
	}
	return newChecksums(room.DB(), saving)
}

// Room returns the room. [Player.Seek] may close it, and open another.
func (p *Player) Room() *app.Room { return p.room }

// Ticks is [Recording.Ticks].
func (p *Player) Ticks() (first, last uint64) { return p.recording.Ticks() }

// Close closes the room, and returns its error.
func (p *Player) Close() error { return p.room.Close() }

// Step runs the next tick, and whatever the recorded room did before it while paused. At the end it returns [io.EOF]. If the
// room fails, as it does at a recorded panic, Step returns the room's error.
//
// If the run differs from the recorded one, Step returns a *[Difference]. The player can go on after that, but compares no more.
func (p *Player) Step() error {
	for p.next < len(p.recording.frames) {
		f := &p.recording.frames[p.next]
		p.next++
		if err := p.play(f); err != nil || f.Kind == app.TickFrame {
			return err
		}
	}
	return io.EOF
}

func (p *Player) play(f *frame) error {
	for _, what := range f.Unrecorded {
		p.lacking = f
		p.room.Logger().Warn("the recording lacks something", "tick", f.tick, "what", what)
	}
	var difference *Difference
	switch err := p.room.ReplayFrame(&f.Frame); {
	case p.room.Err() != nil:
		return fmt.Errorf("replay: tick %d: %w", f.tick, p.room.Err())
	case errors.Is(err, app.ErrStopped): // by one of its own systems
		if slices.ContainsFunc(p.recording.frames[p.next:], func(f frame) bool { return f.Kind == app.TickFrame }) {
			return p.differ(f, &Difference{how: "the room has stopped, and the recorded one went on"})
		}
		p.next = len(p.recording.frames)
		return nil
	case errors.Is(err, app.ErrNotReplayed):
		difference = &Difference{how: err.Error()}
	case err != nil:
		return fmt.Errorf("replay: tick %d: %w", f.tick, err)
	case f.checked && p.comparer != nil:
		if difference, err = p.comparer.compare(f.changes); err != nil {
			return fmt.Errorf("replay: tick %d: %w", f.tick, err)
		} else if difference == nil {
			p.agreed = f.tick
		}
	}
	if difference == nil || p.comparer == nil {
		return nil
	}
	p.comparer.close()
	p.comparer = nil
	return p.differ(f, difference)
}

func (p *Player) differ(at *frame, d *Difference) error {
	if d.Tick, d.Agreed = at.tick, p.agreed; p.lacking != nil {
		d.Unrecorded, d.UnrecordedAt = slices.Clone(p.lacking.Unrecorded), p.lacking.tick
	}
	return d
}

// Run steps to the end, flat out. It returns nil there, and otherwise the first error of [Player.Step], or ctx's.
func (p *Player) Run(ctx context.Context) error { return p.runTo(ctx, len(p.recording.frames)) }

// runTo runs the frames before an index.
func (p *Player) runTo(ctx context.Context, end int) error {
	for p.next < end {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := p.Step(); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// Seek goes to the end of a tick, forwards or backwards, and fails like [Player.Run]. Unless the player is nearer already, it opens
// a new room at the last snapshot before that tick. If the recorded room was rewound, Seek goes to the first tick with that number.
func (p *Player) Seek(ctx context.Context, tick uint64) error {
	r, end := p.recording, 0
	if first, last := r.Ticks(); tick != first {
		end = 1 + slices.IndexFunc(r.frames, func(f frame) bool { return f.Kind == app.TickFrame && f.tick == tick })
		if end == 0 {
			return fmt.Errorf("replay: there is no tick %d: the recording goes from %d to %d", tick, first, last)
		}
	}
	from := &r.snapshots[0]
	for i := range r.snapshots {
		if r.snapshots[i].next <= end {
			from = &r.snapshots[i]
		}
	}
	if p.next > end || p.next < from.next || p.room.Err() != nil {
		if err := p.begin(ctx, from); err != nil {
			return err
		}
	}
	return p.runTo(ctx, end)
}
