package database

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// ErrUnreachable says that a journal cannot go back to a checkpoint; see
// [Journal.Reaches] and [Journal.Seal].
var ErrUnreachable = errors.New("database: the checkpoint has been forgotten, undone or sealed")

// Rewind undoes all that was recorded after a checkpoint, and begins a new
// history. It panics inside a loop or a callback.
//
// Subscribers hear only of the difference between now and then, as one bulk
// change that is [Rewound]; values that come back are "changed" when the world
// next settles. A spawn that a subscriber makes during "removing" is dropped.
func (j *Journal) Rewind(to Checkpoint) error {
	db := j.db
	db.mustBeAtRest("Journal.Rewind")
	if !j.Reaches(to) || j.Sealed(to) {
		return ErrUnreachable
	}
	db.beginHistory(Rewound, func() {
		db.Hold()
		d := j.difference(to)
		db.transact(d.keys, d.edges, func([]mover) {
			db.dropQueuedSpawns()
			j.undoAfter(to, d)
		})
		db.Release()
	})
	return nil
}

// after yields the entries that follow a checkpoint, oldest first.
func (j *Journal) after(checkpoint Checkpoint) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		first := len(j.blocks)
		for first > 0 && j.blocks[first-1].last() > checkpoint.serial {
			first--
		}
		for _, b := range j.blocks[first:] {
			for i := range b.entries {
				if b.first+uint64(i) > checkpoint.serial && !yield(&b.entries[i]) {
					return
				}
			}
		}
	}
}

// A difference is the one move per entity that would take the world back.
type difference struct {
	keys    []core.Key
	edges   []*edge
	arrives map[valueID]bool // values that are "added" rather than "changed"
}

// A past is what an entity was at a checkpoint.
type past struct {
	key       core.Key
	archetype *Archetype   // nil if it has not moved
	sparse    []*component // those that have come or gone since
	had       []bool       // by sparse
}

func (j *Journal) difference(to Checkpoint) *difference {
	db := j.db
	d := &difference{arrives: map[valueID]bool{}}
	var pasts []past
	places := map[core.Key]int{}
	for e := range j.after(to) {
		if e.what != entryMoved && e.what != entryInserted && e.what != entryEvicted {
			continue
		}
		place, known := places[e.key]
		if !known {
			place, places[e.key] = len(pasts), len(pasts)
			pasts = append(pasts, past{key: e.key})
		}
		switch p := &pasts[place]; {
		case e.what == entryMoved && p.archetype == nil:
			p.archetype = e.edge.from
		case e.what != entryMoved && !slices.Contains(p.sparse, e.component):
			p.sparse, p.had = append(p.sparse, e.component), append(p.had, e.what == entryEvicted)
		}
	}
	// Those that leave go first, so a slot is never seen to hold two entities.
	for _, p := range pasts {
		if a := db.ArchetypeOf(p.key); a != nil && p.archetype != nil && p.archetype.id == nowhere {
			d.keys, d.edges = append(d.keys, p.key), append(d.edges, a.exit)
		}
	}
	for _, p := range pasts {
		if p.archetype == nil || p.archetype.id != nowhere {
			d.addReturn(db, p)
		}
	}
	return d
}

// addReturn adds the move of an entity that was alive at the checkpoint.
func (d *difference) addReturn(db *DB, p past) {
	now := cmp.Or(db.ArchetypeOf(p.key), db.archetypes[nowhere])
	then := cmp.Or(p.archetype, now)
	var values []Value
	differ := func(c *component, had, has bool) {
		if had && !has {
			values, d.arrives[valueID{c, p.key}] = append(values, Value{term: c.set}), true
		} else if has && !had {
			values = append(values, c.public().Without())
		}
	}
	for _, c := range then.components {
		differ(c, true, now.mask.has(c.id))
	}
	for _, c := range now.components {
		differ(c, then.mask.has(c.id), true)
	}
	for i, c := range p.sparse {
		differ(c, p.had[i], c.public().Has(p.key))
	}
	if len(values) > 0 || now.id == nowhere {
		d.keys, d.edges = append(d.keys, p.key), append(d.edges, db.edge(db.shape(values), now.id))
	}
}

// dropQueuedSpawns cancels the spawns whose keys are about to be unallocated.
func (db *DB) dropQueuedSpawns() {
	for i := range db.queue.changes {
		if c := &db.queue.changes[i]; c.action == spawn || c.action == spawnMany {
			c.touches(func(last *uint32) { *last = 0 })
			db.cancel(c)
			*c = change{action: destroyMany}
		}
	}
	clear(db.claims)
}

func (j *Journal) undoAfter(to Checkpoint, d *difference) {
	entries := slices.Collect(j.after(to))
	var restored []valueID
	archetypes := len(j.db.archetypes)
	for i, e := range slices.Backward(entries) {
		if e.what == entryArchetype {
			archetypes--
		}
		j.db.undo(e, entries[i+1:])
		if c := e.component; c != nil && e.what != entryInserted {
			id := valueID{c, e.key}
			if e.previous > j.oldest {
				j.valueChain[id] = e.previous
			} else {
				delete(j.valueChain, id)
			}
			if e.what != entryAbsent && c.size != 0 && !d.arrives[id] {
				restored = append(restored, id)
			}
		}
	}
	if archetypes < len(j.db.archetypes) {
		j.db.renumber(j.db.archetypes[1:archetypes])
	}
	j.rewinding = true
	for _, id := range slices.Backward(restored) {
		id.component.public().Mark(id.key)
	}
	j.rewinding = false
	j.truncate(to)
}

func (j *Journal) truncate(to Checkpoint) {
	for len(j.blocks) > 0 && j.blocks[len(j.blocks)-1].last() > to.serial {
		last := len(j.blocks) - 1
		if b := j.blocks[last]; b.first <= to.serial {
			b.entries = slices.Delete(b.entries, int(to.serial-b.first+1), len(b.entries))
		} else {
			j.blocks = slices.Delete(j.blocks, last, last+1)
			j.retire(b)
		}
	}
	for len(j.abandoned) > 0 && j.abandoned[len(j.abandoned)-1].from >= to.serial {
		j.abandoned = j.abandoned[:len(j.abandoned)-1]
	}
	if j.serial > to.serial {
		j.abandoned = append(j.abandoned, span{to.serial, j.serial})
		j.serial++ // so that the present is a checkpoint of its own
	}
}
