package replication

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A ledger holds the encoded components of the entities that somebody has looked
// at, and when each last changed. An entity is encoded at most once a round.
//
// It finds changes by comparing bytes. Subscribing to them would cost for every
// write in the world, on every tick; this costs only for what is seen, when it is
// sent, and needs no help after a restore or a rewind.
type ledger struct {
	db      *database.DB
	columns []column
	owner   *database.Component[Owner]
	round   uint64              // counts the ticks
	pages   []*[pageSize]record // by slot, so that a pass over rows reads memory in order
	fresh   int                 // bytes of public values that have changed, since it was last zeroed
	scratch writer
	news    []byte
}

const pageSize = 32

// A record is a slot's entity, as of the last round that looked at it. It fills two
// cache lines, and most updates need no more of the entity than those.
type record struct {
	picked uint64 // the last pass that had it in view
	number uint64 // by which that pass's client knows it

	owner   ID
	changed uint64 // the last round in which any part did
	earlier uint64 // the last in which one of the other parts did
	life    uint32 // counts the slot's entities, whose keys may repeat across histories
	public  bool   // it has a public component
	keyed   bool   // it has a component that holds keys

	// The public changes of the round changed, as they go on the wire, if they fit.
	newsSize uint8
	news     [41]byte

	key   core.Key // zero once the entity is gone
	round uint64
	parts []part
}

// A part is a component that an entity has or once had.
type part struct {
	column  int32
	present bool
	changed uint64
	data    []byte // unless it holds keys
}

// find returns the record of an allocated key, or nil.
func (l *ledger) find(key core.Key) *record {
	if page := uint(key.Slot() / pageSize); page < uint(len(l.pages)) && l.pages[page] != nil && !key.IsZero() {
		if r := &l.pages[page][key.Slot()%pageSize]; r.key == key {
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
	page := int(key.Slot() / pageSize)
	for len(l.pages) <= page {
		l.pages = append(l.pages, nil)
	}
	if l.pages[page] == nil {
		l.pages[page] = new([pageSize]record)
	}
	r := &l.pages[page][key.Slot()%pageSize]
	if r.key != key {
		*r = record{key: key, life: r.life + 1, parts: r.parts[:0]}
	}
	return r
}

func (l *ledger) refresh(r *record) {
	owner, _ := l.owner.Get(r.key)
	r.round, r.owner, r.public, r.keyed = l.round, owner.Client, false, false
	news, changed, earlier := l.news[:0], false, uint64(0)
	next := 0 // parts are in the order of their columns
	for i := range l.columns {
		c := &l.columns[i]
		present := c.load(r.key)
		if next == len(r.parts) || r.parts[next].column != int32(i) {
			if !present {
				continue
			}
			r.insert(next, i)
		}
		p := &r.parts[next]
		next++
		var data []byte
		if present {
			r.public, r.keyed = r.public || !c.private, r.keyed || c.keyed
			if !c.keyed {
				data = c.encoded(&l.scratch)
			}
		}
		if present == p.present && bytes.Equal(data, p.data) {
			earlier = max(earlier, p.changed)
			continue
		}
		p.present, p.data, p.changed, changed = present, append(p.data[:0], data...), l.round, true
		if !c.private {
			l.fresh += len(data)
			// Enough of a large value to show that it does not fit.
			news = append(appendHead(news, i, present), data[:min(len(data), len(r.news))]...)
		}
	}
	if l.news = news; changed {
		r.earlier, r.changed, r.newsSize = earlier, l.round, 0
		if len(news) <= len(r.news) {
			r.newsSize = uint8(copy(r.news[:], news))
		}
	}
}

// appendHead says that a component's value follows, or that it is removed.
func appendHead(data []byte, column int, present bool) []byte {
	head := 2*uint64(column) + 2
	if present {
		head--
	}
	return binary.AppendUvarint(data, head)
}

// insert makes room for a part, with the memory of an earlier entity's if there is any.
func (r *record) insert(at, column int) {
	n := len(r.parts)
	r.parts = slices.Grow(r.parts, 1)[:n+1]
	spare := r.parts[n].data[:0]
	copy(r.parts[at+1:], r.parts[at:n])
	r.parts[at] = part{column: int32(column), data: spare}
}
