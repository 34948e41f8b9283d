// Package undo records what changes to a [storage.Store] replace, and undoes them exactly:
// keys, free slots and the order of rows come back too.
//
// The log is a list of entries, each with a serial number. A checkpoint is only a serial.
// Entries are undone newest first, so each finds the store just as its own change left it,
// and can refer to an entity by its row:
//
//	at := log.Checkpoint()
//	log.RecordRows(position, table, 0, 16000) // 16 entries, each a copy of 1,024 rows
//	log.RecordRows(position, table, 0, 16000) // nothing: those rows are saved already
//	log.Undo(at)
package undo

import (
	"cmp"
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

const pageEntries = 1024

// A Log is the recorded changes of one store.
type Log struct {
	store   *storage.Store
	protect func(func()) // runs the user's Clone methods

	pages []*page // oldest first; the last is being filled
	spare []*page

	serial     uint64 // of the last entry; never reused, even after an undo
	checkpoint uint64 // the serial at the last checkpoint
	oldest     uint64 // entries up to this serial are no longer needed
	spoiled    uint64 // the last entry whose values could not be cloned
	undone     []span // the serials that have been undone, ascending

	blocks blocks
	index  index

	recentClones []recentClone // made on first use

	cloning cloning
	clone   func()
}

// A page is entries with consecutive serials, and the single values that they keep.
type page struct {
	first   uint64
	entries []Entry
	values  storage.Arena
}

// A span is the serials after from, up to and including to.
type span struct{ from, to uint64 }

// A Kind says what an [Entry] records.
type Kind uint8

// The kinds of entry, each with the fields that it uses.
const (
	Allocated    Kind = iota // Key was taken; row is 1 if its slot was new
	Recycled                 // Key's slot was freed
	Bound                    // Key got a name
	Unbound                  // Key lost name
	Moved                    // Key left row of Table
	Displaced                // Key left row of Table to fill a gap; only for Past
	Dropped                  // the move that follows took value, of Type, from Key
	Inserted                 // Key joined the sparse set of Type
	Evicted                  // Key left the sparse set of Type, where it had row and value
	Absent                   // Key lacked Type, and then got it; only for Past
	Written                  // Key had value, of Type, before a write
	WrittenBlock             // the rows of block had its values, of Type, before a write
	TableAdded               // a table was made
	Custom                   // undo reverses something that the store does not hold
)

// An Entry is one step of a change.
type Entry struct {
	Kind  Kind
	Table uint32
	Key   core.Key
	Type  *storage.Type

	row      uint32
	name     core.Key
	value    storage.Address
	previous uint64 // the serial of the last entry about the same value, position or block
	block    *block
	undo     func()
}

// New returns an empty log. It calls the types' Clone functions through protect. If one
// panics and protect returns, the log is spoiled; see [Log.Spoiled].
func New(store *storage.Store, protect func(func())) *Log {
	l := &Log{store: store, protect: protect}
	l.Reset()
	return l
}

// Reset forgets all entries, and makes every checkpoint so far unreachable.
func (l *Log) Reset() {
	serial := l.serial + 1
	*l = Log{store: l.store, protect: l.protect, serial: serial, checkpoint: serial, oldest: serial}
}

// Serial returns the serial of the last entry.
func (l *Log) Serial() uint64 { return l.serial }

// Oldest returns the serial up to which entries have been forgotten, and will never be undone.
func (l *Log) Oldest() uint64 { return l.oldest }

// Spoiled returns the serial of the last entry that holds a shallow copy because a Clone
// panicked, or zero. Later writes may have altered that copy, so the entry must not be undone.
func (l *Log) Spoiled() uint64 { return l.spoiled }

// Checkpoint returns a serial that [Log.Undo] can go back to.
func (l *Log) Checkpoint() uint64 {
	l.checkpoint = l.serial
	return l.serial
}

// LastCheckpoint returns what [Log.Checkpoint] last did, or the checkpoint that the log
// has gone back to since.
func (l *Log) LastCheckpoint() uint64 { return l.checkpoint }

// Reaches reports whether a checkpoint has been neither forgotten nor undone.
func (l *Log) Reaches(serial uint64) bool {
	_, undone := slices.BinarySearchFunc(l.undone, serial, func(s span, serial uint64) int {
		switch {
		case s.to < serial:
			return -1
		case s.from >= serial:
			return +1
		}
		return 0
	})
	return serial >= l.oldest && !undone
}

// Forget frees what only going back to before a checkpoint would need.
func (l *Log) Forget(before uint64) {
	l.oldest = max(l.oldest, before)
	for len(l.undone) > 0 && l.undone[0].to < l.oldest {
		l.undone = l.undone[1:]
	}
	l.blocks.forget(l.oldest)
	for len(l.pages) > 0 && l.pages[0].last() <= l.oldest {
		p := l.pages[0]
		l.index.forget(p)
		l.pages = slices.Delete(l.pages, 0, 1)
		l.recycle(p)
	}
}

// After yields the entries that follow a checkpoint, oldest first, with their serials.
func (l *Log) After(serial uint64) iter.Seq2[uint64, *Entry] {
	return func(yield func(uint64, *Entry) bool) {
		for _, p := range l.pages[l.pageOf(serial+1):] {
			for i := max(serial+1, p.first) - p.first; i < uint64(len(p.entries)); i++ {
				if !yield(p.first+i, &p.entries[i]) {
					return
				}
			}
		}
	}
}

func (p *page) last() uint64 { return p.first + uint64(len(p.entries)) - 1 }

// pageOf returns the index of the first page that has an entry at or after serial.
func (l *Log) pageOf(serial uint64) int {
	i, _ := slices.BinarySearchFunc(l.pages, serial, func(p *page, serial uint64) int { return cmp.Compare(p.last(), serial) })
	return i
}

func (l *Log) entry(serial uint64) *Entry {
	p := l.pages[l.pageOf(serial)]
	return &p.entries[serial-p.first]
}

// open returns the page that the next entry goes in.
func (l *Log) open() *page {
	if n := len(l.pages); n > 0 && len(l.pages[n-1].entries) < pageEntries && l.pages[n-1].last() == l.serial {
		return l.pages[n-1]
	}
	var p *page
	if n := len(l.spare); n > 0 {
		p, l.spare = l.spare[n-1], l.spare[:n-1]
	} else {
		p = new(page)
	}
	p.first = l.serial + 1
	l.pages = append(l.pages, p)
	return p
}

func (l *Log) add(e Entry) {
	p := l.open()
	l.serial++
	p.entries = append(p.entries, e)
}

// recycle keeps a few pages for reuse, so that a steady window allocates nothing.
func (l *Log) recycle(p *page) {
	if len(l.spare) <= len(l.pages) {
		clear(p.entries)
		p.entries = p.entries[:0]
		p.values.Reset()
		l.spare = append(l.spare, p)
	}
}
