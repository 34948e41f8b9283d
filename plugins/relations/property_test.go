package relations_test

import (
	"errors"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

type kind int

const (
	aims kind = iota
	likes
	childOf
	kinds
)

type pair struct {
	kind           kind
	source, target core.Key
}

type fact struct {
	pair
	much int
}

// A model is the living entities, and all links in the order they were made.
type model struct {
	alive []core.Key
	facts []fact
}

func (m model) clone() model { return model{slices.Clone(m.alive), slices.Clone(m.facts)} }

func (m *model) has(key core.Key) bool { return slices.Contains(m.alive, key) }

func (m *model) ends(k kind, key core.Key) (targets, sources []core.Key) {
	for _, f := range m.facts {
		if f.kind == k && f.source == key {
			targets = append(targets, f.target)
		}
		if f.kind == k && f.target == key {
			sources = append(sources, f.source)
		}
	}
	return targets, sources
}

func (m *model) ancestors(key core.Key) []core.Key {
	if parents, _ := m.ends(childOf, key); len(parents) != 0 {
		return append(parents, m.ancestors(parents[0])...)
	}
	return nil
}

func (m *model) subtree(key core.Key) []core.Key {
	all := []core.Key{key}
	_, children := m.ends(childOf, key)
	for _, child := range children {
		all = append(all, m.subtree(child)...)
	}
	return all
}

func (m *model) cyclic(p pair) bool {
	return p.kind == childOf && slices.Contains(m.subtree(p.source), p.target)
}

func (m *model) drop(gone func(fact) bool) { m.facts = slices.DeleteFunc(m.facts, gone) }

func (m *model) link(f fact) {
	switch i := slices.IndexFunc(m.facts, func(old fact) bool { return old.pair == f.pair }); {
	case !m.has(f.source) || !m.has(f.target) || m.cyclic(f.pair):
	case i >= 0:
		m.facts[i] = f
	default:
		m.drop(func(old fact) bool { return f.kind != likes && old.kind == f.kind && old.source == f.source })
		m.facts = append(m.facts, f)
	}
}

// A trial does the same to a world and to a model, which has a queue of its own.
type trial struct {
	*world
	model
	pick   func(int) int
	dies   [kinds]bool
	known  []core.Key // the dead too
	queue  []func()
	doomed map[core.Key]bool
	swept  map[core.Key]bool
	heard  map[pair]bool
}

func follow[R any](tr *trial, k kind, r streams[R]) {
	r.Linked().Subscribe(func(e relations.Event[R]) {
		p := pair{k, e.Source, e.Target}
		require.False(tr.t, tr.heard[p], "linked twice")
		tr.heard[p] = true
	})
	r.Unlinked().Subscribe(func(e relations.Event[R]) {
		p := pair{k, e.Source, e.Target}
		require.True(tr.t, tr.heard[p], "unlinked, but not linked")
		delete(tr.heard, p)
	})
}

func (tr *trial) key() core.Key {
	if len(tr.alive) == 0 || tr.pick(8) == 0 {
		return tr.known[len(tr.known)-1-tr.pick(min(len(tr.known), 6))]
	}
	return tr.alive[tr.pick(len(tr.alive))]
}

func (tr *trial) fact() fact {
	f := fact{pair: pair{kind(tr.pick(int(kinds))), tr.key(), tr.key()}}
	if f.kind == likes {
		f.much = tr.pick(100)
	}
	return f
}

func (tr *trial) later(fn func()) { tr.queue = append(tr.queue, fn) }

func (tr *trial) drain() {
	for ; len(tr.queue) != 0; tr.queue = tr.queue[1:] {
		tr.queue[0]()
	}
	clear(tr.doomed)
	clear(tr.swept)
}

// doom marks keys now, and returns their destruction.
func (tr *trial) doom(keys ...core.Key) func() {
	var victims []core.Key
	for _, key := range keys {
		if !tr.doomed[key] {
			tr.doomed[key], victims = true, append(victims, key)
		}
	}
	return func() {
		tr.alive = slices.DeleteFunc(tr.alive, func(key core.Key) bool { return slices.Contains(victims, key) })
		next := slices.Clone(victims)
		for i := 0; i < len(next); i++ {
			for _, f := range tr.facts {
				if tr.dies[f.kind] && f.target == next[i] && tr.has(f.source) && !tr.swept[f.source] {
					tr.swept[f.source], next = true, append(next, f.source)
				}
			}
		}
		tr.drop(func(f fact) bool { return !tr.has(f.source) || !tr.has(f.target) })
		if len(next) > len(victims) {
			tr.later(tr.doom(next[len(victims):]...))
		}
	}
}

func (tr *trial) writable(keys ...core.Key) bool {
	return !slices.ContainsFunc(keys, func(key core.Key) bool {
		_, ok := tr.Writable(key)
		return !ok
	})
}

// operate makes one random call that may be queued.
func (tr *trial) operate() {
	f := tr.fact()
	possible := tr.writable(f.source, f.target)
	switch n := tr.pick(20); {
	case n < 5:
		value := [kinds]database.Value{tr.aims.To(f.target, Aims{}), tr.likes.To(f.target, Likes{f.much}), tr.tree.Under(f.target)}[f.kind]
		if !tr.writable(f.target) {
			value = tr.hull.Of(1)
		}
		linked := tr.writable(f.target)
		f.source = tr.Spawn(value)
		tr.known = append(tr.known, f.source)
		tr.later(func() {
			if tr.alive = append(tr.alive, f.source); linked && tr.has(f.target) {
				tr.link(f)
			} else if linked && tr.dies[f.kind] {
				tr.later(tr.doom(f.source))
			}
		})
	case n < 15:
		if tr.callLink(f, possible) {
			tr.later(func() { tr.link(f) })
		}
	case n < 17:
		if len(tr.facts) != 0 {
			f = tr.facts[tr.pick(len(tr.facts))]
		}
		if f.kind != childOf && tr.writable(f.source, f.target) {
			tr.later(func() { tr.drop(func(old fact) bool { return old.pair == f.pair }) })
			[kinds]func(_, _ core.Key) bool{tr.aims.Unlink, tr.likes.Unlink}[f.kind](f.source, f.target)
		}
	case n < 18:
		if tr.writable(f.source) {
			tr.later(func() { tr.drop(func(old fact) bool { return old.kind == f.kind && old.source == f.source }) })
		}
		[kinds]func(core.Key) bool{tr.aims.UnlinkAll, tr.likes.UnlinkAll, tr.tree.RemoveParent}[f.kind](f.source)
	case n < 19:
		if tr.Destroy(f.source) {
			tr.later(tr.doom(f.source))
		}
	default:
		keys := slices.DeleteFunc([]core.Key{f.source, f.target, tr.key()}, func(key core.Key) bool { return !tr.writable(key) })
		tr.DestroyMany(keys)
		tr.later(tr.doom(keys...))
	}
}

func (tr *trial) callLink(f fact, possible bool) bool {
	switch f.kind {
	case aims:
		require.Equal(tr.t, possible, tr.aims.Link(f.source, f.target, Aims{}))
	case likes:
		require.Equal(tr.t, possible, tr.likes.Link(f.source, f.target, Likes{f.much}))
	default:
		err := tr.tree.SetParent(f.source, f.target)
		require.Equal(tr.t, !possible, errors.Is(err, relations.ErrAbsent))
		if refused := errors.Is(err, relations.ErrCycle); refused || possible && !tr.Held() {
			require.Equal(tr.t, tr.cyclic(f.pair), refused)
		}
		return err == nil
	}
	return possible
}

func (tr *trial) several() {
	for range 1 + tr.pick(8) {
		tr.operate()
	}
}

func (tr *trial) inTeardown() {
	victim := tr.key()
	if !tr.has(victim) {
		return
	}
	tr.later(tr.doom(victim))
	defer tr.Removing().Subscribe(func(e database.Event) {
		if e.Key == victim {
			tr.several()
		}
	})()
	tr.Destroy(victim)
}

func (tr *trial) cloneOne() {
	if original := tr.key(); tr.has(original) {
		clone := tr.Clone(original)
		tr.alive, tr.known = append(tr.alive, clone), append(tr.known, clone)
		for _, f := range slices.Clone(tr.facts) {
			if f.source == original {
				f.source = clone
				tr.link(f)
			}
		}
	}
}

// agrees compares w with m, whose keys in gives for w.
func agrees(w *world, m model, in func(core.Key) core.Key) {
	same := func(want []core.Key, got iter.Seq[core.Key]) {
		translated := make([]core.Key, len(want))
		for i := range want {
			translated[i] = in(want[i])
		}
		w.yields(got, translated...)
	}
	require.Equal(w.t, len(m.alive), w.Count())
	for _, key := range m.alive {
		here := in(key)
		targets, sources := m.ends(aims, key)
		same(targets, w.aims.Targets(here))
		same(sources, w.aims.Sources(here))
		require.Equal(w.t, len(targets) != 0, w.aims.Component().Has(here))

		targets, sources = m.ends(likes, key)
		same(targets, w.likes.Targets(here))
		same(sources, w.likes.Sources(here))
		require.Equal(w.t, [2]int{len(targets), len(sources)}, [2]int{w.likes.TargetCount(here), w.likes.SourceCount(here)})
		require.Equal(w.t, len(targets) != 0, w.likes.Component().Has(here))

		targets, sources = m.ends(childOf, key)
		same(sources, w.tree.Children(here))
		same(m.ancestors(key), w.tree.Ancestors(here))
		same(m.subtree(key), w.tree.Subtree(here))
		require.Equal(w.t, len(targets) != 0, w.tree.Component().Has(here))
	}
	for _, f := range m.facts {
		if data, ok := w.likes.Get(in(f.source), in(f.target)); f.kind == likes {
			require.True(w.t, ok)
			require.Equal(w.t, f.much, data.Much)
		}
	}
}

func (tr *trial) check() {
	agrees(tr.world, tr.model, func(key core.Key) core.Key { return key })
	require.Len(tr.t, tr.heard, len(tr.facts))
	for _, f := range tr.facts {
		require.True(tr.t, tr.heard[f.pair], "no event for %v", f)
	}
}

// checkExport sends everything, shuffled, to another world.
func (tr *trial) checkExport() {
	keys := slices.Clone(tr.alive)
	for i := range keys {
		j := tr.pick(i + 1)
		keys[i], keys[j] = keys[j], keys[i]
	}
	parcel, err := tr.Export(keys)
	require.NoError(tr.t, err)
	there := newWorld(tr.t)
	arrived, err := there.Import(parcel)
	require.NoError(tr.t, err)
	agrees(there, tr.model, func(key core.Key) core.Key { return arrived[slices.Index(keys, key)] })
}

func TestBothDirectionsAgreeWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := &trial{
			pick:   rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)).IntN,
			dies:   [kinds]bool{likes: rapid.Bool().Draw(t, "likes die"), childOf: true},
			doomed: map[core.Key]bool{}, swept: map[core.Key]bool{}, heard: map[pair]bool{},
		}
		var options []relations.Option
		if tr.dies[likes] {
			options = append(options, relations.DieWithTarget())
		}
		if rapid.Bool().Draw(t, "sparse") {
			options = append(options, relations.Stored(database.Sparse()))
		}
		tr.world = newWorld(t, options...)
		follow(tr, aims, tr.aims)
		follow(tr, likes, tr.likes)
		follow(tr, childOf, tr.tree)
		tr.alive = tr.spawn(10)
		tr.known = slices.Clone(tr.alive)
		journal, err := tr.NewJournal()
		require.NoError(t, err)
		if rapid.Bool().Draw(t, "no journal") {
			journal.Close()
		}

		var checkpoints []database.Checkpoint
		pasts := map[database.Checkpoint]model{}
		for range rapid.IntRange(30, 120).Draw(t, "steps") {
			switch n := tr.pick(40); {
			case n < 20:
				tr.operate()
			case n < 26:
				tr.inLoop(tr.several)
			case n < 28:
				tr.inTeardown()
			case n < 30:
				tr.cloneOne()
			case n < 32:
				tr.Settle()
			case n < 35 && tr.Journal() != nil:
				checkpoints = append(checkpoints, journal.Checkpoint())
				pasts[journal.Checkpoint()] = tr.clone()
			case n < 38 && len(checkpoints) != 0:
				checkpoints = checkpoints[:1+tr.pick(len(checkpoints))]
				to := checkpoints[len(checkpoints)-1]
				require.NoError(t, journal.Rewind(to))
				tr.model = pasts[to].clone()
			case n == 38 && tr.pick(2) == 0:
				var image database.Image
				require.NoError(t, tr.Capture(&image))
				require.NoError(t, tr.Restore(&image))
				checkpoints = nil
			case n == 39:
				tr.checkExport()
			}
			tr.drain()
			tr.check()
		}
		tr.Clear()
		require.Empty(t, slices.Collect(maps.Keys(tr.heard)))
	})
}
