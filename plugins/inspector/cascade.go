package inspector

import (
	"encoding/json"

	"github.com/shoal-ecs/shoal/core"
)

// A spanReport is a node of a cascade. The list is flat, because a chain of
// destructions can be deeper than a reader of JSON goes.
type spanReport struct {
	ID      core.SpanID `json:"id"`
	Cause   core.SpanID `json:"cause,omitempty"`
	Tick    uint64      `json:"tick"`
	Type    string      `json:"type"`
	Kind    string      `json:"kind,omitempty"` // of what sent an event
	Name    string      `json:"name"`
	Phase   string      `json:"phase,omitempty"`
	Key     core.Key    `json:"key,omitzero"`
	Skipped bool        `json:"skipped,omitempty"` // a run that did not act on its event
}

var spanTypes = map[core.SpanType]string{
	core.SpanRun: "run", core.SpanChange: "change", core.SpanEvent: "event",
	core.SpanHandOff: "handoff", core.SpanUpdate: "update", core.SpanWrite: "write",
}

func (s span) report(senders senders) spanReport {
	report := spanReport{ID: s.ID, Cause: s.Cause, Tick: s.tick, Type: spanTypes[s.Type], Name: s.Name, Key: s.Key}
	if s.Type == core.SpanEvent {
		report.Kind, report.Name, report.Phase = senders.of(s.Name)
	}
	return report
}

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

// cascades lists each span after its cause. The trace has a span for each subscriber that is given
// an event, and those become one. Events with no key are told apart by counting: under one
// cause, the second that a subscriber gets from a stream is the second that any other gets.
func (t transcript) cascades() []spanReport {
	type delivery struct {
		spanReport
		to *core.AnySubscriber
	}
	type occurrence struct {
		spanReport
		number int
	}
	reports := make([]spanReport, 0, len(t.spans))
	places := make(map[core.SpanID]int, len(t.spans)) // in reports
	deliveries, first := map[delivery]int{}, map[occurrence]int{}
	for _, s := range t.spans {
		report := s.report(t.senders)
		report.ID, report.Cause = 0, 0
		cause, known := places[s.Cause]
		if known {
			report.Cause = reports[cause].ID
		}
		switch s.Type {
		case core.SpanSkip:
			if known {
				reports[cause].Skipped = true
			}
			continue
		case core.SpanEvent, core.SpanHandOff, core.SpanUpdate:
			o := occurrence{spanReport: report}
			if s.Type == core.SpanEvent && s.Key.IsZero() {
				deliveries[delivery{report, s.recipient}]++
				o.number = deliveries[delivery{report, s.recipient}]
			}
			if place, seen := first[o]; seen {
				places[s.ID] = place
				continue
			}
			first[o] = len(reports)
		}
		report.ID, places[s.ID] = s.ID, len(reports)
		reports = append(reports, report)
	}
	return reports
}
