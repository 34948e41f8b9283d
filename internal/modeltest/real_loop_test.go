package modeltest

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

func (w *realWorld) hold()      { w.db.Hold() }
func (w *realWorld) release()   { w.db.Release() }
func (w *realWorld) held() bool { return w.db.Held() }

func (w *realWorld) together(fn func()) { w.db.Together(fn) }

func (w *realWorld) each(_ []core.Key, visit func(core.Key) bool) { w.db.All()(visit) }

func (w *realWorld) withOrigin(origin database.Origin, fn func()) { w.db.WithOrigin(origin, fn) }

func (w *realWorld) guard(fn func()) any {
	err := w.db.Guard(fn)
	if failure, ok := errors.AsType[*core.PanicError](err); ok {
		return failure.Value
	}
	return err
}

func (w *realWorld) scan(b batch, _ []core.Key, visit func(core.Key, int, func(int)) bool) {
	h := w.handle(b.Component)
	h.loop(b.Form, append(w.batchOptions(b.Terms), batches.Marked(h.untyped())), visit)
}

func (w *realWorld) sweep(b batch, _ []core.Key, value int) {
	w.handle(b.Component).loop(b.Form, w.batchOptions(b.Terms), func(_ core.Key, _ int, write func(int)) bool {
		write(value)
		return true
	})
}

func (w *realWorld) batchOptions(t terms) []batches.Option {
	options := []batches.Option{batches.Without(w.untyped(t.None)...), batches.With(w.untyped(t.All)...)}
	if len(t.Any) != 0 {
		options = append(options, batches.WithAny(w.untyped(t.Any)...))
	}
	return options
}

func (w *realWorld) groupTerms(t terms) []groups.Term {
	all := []groups.Term{groups.With(w.untyped(t.All)...), groups.Without(w.untyped(t.None)...)}
	if len(t.Any) != 0 {
		all = append(all, groups.WithAny(w.untyped(t.Any)...))
	}
	return all
}

func (w *realWorld) newGroup(t terms) group {
	return realGroup{groups.New(w.db, w.groupTerms(t)...), w}
}

type realGroup struct {
	*groups.Group
	world *realWorld
}

func (g realGroup) count() int                                   { return g.Count() }
func (g realGroup) contains(key core.Key) bool                   { return g.Contains(key) }
func (g realGroup) all() []core.Key                              { return slices.Collect(g.All()) }
func (g realGroup) each(_ []core.Key, visit func(core.Key) bool) { g.All()(visit) }
func (g realGroup) edit(order []core.Key, parts []part) {
	g.EditMembers(g.world.values(parts, len(order))...)
}
func (g realGroup) destroy([]core.Key) { g.DestroyMembers() }
func (g realGroup) release()           { g.Release() }
