package timeline

import (
	"maps"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// progress is what a rule knows that no component tells, and so what is saved
// and rewound of it.
type progress struct {
	active     map[keys]*activeCase
	began      map[keys]time.Duration // when cases last did; only for Repeat
	pruned     int                    // the size of began after it was last pruned
	departures []departure            // that came while the membership was outdated
	spare      []*activeCase
}

// progressUndo takes back changes to a rule's progress. It outlasts a load, which replaces that.
type progressUndo struct {
	undoCase      *database.Undo[pastCase]
	undoBeginning *database.Undo[pastBeginning]
}

// A pastCase is a case's entry in progress.active, before a change.
type pastCase struct {
	keys         keys
	active, left bool
}

// A pastBeginning is a case's entry in progress.began, before a change.
type pastBeginning struct {
	keys  keys
	at    time.Duration
	known bool
}

func (r *rule) prepareUndo(db *database.DB) {
	r.undoCase = database.NewUndo(db, func(c pastCase) {
		if delete(r.active, c.keys); c.active {
			r.active[c.keys] = &activeCase{keys: c.keys, left: c.left}
		}
	})
	r.undoBeginning = database.NewUndo(db, func(b pastBeginning) {
		if r.began[b.keys] = b.at; !b.known {
			delete(r.began, b.keys)
		}
	})
}

// An activeCase has begun and not ended.
type activeCase struct {
	keys   keys
	left   bool             // a member has; the case is then in no member's list
	places [maxGroups]int32 // in its members' lists
}

type departure struct {
	key  core.Key
	side uint8
}

// find returns an active case or nil. Unless orLeft, all of k must be members,
// and a case that one of them left before coming back does not count.
func (r *rule) find(k *keys, orLeft bool) *activeCase {
	if orLeft {
		return r.active[*k]
	}
	for _, key := range k[:r.arity] {
		if len(r.member(key).active) == 0 {
			return nil
		}
	}
	if active := r.active[*k]; active != nil && !active.left {
		return active
	}
	return nil
}

func (r *rule) begin(k *keys) {
	var active *activeCase
	if last := len(r.spare) - 1; last >= 0 {
		active, r.spare = r.spare[last], r.spare[:last]
	} else {
		active = new(activeCase)
	}
	*active = activeCase{keys: *k}
	r.remember(k)
	r.active[*k] = active
	r.link(active)
}

func (r *rule) end(active *activeCase) {
	if !active.left {
		r.unlink(active)
	}
	r.remember(&active.keys)
	delete(r.active, active.keys)
	r.spare = append(r.spare, active)
}

func (r *rule) abandon(active *activeCase) {
	r.remember(&active.keys)
	active.left = true
}

func (r *rule) expectLeaving(active *activeCase) {
	t := r.timeline
	t.queue.push(&entry{at: t.now, stamp: lasting, keys: active.keys, rule: r.index, what: ending})
}

// remember precedes a change to a case, so that a rewind undoes it.
func (r *rule) remember(k *keys) {
	if r.timeline.db.Journal() != nil { // which spares the look-up
		active := r.active[*k]
		r.undoCase.Record(pastCase{*k, active != nil, active != nil && active.left})
	}
}

func (r *rule) link(active *activeCase) {
	for place, key := range active.keys[:r.arity] {
		m := r.member(key)
		active.places[place], m.active = int32(len(m.active)), append(m.active, active)
	}
}

func (r *rule) unlink(active *activeCase) {
	for place, key := range active.keys[:r.arity] {
		m, at := r.member(key), active.places[place]
		last := m.active[len(m.active)-1]
		m.active[at], last.places[slices.Index(last.keys[:], key)] = last, at
		m.active = m.active[:len(m.active)-1]
	}
}

func (r *rule) activeInOrder() []*activeCase {
	return slices.SortedFunc(maps.Values(r.active), func(a, b *activeCase) int { return a.keys.compare(b.keys) })
}

func (r *rule) setDepartures(departures []departure) {
	if journal := r.timeline.db.Journal(); journal != nil {
		before := r.departures
		journal.OnRewind(func() { r.departures = before })
	}
	r.departures = departures
}

func (r *rule) applyDepartures() {
	if len(r.departures) == 0 {
		return
	}
	gone := map[departure]bool{}
	for _, d := range r.departures {
		gone[d] = true
	}
	r.setDepartures(nil)
	for _, active := range r.activeInOrder() {
		for place, key := range active.keys[:r.arity] {
			if gone[departure{key, r.sideOf[place]}] {
				r.abandon(active)
			}
		}
	}
}

// repeats notes that a case begins now, and reports whether it did just before.
func (r *rule) repeats(k *keys) bool {
	t := r.timeline
	last, known := r.began[*k]
	r.undoBeginning.Record(pastBeginning{*k, last, known})
	if r.began[*k] = t.now; len(r.began) > 2*r.pruned+64 {
		maps.DeleteFunc(r.began, func(k keys, at time.Duration) bool {
			old := t.now-at > r.RepeatWithin
			if old {
				r.undoBeginning.Record(pastBeginning{k, at, true}) // the order of different cases does not matter
			}
			return old
		})
		r.pruned = len(r.began)
	}
	return known && t.now-last <= r.RepeatWithin
}
