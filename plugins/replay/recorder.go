package replay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// Record returns the plugin "replay", which does what [Attach] does and provides the *[Recorder]. One serves any number of rooms.
func Record(path string, options ...Option) *app.Plugin {
	options = slices.Clone(options)
	return app.NewPlugin("replay", app.Service(func(room *app.Room) (*Recorder, error) { return Attach(room, path, options...) }))
}

// A Recorder records one room.
type Recorder struct {
	config
	room   *app.Room
	path   string
	output output // nil in a replay

	// What the loop uses.
	stopRoom      func() // ends the room's part in recording
	encoder       *encoder
	sums          *checksums    // nil unless frames are being recorded
	unchecked     int           // ticks since the last check
	snapshotAt    time.Duration // the room's uptime at the last snapshot
	sinceSnapshot int           // bytes
}

// An output takes a recording's records on the loop.
type output interface {
	// begin takes the start of the file.
	begin(head []byte) error
	// snapshot may keep the record.
	snapshot(record []byte, uptime time.Duration) error
	frame(record []byte) error
	// end takes the last record, or nil if the recording is broken off.
	end(record []byte) error
	// save puts what there is on the disk. Any goroutine may call it.
	save() error
}

// Attach has a room that is yet to start recorded in a file, from the end of its Startup phase until it stops. "{room}" in the
// path stands for the room's name. A file that is there already is kept, under its name with ".1" added, or the next free number.
//
// It adds the system "replay.record". The room does not start if the file cannot be made, or the world cannot be saved. A later
// failure ends the recording, and goes to the room's error handler. In a replay, nothing is recorded.
func Attach(room *app.Room, path string, options ...Option) (*Recorder, error) {
	r := &Recorder{config: configure(options), room: room, path: strings.ReplaceAll(path, "{room}", url.PathEscape(room.Name())), encoder: newEncoder()}
	switch {
	case r.err != nil:
		return nil, fmt.Errorf("replay: %w", r.err)
	case path == "":
		return nil, errors.New("replay: the path of the recording is empty")
	case room.Replaying():
	case r.last != 0:
		r.output = &ring{path: r.path, span: r.last, maxBytes: r.maxBytes}
	default:
		r.output = &stream{path: r.path, maxBytes: r.maxBytes}
	}
	if r.output != nil {
		var err error
		if r.stopRoom, err = room.Record(r.write, r.changed); err != nil {
			return nil, fmt.Errorf("replay: %w", err)
		}
	}
	logic := app.Logic{Run: func(core.Step) { room.Fail(r.cannotRecord(r.begin())) }, Stop: r.stop}
	return r, room.Add("replay.record", logic, app.In(app.Startup), app.Last(), app.Priority(-600), app.SkipInReplay())
}

// Path returns the path of the file. Any goroutine may call it.
func (r *Recorder) Path() string { return r.path }

// Save puts the recording on the disk as far as the last whole tick, and waits for that. Any goroutine may call it, also after the room
// has stopped. With [Last], each call makes a new file; see [Attach] for what becomes of the one before.
func (r *Recorder) Save() error {
	if r.output == nil {
		return nil
	}
	return r.cannotRecord(r.output.save())
}

func (r *Recorder) cannotRecord(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("replay: cannot record to %s: %w", r.path, err)
}

func (r *Recorder) begin() error {
	head, err := json.Marshal(header{Room: r.room.Name(), Build: thisBuild(), Labels: r.labels})
	if err != nil {
		return err
	}
	if r.sums, err = newChecksums(r.room.DB(), r.saving); err != nil {
		return fmt.Errorf("%w (give such options to replay.Saving)", err)
	}
	if err = r.output.begin(slices.Concat([]byte(magic), []byte{formatVersion}, r.encoder.text(headerRecord, string(head)))); err == nil {
		err = r.takeSnapshot()
	}
	if err != nil {
		return errors.Join(err, r.finish(nil))
	}
	return nil
}

func marshalWorld(db *database.DB, saving []snapshots.Option) ([]byte, error) {
	return snapshots.Marshal(db, append(slices.Clip(saving), snapshots.WithUnsaved())...)
}

// takeSnapshot must follow a check, so that the next has only the changes since the snapshot.
func (r *Recorder) takeSnapshot() error {
	world, err := marshalWorld(r.room.DB(), r.saving)
	if err != nil {
		return err
	}
	r.snapshotAt, r.sinceSnapshot = r.room.Uptime(), 0
	return r.output.snapshot(r.encoder.snapshot(r.room.Now().Tick, world, r.sums.components, r.room.SnapshotFrame()), r.snapshotAt)
}

func (r *Recorder) changed() (changed bool) {
	r.attempt(func() (err error) {
		changed, err = r.sums.update()
		return err
	})
	return changed
}

func (r *Recorder) write(frame *app.Frame) {
	if frame.Kind != app.InboxFrame || len(frame.Inputs)+len(frame.Unrecorded) != 0 {
		r.attempt(func() error { return r.writeFrame(frame) })
	}
}

// attempt ends the recording, and not the room, if fn fails.
func (r *Recorder) attempt(fn func() error) {
	if r.sums == nil {
		return
	}
	var err error
	panicked := r.room.DB().Guard(func() { err = fn() }) // a component's MarshalBinary may panic
	if err = cmp.Or(panicked, err); err != nil {
		r.room.DB().Report(r.cannotRecord(errors.Join(err, r.finish(nil))))
	}
}

func (r *Recorder) writeFrame(frame *app.Frame) error {
	const partsInMemory = 4 // so that dropping the oldest leaves most of the recording
	if frame.Kind == app.TickFrame {
		r.unchecked++
	}
	whole := r.room.Err() == nil // a room that fails skips the rest of its tick
	due := whole && (r.room.Uptime()-r.snapshotAt >= r.snapshotEvery || r.last != 0 && r.sinceSnapshot > r.maxBytes/partsInMemory)
	checked := due || whole && (r.unchecked >= r.checkEvery || len(frame.Unrecorded) != 0)
	var changes []change
	if checked {
		if _, err := r.sums.update(); err != nil {
			return err
		}
		changes, r.unchecked = r.sums.take(), 0
	}
	record := r.encoder.frame(r.room.Now().Tick, frame, checked, changes)
	r.sinceSnapshot += len(record)
	if err := r.output.frame(record); err != nil || !due {
		return err
	}
	return r.takeSnapshot()
}

func (r *Recorder) finish(lastRecord []byte) error {
	r.stopRoom()
	r.sums.close()
	r.sums = nil
	return r.output.end(lastRecord)
}

func (r *Recorder) stop() {
	if r.sums == nil {
		r.stopRoom()
		return
	}
	var failure string
	if err := r.room.Err(); err != nil {
		failure = err.Error()
	}
	err := r.finish(r.encoder.text(endRecord, failure))
	if err == nil && failure != "" {
		if err = r.output.save(); err == nil {
			r.room.Logger().Info("the failure is recorded", "file", r.path)
		}
	}
	if err != nil {
		r.room.DB().Report(r.cannotRecord(err))
	}
}
