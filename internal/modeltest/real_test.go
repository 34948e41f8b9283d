package modeltest

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A realWorld is a database, reached through its public API.
type realWorld struct {
	db       *database.DB
	handles  []handle // a prefix of the palette
	prefabs  []*database.Prefab
	deferred [stages]*database.Deferred[deferredCall]
	buffer   *database.Buffer
	keyless  bool // use the calls that return no keys, and trust the tape
	onlookers
}

// newRealWorld turns the fast paths off if debug is set.
func newRealWorld(cascadeLimit int, debug bool, log *transcript) *realWorld {
	db := database.New(database.CascadeLimit(cascadeLimit), database.Debug(debug), database.OnError(func(err error) {
		log.note("error, cascade:", errors.Is(err, database.ErrCascade))
	}))
	db.History().Subscribe(func(e database.HistoryEvent) { log.note("history", e.Step, e.Reason) })
	w := &realWorld{db: db, buffer: db.NewBuffer()}
	for stage := range stages {
		w.deferred[stage] = database.NewDeferred(db, "later", func(call deferredCall) { call.run() }).OnDrop(func(call deferredCall) {
			if call.dropped != nil {
				call.dropped()
			}
		})
	}
	w.deferred[derived].Derived()
	return w
}

// handle registers on first use, so that types arrive at any time.
func (w *realWorld) handle(c component) handle {
	for len(w.handles) <= int(c) {
		p, options := palette[len(w.handles)], []database.ComponentOption(nil)
		if p.sparse {
			options = append(options, database.Sparse())
		}
		w.handles = append(w.handles, p.register(w.db, options...))
	}
	return w.handles[c]
}

func (w *realWorld) untyped(components []component) (all []database.AnyComponent) {
	for _, c := range components {
		all = append(all, w.handle(c).untyped())
	}
	return all
}

// values returns parts as the values of a change to n entities.
func (w *realWorld) values(parts []part, n int) []database.Value {
	values := make([]database.Value, len(parts))
	for i, p := range parts {
		switch p.role {
		case of:
			values[i] = w.handle(p.component).of(p.value)
		case ofEach:
			values[i] = w.handle(p.component).ofEach(p.value, n)
		case without:
			values[i] = w.handle(p.component).untyped().Without()
		case prefab:
			values[i] = w.prefabs[p.value%len(w.prefabs)].Value()
		case ofKind:
			values[i] = database.OfKind(ships)
		case named:
			values[i] = database.Named(p.name)
		}
	}
	return values
}

func (w *realWorld) count() int                            { return w.db.Count() }
func (w *realWorld) resolve(key core.Key) (core.Key, bool) { return w.db.Resolve(key) }
func (w *realWorld) nameOf(key core.Key) (core.Key, bool)  { return w.db.NameOf(key) }
func (w *realWorld) doomed(key core.Key) bool              { return w.db.Doomed(key) }
func (w *realWorld) all() []core.Key                       { return slices.Collect(w.db.All()) }

func (w *realWorld) holders(c component) int {
	if int(c) >= len(w.handles) {
		return 0
	}
	return w.handles[c].untyped().Count()
}

func (w *realWorld) get(key core.Key, c component) (int, bool) {
	if int(c) >= len(w.handles) {
		return 0, false
	}
	return w.handles[c].get(key)
}

func (w *realWorld) componentsOf(key core.Key) (all []component) {
	for _, c := range w.db.ComponentsOf(key) {
		all = append(all, component(c.ID()))
	}
	return all
}

func (w *realWorld) spawn(_ core.Key, parts []part) core.Key {
	return w.db.Spawn(w.values(parts, 1)...)
}

func (w *realWorld) spawnMany(hint []core.Key, n int, parts []part) []core.Key {
	if w.keyless {
		w.db.SpawnMany(n, w.values(parts, n)...)
		return hint
	}
	keys := make([]core.Key, n)
	w.db.SpawnInto(keys, w.values(parts, n)...)
	return keys
}

func (w *realWorld) clone(_, key core.Key, parts []part) core.Key {
	return w.db.Clone(key, w.values(parts, 1)...)
}

func (w *realWorld) getOrSpawn(_, name core.Key, parts []part) (core.Key, bool) {
	return w.db.GetOrSpawn(name, w.values(parts, 1)...)
}

func (w *realWorld) newPrefab(parts []part) {
	p, err := w.db.NewPrefab(w.values(parts, 1)...)
	if err != nil {
		panic(err)
	}
	w.prefabs = append(w.prefabs, p)
}

func (w *realWorld) set(key core.Key, c component, value int) bool {
	return w.handle(c).set(key, value)
}

func (w *realWorld) ref(key core.Key, c component, value int) bool {
	return w.handle(c).ref(key, value)
}

func (w *realWorld) remove(key core.Key, c component) bool {
	return w.handle(c).untyped().Remove(key)
}

func (w *realWorld) removeOnce(key core.Key, c component) bool { return w.handle(c).RemoveOnce(key) }

func (w *realWorld) update(key core.Key, c component, fn func(int, func(int))) bool {
	return w.handle(c).update(key, fn)
}

func (w *realWorld) edit(key core.Key, parts []part) bool {
	return w.db.Edit(key, w.values(parts, 1)...)
}

func (w *realWorld) editMany(keys []core.Key, parts []part) {
	w.db.EditMany(keys, w.values(parts, len(keys))...)
}

func (w *realWorld) mark(key core.Key, c component) { w.handle(c).untyped().Mark(key) }
func (w *realWorld) bind(name, key core.Key) bool   { return w.db.Bind(name, key) }
func (w *realWorld) destroy(key core.Key) bool      { return w.db.Destroy(key) }
func (w *realWorld) destroyMany(keys []core.Key)    { w.db.DestroyMany(keys) }
func (w *realWorld) clear([]core.Key)               { w.db.Clear() }
