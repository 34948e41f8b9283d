package undo

import (
	"math/bits"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

const (
	// blockRows is the most rows that one block holds. A block never crosses a multiple of it.
	blockRows = 1024
	// minBlockRows is the fewest. A shorter run is recorded value by value.
	minBlockRows = 16
)

// A block is a copy of adjacent rows of one column.
type block struct {
	id     blockID
	serial uint64
	from   uint32
	keys   []core.Key // its capacity is a power of two, and that of values too
	values storage.Address
}

// A blockID names the rows of a column from n*blockRows up to the next multiple.
type blockID struct {
	of       *storage.Type
	table, n uint32
}

type sizeClass struct {
	of       *storage.Type
	capacity int
}

// blocks is all the blocks of a log.
type blocks struct {
	all    []*block           // oldest first
	latest map[blockID]uint64 // the serial of the last block of those rows
	spare  map[sizeClass][]*block
	spares int
	peak   int // the most blocks that have been in use at once
}

func (bs *blocks) any() bool { return len(bs.all) != 0 }

// RecordRows records a write to the rows of a table from one up to another. It copies each
// block once between two checkpoints, unless an entity has left the table meanwhile.
func (l *Log) RecordRows(t *storage.Type, table *storage.Table, from, to int) {
	for t.Size != 0 && from < to {
		end := min(to, (from/blockRows+1)*blockRows)
		if end-from >= minBlockRows {
			l.recordBlock(t, table, uint32(from), table.Keys[from:end])
		} else {
			for _, key := range table.Keys[from:end] {
				l.RecordValue(t, key, &l.store.Records[key.Slot()])
			}
		}
		from = end
	}
}

func (l *Log) recordBlock(t *storage.Type, table *storage.Table, from uint32, keys []core.Key) {
	id := blockID{t, table.ID, from / blockRows}
	previous := l.blocks.latest[id]
	if previous > max(l.checkpoint, table.MovedAt) {
		if b := l.entry(previous).block; b.holds(from) && b.holds(from+uint32(len(keys))-1) {
			return
		}
	}
	b := l.blocks.take(t, len(keys))
	l.add(Entry{Kind: WrittenBlock, Type: t, Table: table.ID, block: b, previous: previous})
	b.id, b.serial, b.from, b.keys = id, l.serial, from, append(b.keys, keys...)
	l.blocks.all, l.blocks.latest[id] = append(l.blocks.all, b), l.serial
	t.Copy(b.values, t.Offset(t.Base(table.ID), int(from)), len(keys))
	l.detach(t, b.values, len(keys))
}

func (b *block) holds(row uint32) bool { return row-b.from < uint32(len(b.keys)) }

// take returns an empty block with room for n rows.
func (bs *blocks) take(t *storage.Type, n int) *block {
	if bs.latest == nil {
		bs.latest, bs.spare = map[blockID]uint64{}, map[sizeClass][]*block{}
	}
	bs.peak = max(bs.peak, len(bs.all)+1)
	class := sizeClass{t, 1 << bits.Len(uint(n-1))}
	spare := bs.spare[class]
	if len(spare) == 0 {
		return &block{keys: make([]core.Key, 0, class.capacity), values: t.Allocate(class.capacity)}
	}
	b := spare[len(spare)-1]
	bs.spare[class], bs.spares = slices.Delete(spare, len(spare)-1, len(spare)), bs.spares-1
	return b
}

// recycle keeps a block for reuse, up to twice as many as have been in use at once.
func (bs *blocks) recycle(b *block) {
	if bs.spares >= 2*bs.peak {
		return
	}
	b.id.of.Release(b.values, len(b.keys))
	b.keys = b.keys[:0]
	class := sizeClass{b.id.of, cap(b.keys)}
	bs.spare[class], bs.spares = append(bs.spare[class], b), bs.spares+1
}

// forget recycles the blocks up to a serial. Their entries are never read again.
func (bs *blocks) forget(serial uint64) {
	n := 0
	for ; n < len(bs.all) && bs.all[n].serial <= serial; n++ {
		b := bs.all[n]
		if bs.latest[b.id] == b.serial {
			delete(bs.latest, b.id)
		}
		bs.recycle(b)
	}
	if n > 0 {
		bs.all = slices.Delete(bs.all, 0, n)
	}
}

// dropLast recycles the newest block. previous is the serial of the one before it with
// the same id, or zero if that is not needed.
func (bs *blocks) dropLast(previous uint64) {
	last := len(bs.all) - 1
	b := bs.all[last]
	if bs.latest[b.id] = previous; previous == 0 {
		delete(bs.latest, b.id)
	}
	bs.all = slices.Delete(bs.all, last, last+1)
	bs.recycle(b)
}
