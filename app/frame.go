package app

// This file is the room's part in record and replay; plugins/replay has the rest. A run is a series of
// frames. A room that is recorded hands each one over as it ends, and a replay is given them back:
//
//	live:    tick -> inlets record what came from outside -> Frame{Delta, Inputs}
//	replay:  Frame{Delta, Inputs} -> tick -> inlets apply those inputs in place of anything new

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A FrameKind says what a room does in a [Frame]. Recordings store these numbers.
type FrameKind uint8

// The kinds of frame.
const (
	TickFrame  FrameKind = iota // a tick
	InboxFrame                  // the inbox alone, as in a room that is paused or stopping
	PhaseFrame                  // one phase, by [Room.RunPhase]
	InputFrame                  // no system runs: what was recorded between two frames, or by [Inlet.OnSnapshot], is applied
)

// A Frame is one piece of a room's run, with all that came from outside during it.
type Frame struct {
	Kind   FrameKind
	Delta  time.Duration // of a tick
	Phase  Phase         // of a PhaseFrame
	Inputs []FrameInput
	// Unrecorded describes what came from outside and is not in Inputs, such as a posted closure
	// that changed the world.
	Unrecorded []string
}

// A FrameInput is one value that came through an [Inlet].
type FrameInput struct {
	Inlet, Kind string
	Poll        int    // how often the inlet's Replay had been called in the frame
	Layout      string // of Data; see package codec
	Data        []byte
}

// ErrNotReplayed says that a frame has run, but one of its inputs could not be applied.
var ErrNotReplayed = errors.New("a recorded input was not applied")

// tape is a room's state for recording or replaying.
type tape struct {
	recorded atomic.Bool // any goroutine may read it
	write    func(*Frame)
	changed  func() bool

	frames  uint64 // counts those that have begun
	inFrame bool
	between bool   // frame has what was recorded since the last one ended
	frame   Frame  // the one that is being recorded
	packed  []byte // the memory of its inputs

	pending []FrameInput // of the frame that is being replayed; one that has been taken is zero
	refusal error        // the first input of that frame that could not be decoded

	inPost   bool // a post is running, and no command within it
	watching bool // that post is a closure; see Room.watched
	// What that closure has done, apart from its commands. It counts as having panicked until it returns.
	closureChanged, closurePanicked bool

	inlets   []*Inlet
	commands *Inlet
}

// Replay makes a [Manual] room a replay, which takes nothing from outside and has no effect there. It is
// for the plugin that reads a recording, which then calls [Room.ReplayFrame].
func Replay() Option {
	return simple("Replay", func(c *config) { c.manual, c.replaying = true, true })
}

// Replaying reports whether the room is a replay. Code with an effect outside the room, such as sending
// mail, should leave that out if so; see also [SkipInReplay]. Any goroutine may call it.
func (r *Room) Replaying() bool { return r.replaying }

// Recorded reports whether the room is being recorded. Any goroutine may call it.
func (r *Room) Recorded() bool { return r.tape.recorded.Load() }

// Record is for the plugin that records a room, and must be called before the room starts. The room calls
// write after each frame, also one that it fails in; the frame is good until write returns. It calls changed
// before and after each posted closure, to ask whether the world has changed since the last call. Both run on
// the loop, until stop is called there.
func (r *Room) Record(write func(*Frame), changed func() bool) (stop func(), err error) {
	switch {
	case r.replaying || r.state != created:
		return nil, errors.New("app: a room cannot be recorded if it is a replay, or has started")
	case r.Recorded():
		return nil, errors.New("app: the room has a recorder already")
	}
	r.tape.write, r.tape.changed = write, changed
	r.tape.recorded.Store(true)
	return func() { r.tape.recorded.Store(false) }, nil
}

// SnapshotFrame returns what a replay needs, besides a snapshot of the world, in order to begin now. It is
// for a recorder, between two frames. The frame is good until the next one begins, and replaces the last.
func (r *Room) SnapshotFrame() *Frame {
	r.tape.between = false // the snapshot has their effects
	r.beginFrame(InputFrame, 0, "")
	for _, in := range r.tape.inlets {
		if in.onSnapshot != nil {
			in.onSnapshot()
		}
	}
	r.tape.inFrame = false
	return &r.tape.frame
}

func (r *Room) beginFrame(kind FrameKind, delta time.Duration, phase Phase) {
	t := &r.tape
	if t.between {
		t.between, t.inFrame = false, true
		r.endFrame()
	}
	if t.frames++; t.recorded.Load() {
		t.reset(kind, delta, phase)
		t.inFrame = true
	}
}

func (t *tape) reset(kind FrameKind, delta time.Duration, phase Phase) {
	t.frame, t.packed = Frame{kind, delta, phase, t.frame.Inputs[:0], t.frame.Unrecorded[:0]}, t.packed[:0]
}

func (r *Room) endFrame() {
	if t := &r.tape; t.inFrame {
		if t.inFrame = false; t.recorded.Load() {
			r.Fail(r.db.Guard(func() { t.write(&t.frame) }))
		}
	}
}

func (t *tape) noteUnrecorded(what string) {
	const most = 16 // in one frame
	if len(t.frame.Unrecorded) < most && !slices.Contains(t.frame.Unrecorded, what) {
		t.frame.Unrecorded = append(t.frame.Unrecorded, what)
	}
}

// ReplayFrame runs a recorded frame in a room that has the option [Replay]. It fails like [Room.Step]. If the
// room goes on, but nothing in it took one of the inputs, the error has [ErrNotReplayed].
func (r *Room) ReplayFrame(frame *Frame) (err error) {
	if !r.replaying {
		return errors.New("app: ReplayFrame needs a room with the option app.Replay()")
	}
	t := &r.tape
	t.pending, t.refusal = append(t.pending[:0], frame.Inputs...), nil
	defer func() { t.pending = t.pending[:0] }()
	switch frame.Kind {
	case TickFrame:
		err = r.StepBy(frame.Delta)
	case PhaseFrame:
		err = r.RunPhase(frame.Phase)
	case InboxFrame:
		err = r.byHand(r.rest)
	case InputFrame:
		err = r.byHand(r.applyAllPending)
	default:
		err = fmt.Errorf("app: there is no kind of frame with the number %d", frame.Kind)
	}
	if err = cmp.Or(err, t.refusal); err != nil {
		return err
	}
	for _, left := range t.pending {
		if left.Inlet != "" {
			return fmt.Errorf("app: %w: nothing took %.200q from %.400q", ErrNotReplayed, left.Kind, left.Inlet)
		}
	}
	return nil
}

func (r *Room) applyAllPending() {
	for i, input := range r.tape.pending {
		if at := slices.IndexFunc(r.tape.inlets, func(in *Inlet) bool { return in.name == input.Inlet }); at >= 0 && !r.failed() {
			in := r.tape.inlets[at]
			r.perform(in.agent, func() { in.applyPending(i) })
		}
	}
}

// watched returns a closure that is about to be posted, made to note its call site if it changes the world or panics.
func (r *Room) watched(fn func()) func() {
	var callers [12]uintptr
	n := runtime.Callers(3, callers[:])
	return func() {
		t := &r.tape
		if !t.inFrame || !t.recorded.Load() {
			fn()
			return
		}
		t.changed()
		t.watching, t.closureChanged, t.closurePanicked = true, false, true
		defer func() {
			switch t.watching = false; {
			case t.closurePanicked:
				t.noteUnrecorded("a closure that was posted at " + callSite(callers[:n]) + " panicked")
			case t.closureChanged:
				t.noteUnrecorded("a closure that was posted at " + callSite(callers[:n]) + " changed the world")
			}
		}()
		if fn(); r.db.Held() { // it has recovered a panic inside a loop
			return
		}
		r.db.Settle()
		t.closureChanged, t.closurePanicked = t.changed() || t.closureChanged, false
	}
}

// callSite returns the innermost line of the program's own or, if a plugin's goroutine posted, the innermost of that.
func callSite(callers []uintptr) (site string) {
	here := reflect.TypeFor[Room]().PkgPath()
	frames := runtime.CallersFrames(callers)
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		line := fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(frame.File)), path.Base(frame.File), frame.Line)
		switch test := strings.HasSuffix(frame.File, "_test.go"); {
		case !test && strings.HasPrefix(frame.Function, here+"."):
		case !test && strings.HasPrefix(frame.Function, path.Dir(here)+"/plugins/"):
			site = cmp.Or(site, line)
		case strings.HasPrefix(frame.Function, "runtime."), strings.HasPrefix(frame.Function, "sync."), strings.HasPrefix(frame.Function, "net/http."):
			return cmp.Or(site, line)
		default:
			return line
		}
	}
	return site
}
