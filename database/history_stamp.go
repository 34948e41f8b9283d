package database

// A Stamp says where a change came from: its origin, and its cause in a trace. A [Job] has one
// origin for all its requests. Derived state that must pass on each change with its own keeps a
// Stamp beside each piece of work:
//
//	work = append(work, item{key, db.Stamp()})       // in a subscriber
//	db.WithStamp(it.stamp, func() { update(it.key) }) // in the job
type Stamp struct {
	stamp stamp
	jumps uint64 // how many the world had made
}

// jumps are the restores and rewinds that may have undone the change of a Stamp.
type jumps struct {
	count   uint64
	recent  []jump // the last ones, since the world settled
	stamped bool   // a Stamp was taken since then, so recent is needed
}

type jump struct {
	checkpoint uint64 // that it went back to; zero for a restore
	origin     Origin
}

// Stamp returns the stamp that a change made now would have.
func (db *DB) Stamp() Stamp {
	db.mustOwn()
	db.history.jumps.stamped = true
	return Stamp{db.stamp(), db.history.jumps.count}
}

// WithStamp is [DB.WithOrigin] for the origin and the cause of an earlier change. If a rewind or a
// restore has undone that change before the world settled, the origin is [Rewound] or [Restored].
func (db *DB) WithStamp(s Stamp, fn func()) {
	now, cause := db.history.jumps.current(s), db.hub.Cause()
	db.hub.SetCause(now.cause)
	db.WithOrigin(now.origin, fn)
	db.hub.SetCause(cause)
}

// Overrules reports whether s should replace the earlier stamp of one piece of work, by the rule that
// the world uses for writes and jobs: work is [Live] if any of its causes is live and has not been undone.
func (db *DB) Overrules(s, earlier Stamp) bool {
	j := &db.history.jumps
	return j.current(s).overrules(j.current(earlier))
}

// current returns the stamp that s has after the restores and rewinds since it was taken.
func (j *jumps) current(s Stamp) stamp {
	since := min(j.count-s.jumps, uint64(len(j.recent)))
	for _, later := range j.recent[len(j.recent)-int(since):] {
		if s.stamp.checkpoint >= later.checkpoint {
			s.stamp.origin = later.origin
		}
	}
	return s.stamp
}

func (j *jumps) add(checkpoint uint64, origin Origin) {
	if j.count++; j.stamped {
		j.recent = append(j.recent, jump{checkpoint, origin})
	}
}

// settled is called when no derived work is left, and so no Stamp waits.
func (j *jumps) settled() { j.recent, j.stamped = j.recent[:0], false }
