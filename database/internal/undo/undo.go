package undo

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// Undo reverses the entries after a checkpoint, newest first. It returns how many of the
// store's tables there were at the checkpoint; the caller must drop the others, which are
// empty. The entries stay in the log until [Log.Truncate].
func (l *Log) Undo(to uint64) (tables int) {
	tables = len(l.store.Tables)
	l.backTo(to, func(_ uint64, e *Entry) {
		if e.Kind == TableAdded {
			tables--
		}
		l.undo(e)
	})
	return tables
}

func (l *Log) backTo(checkpoint uint64, visit func(serial uint64, e *Entry)) {
	for _, p := range slices.Backward(l.pages[l.pageOf(checkpoint+1):]) {
		for i := len(p.entries) - 1; i >= 0 && p.first+uint64(i) > checkpoint; i-- {
			visit(p.first+uint64(i), &p.entries[i])
		}
	}
}

// undo reverses one entry. All later ones have been undone, so the store is exactly as the
// entry's change left it.
func (l *Log) undo(e *Entry) {
	s := l.store
	switch e.Kind {
	case Allocated:
		s.Untake(e.Key, e.row == 1)
	case Recycled:
		s.Unrecycle(e.Key)
	case Bound:
		s.Unbind(e.Key)
	case Unbound:
		s.Bind(e.name, e.Key)
	case Moved:
		s.MoveBack(e.Key, s.Tables[e.Table], e.row)
	case Inserted:
		e.Type.Sparse.Remove(e.Key.Slot(), &s.Records[e.Key.Slot()])
	case Evicted:
		e.Type.Sparse.Reinsert(e.Key, &s.Records[e.Key.Slot()], e.row, e.value)
	case Dropped, Written:
		e.Type.Copy(e.Type.Find(e.Key.Slot(), &s.Records[e.Key.Slot()]), e.value, 1)
	case WrittenBlock:
		e.Type.Copy(e.Type.Offset(e.Type.Base(e.Table), int(e.block.from)), e.block.values, len(e.block.keys))
	case Custom:
		if e.undo != nil {
			l.protect(e.undo)
		}
	case Displaced, Absent, TableAdded:
	}
}

// Restored calls visit for the values that undoing the entries after a checkpoint puts back,
// in the order that they were replaced. A value may come several times.
func (l *Log) Restored(to uint64, visit func(t *storage.Type, keys []core.Key)) {
	one := make([]core.Key, 1)
	for _, e := range l.After(to) {
		switch {
		case e.Kind == WrittenBlock:
			visit(e.Type, e.block.keys)
		case e.value != nil && e.Type.Size != 0:
			one[0] = e.Key
			visit(e.Type, one)
		}
	}
}

// Truncate drops the entries after a checkpoint, which have been undone.
func (l *Log) Truncate(to uint64) {
	l.backTo(to, func(serial uint64, e *Entry) {
		previous := e.previous
		if previous <= l.oldest {
			previous = 0
		}
		if l.index.drop(serial, e, previous); e.Kind == WrittenBlock {
			l.blocks.dropLast(previous)
		}
	})
	l.index.through = min(l.index.through, to)
	for len(l.pages) > 0 && l.pages[len(l.pages)-1].last() > to {
		last := len(l.pages) - 1
		if p := l.pages[last]; p.first <= to {
			p.entries = slices.Delete(p.entries, int(to-p.first+1), len(p.entries))
		} else {
			l.pages = slices.Delete(l.pages, last, last+1)
			l.recycle(p)
		}
	}
	for len(l.undone) > 0 && l.undone[len(l.undone)-1].from >= to {
		l.undone = l.undone[:len(l.undone)-1]
	}
	if l.serial > to {
		l.undone = append(l.undone, span{to, l.serial})
		l.serial++ // so that the present is a checkpoint of its own
	}
	l.checkpoint = to
	clear(l.recentClones)
}

// Displaced calls visit with the keys whose slot, row or name may change if the entries after a checkpoint
// are undone. An entity that has filled a gap since then is in a row that one of the entries names.
func (l *Log) Displaced(to uint64, visit func(core.Key)) {
	for _, e := range l.After(to) {
		var rows []core.Key
		switch e.Kind {
		case Moved:
			rows = l.store.Tables[e.Table].Keys
		case Evicted:
			rows = e.Type.Sparse.Keys
		case Allocated, Recycled, Bound, Unbound, Inserted:
		default:
			continue
		}
		if visit(e.Key); int(e.row) < len(rows) {
			visit(rows[e.row])
		}
	}
}
