package views

// Generic code is compiled again for every type of view. So resolvers and pools know a view only by
// its id, and a table holds the views themselves:
//
//	id, err := table.create(key) // calls Handler.Create, and keeps the view
//	table.update(key, id)        // calls Handler.Update with it

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// A viewID is a view's index in its table. It is reused once the view has been destroyed.
type viewID int

// noView is the id of a view that is not in the table.
const noView viewID = -1

// anyTable is a table without its type.
type anyTable interface {
	create(key core.Key) (viewID, error)
	update(key core.Key, id viewID)
	activate(id viewID, active bool)
	destroy(id viewID)
	viewType() reflect.Type
}

// A table holds every view of one pool, or of one resolver that has no pool.
type table[V comparable] struct {
	handler Handler[V]
	views   []V // by id
	ids     map[V]viewID
	free    []viewID
}

func newTable[V comparable](handler Handler[V]) *table[V] {
	if handler.Create == nil {
		panic("views: the handler has no Create")
	}
	return &table[V]{handler: handler, ids: map[V]viewID{}}
}

func (t *table[V]) idOf(view V) viewID {
	if id, ok := t.ids[view]; ok {
		return id
	}
	return noView
}

func (t *table[V]) create(key core.Key) (viewID, error) {
	view, err := t.handler.Create(key)
	if err != nil {
		return noView, err
	}
	if _, exists := t.ids[view]; exists {
		return noView, errDuplicate
	}
	id := viewID(len(t.views))
	if last := len(t.free) - 1; last >= 0 {
		id, t.free = t.free[last], t.free[:last]
		t.views[id] = view
	} else {
		t.views = append(t.views, view)
	}
	t.ids[view] = id
	return id, nil
}

func (t *table[V]) update(key core.Key, id viewID) {
	if t.handler.Update != nil {
		t.handler.Update(key, t.views[id])
	}
}

func (t *table[V]) activate(id viewID, active bool) {
	if t.handler.Activate != nil {
		t.handler.Activate(t.views[id], active)
	}
}

func (t *table[V]) destroy(id viewID) {
	var zero V
	view := t.views[id]
	t.views[id], t.free = zero, append(t.free, id)
	if delete(t.ids, view); t.handler.Destroy != nil {
		t.handler.Destroy(view)
	}
}

func (*table[V]) viewType() reflect.Type { return reflect.TypeFor[V]() }

// cover returns a slice by id that is long enough to have id.
func cover[T any](byID []T, id viewID) []T {
	if missing := int(id) + 1 - len(byID); missing > 0 {
		return append(byID, make([]T, missing)...)
	}
	return byID
}
