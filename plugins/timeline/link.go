package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// ErrCycle says that a value would follow itself, directly or through others.
var ErrCycle = errors.New("that would be a cycle")

// A node is one entity's field.
type node struct {
	field string
	key   core.Key
}

func (n node) String() string { return fmt.Sprintf("%s of %v", n.field, n.key) }

func (n node) compare(other node) int {
	return cmp.Or(n.key.Compare(other.key), cmp.Compare(n.field, other.field))
}

type link struct {
	to, from node
	coupling Coupling
	weight   float64
	last     path // the source, as it was when its share was last passed on
}

// links is the graph of who follows whom.
type links struct {
	fields   map[string]access
	outgoing map[node]*fan
	incoming map[node][]*link
	work     []node
}

type access struct {
	get func(core.Key) (path, bool)
	set func(core.Key, path)
}

// A fan is the links from one source.
type fan struct {
	byFollower map[node]*link
	ordered    []*link // nil if out of date; replaced, never edited
}

func (g *links) declare(name string, a access) {
	if g.fields == nil {
		g.fields = map[string]access{}
	}
	g.fields[name] = a
}

// get reports false for a restored field that this program does not declare.
func (g *links) get(n node) (path, bool) {
	if field, ok := g.fields[n.field]; ok {
		return field.get(n.key)
	}
	return path{}, false
}

func (g *links) find(to, from node) *link {
	if f := g.outgoing[from]; f != nil {
		return f.byFollower[to]
	}
	return nil
}

// from returns a source's links in an order that does not depend on their history.
func (g *links) from(source node) []*link {
	f := g.outgoing[source]
	if f == nil {
		return nil
	}
	if f.ordered == nil {
		f.ordered = slices.SortedFunc(maps.Values(f.byFollower), func(a, b *link) int { return a.to.compare(b.to) })
	}
	return f.ordered
}

// all returns every link, in such an order too.
func (g *links) all() (all []*link) {
	for _, source := range slices.SortedFunc(maps.Keys(g.outgoing), node.compare) {
		all = append(all, g.from(source)...)
	}
	return all
}

func (g *links) add(l *link) {
	if g.outgoing == nil {
		g.outgoing, g.incoming = map[node]*fan{}, map[node][]*link{}
	}
	f := g.outgoing[l.from]
	if f == nil {
		f = &fan{byFollower: map[node]*link{}}
		g.outgoing[l.from] = f
	}
	f.byFollower[l.to], f.ordered, g.incoming[l.to] = l, nil, append(g.incoming[l.to], l)
}

func (g *links) remove(l *link) {
	f := g.outgoing[l.from]
	delete(f.byFollower, l.to)
	if f.ordered = nil; len(f.byFollower) == 0 {
		delete(g.outgoing, l.from)
	}
	rest := slices.DeleteFunc(g.incoming[l.to], func(other *link) bool { return other == l })
	if g.incoming[l.to] = rest; len(rest) == 0 {
		delete(g.incoming, l.to)
	}
}

// leads reports whether a change to one node reaches another.
func (g *links) leads(from, to node) bool {
	seen := map[node]bool{}
	for stack := []node{from}; len(stack) > 0; {
		n := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; n == to {
			return true
		}
		for _, l := range g.from(n) {
			if !seen[l.to] {
				seen[l.to], stack = true, append(stack, l.to)
			}
		}
	}
	return false
}

func (t *Timeline) follow(l link) error {
	g := &t.links
	source, hasSource := g.get(l.from)
	value, hasValue := g.get(l.to)
	switch {
	case !hasSource || !hasValue:
		return errors.New("one of them is absent")
	case l.coupling > AsRate:
		return fmt.Errorf("there is no coupling %d", l.coupling)
	case !source.finite() || !value.finite() || !finite(l.weight):
		return ErrNotFinite
	case g.leads(l.to, l.from):
		return ErrCycle
	}
	l.last = source
	var before path
	old := g.find(l.to, l.from)
	if old != nil {
		before, _ = old.share(old.last, t.now) // it was a share once
	}
	share, err := l.share(source, t.now)
	if err == nil {
		err = value.exchange(before, share, t.now, false)
	}
	if err != nil {
		return err
	}
	g.fields[l.to.field].set(l.to.key, value) // first, as it calls the user's functions
	if old != nil {
		t.dropLink(old)
	}
	g.add(&l)
	if journal := t.db.Journal(); journal != nil {
		journal.OnRewind(func() { g.remove(&l) })
	}
	return nil
}

func (t *Timeline) dropLink(l *link) {
	t.links.remove(l)
	if journal := t.db.Journal(); journal != nil {
		journal.OnRewind(func() { t.links.add(l) })
	}
}

func (t *Timeline) unfollow(l *link) {
	t.dropLink(l)
	if value, ok := t.links.get(l.to); ok {
		// Taking a share away makes nothing more complex.
		before, _ := l.share(l.last, t.now)
		if value.exchange(before, path{}, t.now, false) == nil {
			t.links.fields[l.to.field].set(l.to.key, value)
		}
	}
}

// lose ends the links of a value that has gone.
func (t *Timeline) lose(n node) {
	for len(t.links.incoming[n]) > 0 {
		t.dropLink(t.links.incoming[n][0])
	}
	for _, l := range t.links.from(n) {
		t.db.Protect(func() { t.unfollow(l) })
	}
}

// endBrokenLinks ends the restored links that lack an end: its field is no longer
// declared, or its component was not saved.
func (t *Timeline) endBrokenLinks() {
	for _, l := range t.links.all() {
		t.db.Protect(func() {
			_, hasSource := t.links.get(l.from)
			if _, hasValue := t.links.get(l.to); !hasSource || !hasValue {
				t.unfollow(l)
			}
		})
	}
}

// propagate passes a write on to all that follow, however deep, at once: waiting
// for each follower's own "changed" would take a generation of the cascade each.
func (t *Timeline) propagate(written node) {
	g := &t.links
	if g.outgoing[written] == nil {
		return
	}
	g.work = append(g.work[:0], written)
	for i := 0; i < len(g.work); i++ {
		source, ok := g.get(g.work[i])
		if !ok {
			continue
		}
		if !source.finite() {
			t.db.Report(fmt.Errorf("timeline: %v is not passed on to its followers: %w", g.work[i], ErrNotFinite))
			continue
		}
		for _, l := range g.from(g.work[i]) {
			if l.last == source {
				continue
			}
			t.db.Protect(func() { // so that one follower's panic does not hold back the others
				if err := t.update(l, source); err != nil {
					t.unfollow(l)
					t.db.Report(fmt.Errorf("timeline: %v no longer follows %v: %w", l.to, l.from, err))
				}
				if g.outgoing[l.to] != nil {
					g.work = append(g.work, l.to)
				}
			})
		}
	}
}

func (t *Timeline) update(l *link, source path) error {
	value, ok := t.links.get(l.to)
	if !ok {
		return nil
	}
	before, _ := l.share(l.last, t.now) // it was a share once
	share, err := l.share(source, t.now)
	if err == nil {
		err = value.exchange(before, share, t.now, l.coupling == InValue)
	}
	if err != nil {
		return err
	}
	t.links.fields[l.to.field].set(l.to.key, value) // first, as it calls the user's functions
	if journal := t.db.Journal(); journal != nil {
		last := l.last
		journal.OnRewind(func() { l.last = last })
	}
	l.last = source
	return nil
}
