package database

import "slices"

// An Undo is [Journal.OnRewind] for one function and many arguments. It does not allocate in the
// steady state, and does nothing while no journal is open:
//
//	undo := database.NewUndo(db, func(old int) { round = old })
//	undo.Record(round)
//	round++
type Undo[T any] struct {
	record    undoRecord
	arguments []T // oldest first
}

// An undoRecord is the part of an Undo that does not depend on its type.
type undoRecord struct {
	db      *DB
	serials []uint64    // of the log's entry for each argument
	undo    func()      // takes the last argument, and calls the function with it
	drop    func(n int) // drops the first n arguments
}

// NewUndo wraps fn, which is under the same rules as the function of [Journal.OnRewind].
//
//go:noinline
func NewUndo[T any](db *DB, fn func(T)) *Undo[T] {
	u := new(Undo[T])
	u.record = undoRecord{
		db: db,
		undo: func() {
			var argument T
			last := len(u.arguments) - 1
			argument, u.arguments[last] = u.arguments[last], argument
			u.arguments, u.record.serials = u.arguments[:last], u.record.serials[:last]
			fn(argument)
		},
		drop: func(n int) {
			kept := copy(u.arguments, u.arguments[n:])
			clear(u.arguments[kept:])
			u.arguments = u.arguments[:kept]
		},
	}
	return u
}

// Record has the function called with argument if a rewind by any journal passes this point. The
// argument may be kept after the journals have forgotten that, until later calls need its room.
func (u *Undo[T]) Record(argument T) {
	if u.record.db.undo != nil {
		u.record.add()
		u.arguments = append(u.arguments, argument)
	}
}

// add records an entry. When the memory is full and at least half of it is forgotten, it reuses that.
func (r *undoRecord) add() {
	log := r.db.undo
	if len(r.serials) == cap(r.serials) {
		if n, _ := slices.BinarySearch(r.serials, log.Oldest()+1); 2*n >= len(r.serials) {
			r.serials = slices.Delete(r.serials, 0, n)
			r.drop(n)
		}
	}
	log.RecordCustom(r.undo)
	r.serials = append(r.serials, log.Serial())
}
