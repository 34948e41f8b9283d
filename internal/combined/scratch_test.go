package combined

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/transforms"
	"github.com/shoal-ecs/shoal/plugins/views"
)

// check holds all derived state equal to working it out from scratch.
func (w *world) check() {
	all := slices.SortedFunc(w.All(), core.Key.Compare)
	w.checkRelations(all)
	w.checkTransforms(all)
	worn := w.checkHealth(all)
	leaders := w.checkLeaders(all)

	w.checkIndex(w.everywhere, slices.AppendSeq(slices.Clone(all), w.swarm.Keys()))
	w.checkIndex(w.amongWorn, worn)
	w.checkViews(w.markers, all, w.worn)
	w.checkViews(w.rows, leaders, w.leaders)
	require.Len(w.t, w.setUp, len(worn))
	require.Equal(w.t, worn, those(worn, func(key core.Key) bool { return w.setUp[key] }))
}

// those returns nil for none, as collecting does.
func those(keys []core.Key, keep func(core.Key) bool) (kept []core.Key) {
	for _, key := range keys {
		if keep(key) {
			kept = append(kept, key)
		}
	}
	return kept
}

// holds checks that an entity has a value, or has none.
func (w *world) holds(c database.AnyComponent, key core.Key, want any, wanted bool) {
	got, ok := c.GetAny(key)
	if ok != wanted || ok && got != want {
		w.t.Fatalf("tick %d: %s of %v is %v (%t), and from scratch %v (%t)", w.room.Now().Tick, c.Name(), key, got, ok, want, wanted)
	}
}

func (w *world) checkRelations(all []core.Key) {
	for _, key := range all {
		parent, ok := w.tree.Parent(key)
		require.Equal(w.t, ok, w.Alive(parent))
		require.Equal(w.t, ok, w.tree.Component().Has(key))
		children := those(all, func(child core.Key) bool { p, _ := w.tree.Parent(child); return p == key })
		require.Equal(w.t, children, slices.SortedFunc(w.tree.Children(key), core.Key.Compare))

		targets := those(all, func(target core.Key) bool { return w.aims.Has(key, target) })
		require.Equal(w.t, targets, slices.SortedFunc(w.aims.Targets(key), core.Key.Compare))
		require.Equal(w.t, targets != nil, w.aims.Component().Has(key))
		sources := those(all, func(source core.Key) bool { return w.aims.Has(source, key) })
		require.Equal(w.t, sources, slices.SortedFunc(w.aims.Sources(key), core.Key.Compare))
	}
}

func (w *world) checkTransforms(all []core.Key) {
	for _, key := range all {
		want, placed := w.space.Kine(key).World()
		w.holds(w.space.World(), key, want, placed)

		var at vec
		for link := key; w.space.Local().Has(link); link, _ = w.tree.Parent(link) {
			local, _ := w.space.Local().Get(link)
			at = local.World().ToWorld(at)
		}
		require.Less(w.t, at.Sub(want.Position).Len(), 1e-9)
	}
}

func (w *world) checkHealth(all []core.Key) (worn []core.Key) {
	sum, byHealth := new(big.Rat), map[Health][]core.Key{}
	for _, key := range all {
		h, _ := w.health.Get(key)
		byHealth[h] = append(byHealth[h], key)
		w.holds(w.wear, key, wearOf(h), !w.asleep.Has(key))
		if !w.asleep.Has(key) && isWorn(wearOf(h)) {
			worn = append(worn, key)
			sum.Add(sum, new(big.Rat).SetFloat64(third(h)))
		}
	}
	require.Equal(w.t, worn, slices.SortedFunc(w.worn.All(), core.Key.Compare))
	total, _ := sum.Float64()
	require.Zero(w.t, total-w.total.Get())
	for h := range Health(fullHealth + 1) {
		require.Equal(w.t, byHealth[h], slices.Collect(w.byHealth.All(h)))
	}
	return worn
}

func (w *world) checkLeaders(all []core.Key) []core.Key {
	placed := func(key core.Key) transforms.World2D { p, _ := w.space.World().Get(key); return p }
	leaders := those(all, func(key core.Key) bool { return isEastern(placed(key)) })
	require.Equal(w.t, leaders, slices.SortedFunc(w.eastern.All(), core.Key.Compare))
	slices.SortStableFunc(leaders, func(a, b core.Key) int { return cmp.Compare(northing(placed(b)), northing(placed(a))) })
	leaders = leaders[:min(podium, len(leaders))]
	require.Equal(w.t, leaders, slices.Collect(w.leaders.All()))
	for _, key := range all {
		place := Place(slices.Index(leaders, key) + 1)
		w.holds(w.place, key, place, place != 0)
	}
	return leaders
}

func (w *world) checkIndex(index *transforms.Index[vec], among []core.Key) {
	among = those(among, func(key core.Key) bool { _, ok := w.space.Kine(key).Position(); return ok })
	require.Equal(w.t, len(among), index.Count())
	for _, key := range among {
		at, _ := w.space.Kine(key).Position()
		require.Contains(w.t, index.AppendInBox(nil, at, at), key)
	}
}

func (w *world) checkViews(resolver *views.Resolver[*marker], members []core.Key, active database.Members) {
	require.Equal(w.t, len(members), resolver.Count())
	for _, key := range members {
		view, ok := resolver.View(key)
		require.True(w.t, ok)
		require.Equal(w.t, w.markerOf(key, active.Contains(key)), *view)
	}
}
