package replication

import (
	"bytes"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A ledger holds the encoded components of the entities that somebody has looked
// at, and when each last changed. An entity is encoded at most once a round.
//
// It finds changes by comparing bytes. Subscribing to them would cost for every
// write in the world, on every tick; this costs only for what is seen, when it is
// sent, and is right after a restore or a rewind with no help.
type ledger struct {
	db      *database.DB
	columns []column
	owner   *database.Component[Owner]
	round   uint64    // counts the ticks
	records []*record // by slot
	scratch writer
}

// A record is a slot's entity, as of the last round that looked at it.
type record struct {
	key     core.Key // zero once the entity is gone
	life    uint64   // counts the slot's entities, whose keys may repeat across histories
	round   uint64
	changed uint64 // the last round in which any part did
	owner   ID
	public  bool // it has a public component
	keyed   bool // it has a component that holds keys
	parts   []part

	// Notes of the update that is being written.
	picked uint64 // the last pass that had it in view
	number uint64 // by which that pass's client knows it
}

// A part is a component that an entity has or once had.
type part struct {
	column  int
	present bool
	changed uint64
	data    []byte // unless it holds keys
}

// find returns the record of an allocated key, or nil.
func (l *ledger) find(key core.Key) *record {
	if slot := uint(key.Slot()); slot < uint(len(l.records)) && !key.IsZero() {
		if r := l.records[slot]; r != nil && r.key == key {
			return r
		}
	}
	return nil
}

// forget must hear of every entity's end, of any origin.
func (l *ledger) forget(e database.Event) {
	if r := l.find(e.Key); r != nil {
		r.key = core.Key{}
	}
}

// fetch returns the fresh record of the entity that any key stands for, or nil.
func (l *ledger) fetch(key core.Key) *record {
	r := l.find(key)
	if r == nil {
		key, alive := l.db.Resolve(key)
		if !alive {
			return nil
		}
		r = l.open(key)
	}
	if r.round != l.round {
		l.refresh(r)
	}
	return r
}

func (l *ledger) open(key core.Key) *record {
	slot := int(key.Slot())
	if missing := slot + 1 - len(l.records); missing > 0 {
		l.records = append(l.records, make([]*record, missing)...)
	}
	if l.records[slot] == nil {
		l.records[slot] = new(record)
	}
	r := l.records[slot]
	if r.key != key {
		*r = record{key: key, life: r.life + 1, parts: r.parts[:0]}
	}
	return r
}

func (l *ledger) refresh(r *record) {
	owner, _ := l.owner.Get(r.key)
	r.round, r.owner, r.public, r.keyed = l.round, owner.Client, false, false
	next := 0 // parts are in the order of their columns
	for i := range l.columns {
		c := &l.columns[i]
		present := c.load(r.key)
		if next == len(r.parts) || r.parts[next].column != i {
			if !present {
				continue
			}
			r.insert(next, i)
		}
		p := &r.parts[next]
		next++
		l.scratch.data = l.scratch.data[:0]
		if present {
			r.public, r.keyed = r.public || !c.private, r.keyed || c.keyed
			if !c.keyed {
				c.encode(&l.scratch, c.value)
			}
		}
		if present != p.present || !bytes.Equal(l.scratch.data, p.data) {
			p.present, p.data = present, append(p.data[:0], l.scratch.data...)
			p.changed, r.changed = l.round, l.round
		}
	}
}

// insert makes room for a part, with the memory of an earlier entity's if there is any.
func (r *record) insert(at, column int) {
	n := len(r.parts)
	r.parts = slices.Grow(r.parts, 1)[:n+1]
	spare := r.parts[n].data[:0]
	copy(r.parts[at+1:], r.parts[at:n])
	r.parts[at] = part{column: column, data: spare}
}
