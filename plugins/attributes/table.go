package attributes

// A table is an attribute without its type. This file holds its entries, and the calls that read
// and write them.
//
// A write to a value that is present is made at once. Every other change is a request, which takes
// its turn in the world's queue. So in a callback, Remove(key) and then Set(key, 2) give "removing",
// "removed" and "added" after the callback, as they would for a component.

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

type table struct {
	db        *database.DB
	name      string
	valueType reflect.Type
	typed

	entries map[core.Key]entry
	names   int        // how many of the entries' keys are forged
	order   []core.Key // the entries' keys, sorted; empty if that is out of date
	spare   []any      // cells that hold the zero value, for reuse

	requests *database.Deferred[request]
	queued   map[core.Key]int // how many requests wait for each key

	sources [streamCount]*core.AnySource
	writes  []write       // those that have yet to be delivered as "changed"
	deliver *database.Job // delivers them

	carrier database.AnyComponent // see travel.go
	history history
}

type entry struct {
	cell    any
	write   int  // its place in table.writes plus one, or zero
	leaving bool // its "removing" has been published
}

// A request sets a value if it has a cell, updates it if it has an update, and otherwise removes it.
type request struct {
	key      core.Key
	cell     any
	update   any  // a func(*T)
	ofEntity bool // key was an entity at the call, so the request is dropped if that dies first
}

// open takes a nil pointer to the type of the values, and the function that sets t.typed. If it
// fails, it leaves the world as it was.
func (t *table) open(pointer any, bind func() error) error {
	t.valueType = reflect.TypeOf(pointer).Elem()
	_, aliases := core.AnyCloner(t.valueType)
	_, unsavable := codec.New(t.mapType())
	if err := errors.Join(aliases, unsavable); err != nil {
		return err
	}
	remove, err := t.db.AddState(t.name, (*state)(t))
	if err != nil {
		return err
	}
	if err := bind(); err != nil {
		remove()
		return err
	}
	t.entries, t.queued = map[core.Key]entry{}, map[core.Key]int{}
	t.requests = database.NewDeferred(t.db, "attribute "+t.name, t.serve).OnDrop(t.dequeue)
	t.deliver = t.db.NewJob("attribute "+t.name, database.StageLink, t.deliverWrites)
	t.followEntities()
	t.followHistory()
	t.followTravel()
	return nil
}

func (t *table) takeCell() any {
	if len(t.spare) == 0 {
		return reflect.New(t.valueType).Interface()
	}
	cell := t.spare[len(t.spare)-1]
	t.spare = t.spare[:len(t.spare)-1]
	return cell
}

func (t *table) returnCell(cell any) {
	t.assign(cell, nil)
	t.spare = append(t.spare, cell)
}

// insert adds an entry with the zero value, and returns its cell.
func (t *table) insert(key core.Key) any {
	cell := t.takeCell()
	t.entries[key], t.order = entry{cell: cell}, t.order[:0]
	if key.IsForged() {
		t.names++
	}
	return cell
}

// delete removes an entry, and leaves its cell to the caller.
func (t *table) delete(key core.Key) {
	delete(t.entries, key)
	if t.order = t.order[:0]; key.IsForged() {
		t.names--
	}
}

// resolve returns the key that an entry is kept under. A name stands for its entity. But a
// value that was given to a name while no entity had it stays under the name, and is also the
// value of any entity that takes the name and has none of its own.
func (t *table) resolve(key core.Key) core.Key {
	name := key
	if key.IsForged() {
		entity, ok := t.db.Writable(name)
		if !ok {
			if entity, ok = t.db.Resolve(name); !ok { // a doomed entity is not writable
				return name
			}
		}
		key = entity
	} else if t.names != 0 {
		name, _ = t.db.NameOf(key)
	}
	if t.names != 0 && t.entries[key].cell == nil && t.entries[name].cell != nil {
		return name
	}
	return key
}

// read returns a key's cell, or nil.
func (t *table) read(key core.Key) any { return t.entries[t.resolve(key)].cell }

// ref is read for a caller that will write.
func (t *table) ref(key core.Key) any {
	key = t.resolve(key)
	cell := t.entries[key].cell
	if cell != nil {
		t.db.Hold() // it panics in a parallel pass
		t.willWrite(key, cell)
		t.db.Release()
	}
	return cell
}

// willWrite must precede a write to a value that is present.
func (t *table) willWrite(key core.Key, cell any) {
	t.recordUndo(key, cell)
	t.noteWrite(key)
}

// write sets or updates a value, and takes over the request's cell.
func (t *table) write(r request) (accepted bool) {
	t.db.Hold()
	r.key = t.resolve(r.key)
	cell := t.entries[r.key].cell
	if cell != nil && t.queued[r.key] == 0 && !t.db.Doomed(r.key) {
		t.overwrite(r, cell)
		accepted = true
	} else if r.ofEntity, accepted = t.accepts(r.key); accepted {
		t.request(r)
	}
	t.db.Release()
	return accepted
}

func (t *table) update(key core.Key, fn any, isNil bool) bool {
	if isNil {
		panic("attributes: Update of " + t.name + " with a nil function")
	}
	return t.write(request{key: key, update: fn})
}

// accepts reports whether a resolved key is an entity, and whether it may be given a value.
func (t *table) accepts(key core.Key) (isEntity, ok bool) {
	if key.IsForged() {
		return false, key.KindNumber() != 0
	}
	if _, isEntity = t.db.Writable(key); isEntity {
		return true, true
	}
	return false, key.KindNumber() > core.Entity().Number() && !t.db.Doomed(key)
}

func (t *table) overwrite(r request, cell any) {
	t.willWrite(r.key, cell)
	if r.update != nil {
		t.call(r.update, cell)
	} else {
		t.assign(cell, r.cell)
		t.returnCell(r.cell)
	}
}

func (t *table) remove(key core.Key) bool {
	key = t.resolve(key)
	if t.entries[key].cell == nil && t.queued[key] == 0 {
		return false
	}
	t.db.Hold()
	t.request(request{key: key})
	t.db.Release()
	return true
}

// request needs the world held.
func (t *table) request(r request) {
	t.queued[r.key]++
	t.requests.Call(r)
}

// dequeue is for a request that is about to be served, or has been dropped.
func (t *table) dequeue(r request) {
	if t.queued[r.key]--; t.queued[r.key] == 0 {
		delete(t.queued, r.key)
	}
}

func (t *table) serve(r request) {
	t.dequeue(r)
	t.announceReplaced()
	switch cell := t.entries[r.key].cell; {
	case r.cell == nil && r.update == nil:
		t.announceRemoving(r.key)
		t.discard(r.key)
	case r.ofEntity && !t.db.Alive(r.key): // it is dropped
	case cell != nil:
		t.overwrite(r, cell)
	default:
		t.add(r)
	}
}

// add works the value out before it makes the entry, so an update that panics adds nothing.
func (t *table) add(r request) {
	if r.cell == nil {
		r.cell = t.takeCell()
		t.call(r.update, r.cell)
	}
	t.recordUndo(r.key, nil)
	cell := t.insert(r.key)
	t.assign(cell, r.cell)
	t.returnCell(r.cell)
	t.publish(r.key, database.Added, cell)
}

// sortedKeys returns a slice that is good until an entry comes or goes.
func (t *table) sortedKeys() []core.Key {
	if len(t.order) != len(t.entries) {
		t.order = slices.AppendSeq(t.order[:0], maps.Keys(t.entries))
		slices.SortFunc(t.order, core.Key.Compare)
	}
	return t.order
}

// visit goes in the order of the keys, which is the same in a loaded world as in the one that was saved.
func (t *table) visit(yield func(key core.Key, cell any) bool) {
	t.db.Hold()
	for _, key := range t.sortedKeys() {
		if cell := t.entries[key].cell; cell != nil && !yield(key, cell) {
			break
		}
	}
	t.db.Release()
}
