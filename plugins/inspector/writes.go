package inspector

import (
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const (
	mostFollowed = 8       // entities of a room
	recentSpans  = 1 << 14 // that are kept to find causes in. A tick that has more is too busy to trace.
	longestChain = 24
)

// A writeLog has the last write to each component of the entities that were opened lately, with its causes.
// It traces the world until a lease runs out, so a page that is closed never leaves a world traced.
type writeLog struct {
	probe    *probe
	followed []*followed // the one that was asked for last is last
	until    time.Time
	stop     func() // nil unless it is tracing
	ending   bool   // its end has been posted

	recent    []span // a ring, by id
	tick      uint64 // of the last span
	count     int    // of spans in that tick
	restUntil time.Time
}

type followed struct {
	key    core.Key
	since  uint64            // the tick
	chains map[string][]span // by component: its last write, and the causes from the nearest
	stop   func()
}

type writesReport struct {
	Since  uint64                  `json:"since"`
	Busy   bool                    `json:"busy,omitempty"`
	Writes map[string][]spanReport `json:"writes"`
}

func (p *probe) lastWrites(r request) (any, error) {
	key, err := p.entityOf(r)
	if err != nil {
		return nil, err
	}
	report := writesReport{Writes: map[string][]spanReport{}}
	if report.Busy = time.Now().Before(p.writes.restUntil); report.Busy {
		return report, nil
	}
	f, senders := p.writes.follow(key), p.senders()
	report.Since = f.since
	for name, chain := range f.chains {
		for _, s := range slices.Backward(chain) {
			report.Writes[name] = append(report.Writes[name], s.report(senders))
		}
	}
	return report, nil
}

func (w *writeLog) follow(key core.Key) *followed {
	db := w.probe.db
	if w.ending {
		w.end()
	}
	if w.until = time.Now().Add(lease); w.stop == nil {
		w.recent, w.tick = make([]span, recentSpans), w.probe.room.Now().Tick
		untrace := db.Hub().Trace(w.note)
		unsubscribe := db.History().Subscribe(w.forgetHistory, core.Derived())
		w.stop = func() {
			untrace()
			unsubscribe()
		}
	}
	var f *followed
	if i := slices.IndexFunc(w.followed, func(f *followed) bool { return f.key == key }); i >= 0 {
		f = w.followed[i]
		w.followed = slices.Delete(w.followed, i, i+1)
	} else {
		f = &followed{key, w.probe.room.Now().Tick, map[string][]span{}, db.TraceWrites(key)}
	}
	if w.followed = append(w.followed, f); len(w.followed) > mostFollowed {
		w.followed[0].stop()
		w.followed = slices.Delete(w.followed, 0, 1)
	}
	return f
}

// forgetHistory drops the writes that a restore or a rewind may have undone.
func (w *writeLog) forgetHistory(e database.HistoryEvent) {
	if e.Step == database.HistoryChanging && (e.Reason == database.ByRestore || e.Reason == database.ByRewind) {
		for _, f := range w.followed {
			clear(f.chains)
			f.since = w.probe.room.Now().Tick
		}
	}
}

func (w *writeLog) note(s core.Span) {
	if w.ending {
		return
	}
	if tick := w.probe.room.Now().Tick; tick != w.tick {
		w.tick, w.count = tick, 0
		w.ending = time.Now().After(w.until)
	} else if s.Cause == 0 && w.probe.room.Paused() { // requests come for as long as the pause lasts
		w.count = 0
	}
	if w.count++; w.count > recentSpans {
		w.ending, w.restUntil = true, time.Now().Add(lease)
	}
	if w.ending {
		w.probe.db.Hub().Post(w.end) // a hook must not touch the world
		return
	}
	w.recent[s.ID%recentSpans] = span{Span: s, tick: w.tick}
	for _, f := range w.followed {
		switch {
		case f.key != s.Key:
		case s.Type == core.SpanWrite:
			f.chains[s.Name] = w.appendChain(f.chains[s.Name][:0], s.ID)
		case s.Type == core.SpanChange:
			for c := range w.probe.db.Components() {
				if hasTerm(s.Name, "+"+c.Name()) {
					f.chains[c.Name()] = w.appendChain(f.chains[c.Name()][:0], s.ID)
				}
			}
		}
	}
}

func (w *writeLog) appendChain(chain []span, id core.SpanID) []span {
	for id != 0 && w.recent[id%recentSpans].ID == id && len(chain) < longestChain {
		chain = append(chain, w.recent[id%recentSpans])
		id = chain[len(chain)-1].Cause
	}
	return chain
}

// end does nothing if a request has come first, and has begun anew.
func (w *writeLog) end() {
	if !w.ending {
		return
	}
	w.stop()
	for _, f := range w.followed {
		f.stop()
	}
	*w = writeLog{probe: w.probe, restUntil: w.restUntil}
}
