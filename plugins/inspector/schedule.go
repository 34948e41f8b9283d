package inspector

import (
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
)

const (
	keptTicks    = 240
	keptOverruns = 50
	lease        = 10 * time.Second // how long ticks are timed after a request
)

// A stopwatch keeps the times of the latest ticks for as long as somebody looks.
type stopwatch struct {
	ticks      []app.Timing // a ring, once it is full
	oldest     int
	until      time.Time
	stopTiming func() // nil unless ticks are being timed

	overruns     []overrun
	overrunCount int
}

type overrun struct {
	Tick    uint64        `json:"tick"`
	Took    time.Duration `json:"took"`
	Skipped int           `json:"skipped"`
}

func (p *probe) keepTiming() {
	if p.until = time.Now().Add(lease); p.stopTiming == nil {
		p.stopTiming = p.room.Timings().Subscribe(p.noteTick)
	}
}

func (s *stopwatch) noteTick(t app.Timing) {
	switch {
	case time.Now().After(s.until):
		s.stopTiming()
		s.ticks, s.oldest, s.stopTiming = nil, 0, nil
	case len(s.ticks) < keptTicks:
		s.ticks = append(s.ticks, t.Clone())
	default:
		t.Systems = append(s.ticks[s.oldest].Systems[:0], t.Systems...)
		s.ticks[s.oldest], s.oldest = t, (s.oldest+1)%keptTicks
	}
}

func (s *stopwatch) noteOverrun(o app.Overrun) {
	if s.overrunCount++; len(s.overruns) == keptOverruns {
		s.overruns = slices.Delete(s.overruns, 0, 1)
	}
	s.overruns = append(s.overruns, overrun(o))
	// An overrun also counts what follows the timing, such as sending observers their
	// batches. The plot should agree with it.
	if n := len(s.ticks); n > 0 {
		if last := &s.ticks[(s.oldest+n-1)%n]; last.Step.Tick == o.Tick {
			last.Took = o.Took
		}
	}
}

type scheduleReport struct {
	Budget       time.Duration  `json:"budget,omitempty"` // of a room that ticks at a fixed step
	Systems      []systemReport `json:"systems"`
	Ticks        []tickReport   `json:"ticks"`
	Overruns     []overrun      `json:"overruns"`
	OverrunCount int            `json:"overrunCount"`
}

type systemReport struct {
	Name    string          `json:"name"`
	Phase   app.Phase       `json:"phase"`
	Enabled bool            `json:"enabled"`
	Took    []time.Duration `json:"took"` // in each of the ticks
}

type tickReport struct {
	Tick  uint64        `json:"tick"`
	Took  time.Duration `json:"took"`
	Inbox time.Duration `json:"inbox"`
}

func (p *probe) schedule(request) (any, error) {
	p.keepTiming()
	report := scheduleReport{0, []systemReport{}, []tickReport{}, append([]overrun{}, p.overruns...), p.overrunCount}
	if pace := p.room.Pace(); !pace.OnDemand && !pace.Manual {
		report.Budget = pace.Delta
	}
	took := map[string][]time.Duration{}
	for _, s := range p.room.DescribeSystems() {
		took[s.Name] = make([]time.Duration, len(p.ticks))
		report.Systems = append(report.Systems, systemReport{s.Name, s.Phase, s.Enabled, took[s.Name]})
	}
	for i := range p.ticks {
		t := p.ticks[(p.oldest+i)%len(p.ticks)]
		report.Ticks = append(report.Ticks, tickReport{t.Step.Tick, t.Took, t.Inbox})
		for _, s := range t.Systems {
			if times, present := took[s.Name]; present {
				times[i] = s.Took
			}
		}
	}
	return report, nil
}
