package async

// This file records how attempts end. In a replay the scheduler works as ever, but an attempt has no goroutine,
// and its reports come from the recording.

import (
	"container/heap"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A recordedReport is a report without its value, which is recorded just before it.
type recordedReport struct {
	Key       core.Key
	First     bool     // it is the first report of the key's attempt in progress
	Abandoned bool     // see report
	Errors    []string // the text of the error, and of each that it wraps
	Temporary bool     // RetryIf accepts the error
}

// A recordedError stands for an attempt's error in a replay. It is any error whose text it had or wrapped.
type recordedError struct {
	texts     []string
	temporary bool
}

func (e *recordedError) Error() string        { return e.texts[0] }
func (e *recordedError) Is(target error) bool { return slices.Contains(e.texts, target.Error()) }

func appendTexts(texts []string, err error) []string {
	if err == nil {
		return texts
	}
	texts = appendTexts(append(texts, err.Error()), errors.Unwrap(err))
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			texts = appendTexts(texts, inner)
		}
	}
	return texts
}

// A recordedScheduler is where each member's work stands at a snapshot.
type recordedScheduler struct {
	Workers, Busy int
	Failures      map[core.Key]int
	Stale         map[core.Key]bool // has every attempt in progress
	Queue, Undone []core.Key
	Backoffs      []recordedBackoff // in the order of the heap
}

type recordedBackoff struct {
	Key  core.Key
	Left time.Duration
}

// A tape is a scheduler's end of a recording.
type tape struct {
	inlet        *app.Inlet
	value        reflect.Value // a variable of the type of the results
	recordValue  func()
	recordReport func(recordedReport)
}

func (s *scheduler) startTape() {
	t, value := &s.tape, reflect.New(s.pool.outputType)
	var replayed any // the value of the next report
	t.inlet, t.value = s.scope.NewInlet("results"), value.Elem()
	t.recordValue = t.inlet.RecordableVariable("value", value.Interface(), func() { replayed = t.value.Interface() })
	t.recordReport = app.Recordable(t.inlet, "report", func(recorded recordedReport) {
		s.restartUndone()
		r := report{attempt: &attempt{key: recorded.Key}, value: replayed, abandoned: recorded.Abandoned}
		if replayed = nil; recorded.First && s.attempts[r.key] != nil {
			r.attempt = s.attempts[r.key]
		}
		if len(recorded.Errors) != 0 {
			r.err = &recordedError{recorded.Errors, recorded.Temporary}
		}
		s.receive(r)
	})
	recordScheduler := app.Recordable(t.inlet, "scheduler", s.resume)
	t.inlet.OnSnapshot(func() { recordScheduler(s.describe()) })
}

func (s *scheduler) record(r report) {
	if !s.scope.Room().Recorded() {
		return
	}
	recorded := recordedReport{Key: r.key, First: s.attempts[r.key] == r.attempt, Abandoned: r.abandoned}
	if recorded.First && !r.stale {
		recorded.Errors = appendTexts(nil, r.err)
		recorded.Temporary = r.err != nil && s.pool.retries != 0 && s.pool.isTemporary(r.err)
		if r.value != nil {
			s.tape.value.Set(reflect.ValueOf(r.value))
			s.tape.recordValue()
			s.tape.value.SetZero()
		}
	}
	s.tape.recordReport(recorded)
}

// replayedAttempt returns an attempt that runs nothing.
func replayedAttempt(key core.Key) *attempt {
	a := &attempt{key: key, cancel: func() {}, returned: make(chan struct{})}
	close(a.returned)
	return a
}

func (s *scheduler) describe() recordedScheduler {
	d := recordedScheduler{Workers: s.pool.workers, Busy: s.busy, Failures: map[core.Key]int{}, Stale: map[core.Key]bool{}, Undone: s.undone}
	for key, m := range s.members {
		if m.failures != 0 {
			d.Failures[key] = m.failures
		}
	}
	for key, a := range s.attempts {
		d.Stale[key] = a.stale
	}
	for e := s.queue.Front(); e != nil; e = e.Next() {
		d.Queue = append(d.Queue, e.Value.(*member).key)
	}
	for _, m := range s.backoffs {
		d.Backoffs = append(d.Backoffs, recordedBackoff{m.key, m.retryAt - s.scope.Room().Uptime()})
	}
	return d
}

// resume puts the work where it stood at the snapshot that a replay begins with. No attempt has begun yet.
func (s *scheduler) resume(d recordedScheduler) {
	for key, m := range s.members {
		s.withdraw(m)
		m.failures = d.Failures[key]
	}
	s.pool.workers, s.busy, s.undone = d.Workers, d.Busy, d.Undone // the default number of workers depends on the machine
	for _, key := range d.Queue {
		if m := s.members[key]; m != nil && m.queued == nil {
			s.enqueue(m)
		}
	}
	for _, b := range d.Backoffs {
		if m := s.members[b.Key]; m != nil && m.heapIndex == notInHeap {
			m.retryAt = s.scope.Room().Uptime() + b.Left
			heap.Push(&s.backoffs, m)
		}
	}
	s.db.Hold()
	s.db.WithOrigin(database.Restored, func() {
		for _, key := range slices.SortedFunc(maps.Keys(d.Stale), core.Key.Compare) {
			s.attempts[key] = replayedAttempt(key)
			if s.attempts[key].stale = d.Stale[key]; s.members[key] != nil {
				s.pool.running.add(key)
			}
		}
	})
	s.db.Release()
}
