package inspector

import (
	"encoding/json"

	"github.com/shoal-ecs/shoal/core"
)

// A spanReport is a node of a cascade. The list is flat, because a chain of
// destructions can be deeper than a reader of JSON goes.
type spanReport struct {
	ID    core.SpanID `json:"id"`
	Cause core.SpanID `json:"cause,omitempty"`
	Tick  uint64      `json:"tick"`
	Type  string      `json:"type"`
	Kind  string      `json:"kind,omitempty"` // of what sent an event
	Name  string      `json:"name"`
	Phase string      `json:"phase,omitempty"`
	Key   core.Key    `json:"key,omitzero"`
}

var spanTypes = map[core.SpanType]string{core.SpanRun: "run", core.SpanChange: "change", core.SpanEvent: "event"}

// A transcript is a recording so far. Spans are only ever appended, so the work of
// making cascades of them is left to the goroutine that encodes it.
type transcript struct {
	progress
	spans   []span
	senders senders
}

func (p *probe) recorded(request) (any, error) {
	if p.recording == nil {
		return nil, errNoRecording
	}
	return transcript{p.recording.progress, p.recording.spans, p.senders()}, nil
}

// MarshalJSON implements [json.Marshaler].
func (t transcript) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		progress
		Spans []spanReport `json:"spans"`
	}{t.progress, t.cascades()})
}

// cascades lists each span after its cause. The trace has a span for each
// subscriber that is given an event, and those become one.
func (t transcript) cascades() []spanReport {
	reports := make([]spanReport, 0, len(t.spans))
	shownAs := make(map[core.SpanID]core.SpanID, len(t.spans))
	events := map[spanReport]core.SpanID{}
	for _, s := range t.spans {
		report := spanReport{Cause: shownAs[s.Cause], Tick: s.tick, Type: spanTypes[s.Type], Name: s.Name, Key: s.Key}
		if s.Type == core.SpanEvent {
			report.Kind, report.Name, report.Phase = t.senders.of(s.Name)
			// Events with no key cannot be told apart, so they all stay.
			if first, seen := events[report]; seen && !s.Key.IsZero() {
				shownAs[s.ID] = first
				continue
			}
			events[report] = s.ID
		}
		report.ID, shownAs[s.ID] = s.ID, s.ID
		reports = append(reports, report)
	}
	return reports
}
