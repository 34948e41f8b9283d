package inspector

import (
	"net/http"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

const (
	usualTicks       = 3
	mostTicks        = 100
	mostSpans        = 20_000
	longestRecording = time.Minute
)

// A recording is the spans of the next few ticks in which something happens. It
// ends by itself, so a page that is closed never leaves a world traced.
type recording struct {
	progress
	room  *app.Room
	until time.Time
	now   uint64 // the tick of the last span that was seen

	spans   []span
	idle    span        // the system whose turn it is, until it causes something
	reading core.SpanID // the last event of an instrument, whose subscribers are idle too
}

type progress struct {
	Serial int    `json:"serial"` // counts a room's recordings
	Wanted int    `json:"wanted"`
	Ticks  int    `json:"ticks"`
	Length int    `json:"length"`          // grows with the spans
	Ended  string `json:"ended,omitempty"` // why, once it has
}

type span struct {
	core.Span
	tick      uint64
	recipient *core.AnySubscriber // of an event
}

func (p *probe) record(r request) (any, error) {
	ticks, err := r.number("ticks", usualTicks, 1, mostTicks)
	if err != nil {
		return nil, err
	}
	serial := 1
	if p.recording != nil {
		serial += p.recording.Serial
		p.recording.end("stopped")
		p.untrace()
	}
	rec := &recording{progress: progress{Serial: serial, Wanted: ticks}, room: p.room, until: time.Now().Add(longestRecording)}
	p.recording = rec
	p.stopTrace = p.db.Hub().Trace(func(s core.Span) {
		if rec.Ended != "" {
			return
		}
		if rec.note(s); rec.Ended != "" {
			p.db.Hub().Post(p.untrace) // a hook must not touch the world
		}
	})
	return rec.progress, nil
}

func (p *probe) stopRecording(request) (any, error) {
	if p.recording == nil {
		return nil, errNoRecording
	}
	p.recording.end("stopped")
	p.untrace()
	return p.recording.progress, nil
}

var errNoRecording = refuse(http.StatusNotFound, "nothing has been recorded")

func (p *probe) untrace() {
	if p.stopTrace != nil && p.recording.Ended != "" {
		p.stopTrace()
		p.stopTrace = nil
	}
}

func (r *recording) end(why string) {
	if r.Ended == "" {
		r.Ended = why
	}
}

func (r *recording) note(s core.Span) {
	if tick := r.room.Now().Tick; tick != r.now {
		r.now = tick
		switch {
		case r.Ticks == r.Wanted:
			r.end("complete")
		case !r.room.Paused() && time.Now().After(r.until):
			r.end("timeout")
		}
	}
	switch {
	case r.Ended != "", s.Type == core.SpanWrite: // those are of the entities that somebody has open
	case s.Type == core.SpanSkip && s.Cause == r.idle.ID, s.Type == core.SpanHandOff && s.Cause == r.reading:
	case s.Type == core.SpanEvent && isInstrument(s.Name):
		r.reading = s.ID
	case s.Type == core.SpanRun && (s.Cause == 0 || s.Cause == r.reading):
		r.idle = span{Span: s, tick: r.now}
	default:
		if s.Cause == r.idle.ID && s.Cause != 0 {
			r.keep(r.idle)
			r.idle = span{}
		}
		r.keep(span{s, r.now, r.room.DB().Hub().Recipient()})
	}
}

func (r *recording) keep(s span) {
	if len(r.spans) == mostSpans {
		r.end("full")
		return
	}
	if len(r.spans) == 0 || r.spans[len(r.spans)-1].tick != s.tick {
		r.Ticks++
	}
	r.spans = append(r.spans, s)
	r.Length++
}

// isInstrument reports whether a stream tells of the loop rather than the world.
func isInstrument(stream string) bool { return stream == "timings" || stream == "overruns" }
