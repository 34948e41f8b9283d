package combined

// A late object is derived state that is made inside a callback, in the middle of a
// change, or just before a panic is injected into its functions. From then until it
// is closed, every full check compares it with a recomputation from the model.

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
	"github.com/shoal-ecs/shoal/plugins/views"
)

// mostLate is how many late objects are kept. Each adds to the cost of every change.
const mostLate = 3

type lateObject struct {
	name        string
	verify, end func()
}

// A lateKind makes an object, in a callback about key.
type lateKind struct {
	name string
	make func(tr *trial, key core.Key) (verify, end func())
}

var lateKinds = []lateKind{
	{"a group", (*trial).lateGroup},
	{"aggregates", (*trial).lateAggregates},
	{"a filter", (*trial).lateFilter},
	{"a ranking", (*trial).lateRanking},
	{"views", (*trial).lateViews},
	{"a spatial index", (*trial).lateIndex},
	{"a relation", (*trial).lateRelation},
	{"a reader", func(tr *trial, _ core.Key) (verify, end func()) {
		s := tr.newShadow()
		return s.verify, s.reader.Close
	}},
}

// makeInChange makes calls until a callback has made a late object, or it gives up.
func (tr *trial) makeInChange() {
	tr.armLate(oneOf(tr.dice, subscriberSites...), tr.dice.IntN(3))
	tr.untilFired(func(do func()) { do() })
	if tr.probe.disarm() && tr.dice.IntN(2) == 0 {
		tr.settleAndVerify()
	}
}

func (tr *trial) armLate(at site, skip int) {
	tr.probe.arm(at, skip, func(key core.Key) {
		kind := oneOf(tr.dice, lateKinds...)
		tr.addLate(kind, key)
		tr.tally.meet("made " + kind.name)
		tr.tally.meet("made in " + string(at))
	})
}

// addLate closes the oldest object if there are too many, so that also happens in
// the middle of changes.
func (tr *trial) addLate(kind lateKind, key core.Key) {
	tr.trail = append(tr.trail, call{name: "make " + kind.name, key: key})
	verify, end := kind.make(tr, key)
	if tr.late = append(tr.late, lateObject{kind.name, verify, end}); len(tr.late) > mostLate {
		tr.closeOldestLate()
	}
}

func (s *subject) closeOldestLate() {
	oldest := s.late[0]
	s.late = s.late[1:]
	oldest.end()
}

func (s *subject) hasLate(name string) bool {
	return slices.ContainsFunc(s.late, func(o lateObject) bool { return o.name == name })
}

// someSet returns a plain or a computed set of living entities, and the model's test
// of membership.
func (tr *trial) someSet() (database.Members, func(*entity) bool) {
	switch tr.dice.IntN(5) {
	case 0:
		return tr.living, (*entity).living
	case 1:
		return tr.awake, (*entity).awake
	case 2:
		return tr.worn, (*entity).worn
	case 3:
		return tr.eastern, tr.isEastern
	default:
		return tr.leaders, func(e *entity) bool { return slices.Contains(tr.podium, e.key) }
	}
}

// someHealths is often the collection that the room's own index is made from, which
// a panic in a late sibling must not spoil.
func (tr *trial) someHealths() (c *computeds.Collection[Health], in func(*entity) bool, end func()) {
	if tr.dice.IntN(2) == 0 {
		return tr.healths, (*entity).living, func() {}
	}
	set, in := tr.someSet()
	c = computeds.Map(set, tr.health, func(h Health) Health {
		tr.probe.pass(inMap, core.Key{})
		return h
	})
	return c, in, c.Close
}

// followMembers returns a check of a set, and of a copy that is kept from its events.
func (tr *trial) followMembers(set database.Members, in func(*entity) bool) (verify, stop func()) {
	last, t := map[core.Key]database.EventType{}, tr.t
	options := []core.SubscribeOption{core.Derived()}[:tr.dice.IntN(2)]
	stop = set.Replay().Subscribe(func(e database.Event) {
		if last[e.Key]+1 != e.Type {
			t.Errorf("the events of %s do not alternate: %v is %v after %v", set.Name(), e.Key, e.Type, last[e.Key])
		}
		if last[e.Key] = e.Type; e.Type == database.Removed {
			delete(last, e.Key)
		}
	}, options...)
	return func() {
		tr.expectMembers(set, in)
		if heard := slices.SortedFunc(maps.Keys(last), core.Key.Compare); !slices.Equal(heard, tr.want) {
			differs("what was heard of "+set.Name(), core.Key{}, heard, tr.want)
		}
	}, stop
}

func (tr *trial) lateGroup(core.Key) (verify, end func()) {
	with := tr.onePart()
	without := tr.onePart() &^ with
	terms := []groups.Term{groups.With(tr.component(with), tr.serial)}
	if without != 0 {
		terms = append(terms, groups.Without(tr.component(without)))
	}
	g := groups.New(tr.DB, terms...)
	verify, stop := tr.followMembers(g, func(e *entity) bool { return e.has&(with|without) == with })
	return verify, func() {
		stop()
		g.Release()
	}
}

func (tr *trial) lateAggregates(core.Key) (verify, end func()) {
	healths, in, closeSource := tr.someHealths()
	squares := computeds.Fold(healths, 0,
		func(total int, h Health) int { tr.probe.pass(inFold, core.Key{}); return total + int(h*h) },
		func(total int, h Health) int { tr.probe.pass(inFold, core.Key{}); return total - int(h*h) })
	sum, most, counts := computeds.Sum(healths), computeds.Max(healths), computeds.CountBy(healths)
	verify = func() {
		var wantSum, wantMost Health
		var wantCounts [fullHealth + 1]int
		wantSquares, count := 0, 0
		for i := range tr.model.entities {
			if e := &tr.model.entities[i]; in(e) {
				wantSum, wantMost, wantSquares = wantSum+e.health, max(wantMost, e.health), wantSquares+int(e.health*e.health)
				wantCounts[e.health]++
				count++
			}
		}
		expect("the size of a late collection", core.Key{}, healths.Count(), count)
		expect("a late sum", core.Key{}, sum.Get(), wantSum)
		expect("a late maximum", core.Key{}, most.Get().Value, wantMost)
		expect("a late fold", core.Key{}, squares.Get(), wantSquares)
		for h, want := range wantCounts {
			got, _ := counts.Get(Health(h))
			expect("a late count by health", core.Key{}, got, want)
		}
	}
	return verify, inOrder(squares.Close, sum.Close, most.Close, counts.Close, closeSource)
}

func inOrder(calls ...func()) func() {
	return func() {
		for _, call := range calls {
			call()
		}
	}
}

func (tr *trial) lateFilter(core.Key) (verify, end func()) {
	set, in := tr.someSet()
	even := computeds.Filter(set, tr.health, func(h Health) bool {
		tr.probe.pass(inFilter, core.Key{})
		return h%2 == 0
	})
	verify, stop := tr.followMembers(even, func(e *entity) bool { return in(e) && e.health%2 == 0 })
	return verify, inOrder(stop, even.Close)
}

func (tr *trial) lateRanking(core.Key) (verify, end func()) {
	healths, in, closeSource := tr.someHealths()
	places := oneOf(tr.dice, 1, 3, 1000)
	weakest := computeds.Top(healths, places, func(a, b Health) int {
		tr.probe.pass(inComparison, core.Key{})
		return cmp.Compare(a, b)
	})
	var want []core.Key
	verifyMembers, stop := tr.followMembers(weakest, func(e *entity) bool { return slices.Contains(want, e.key) })
	verify = func() {
		ranked := slices.DeleteFunc(slices.Clone(tr.model.entities), func(e entity) bool { return !in(&e) })
		slices.SortFunc(ranked, func(a, b entity) int { return cmp.Or(cmp.Compare(a.health, b.health), a.key.Compare(b.key)) })
		want = want[:0]
		for _, e := range ranked[:min(places, len(ranked))] {
			want = append(want, e.key)
		}
		tr.expectKeys("a late ranking", core.Key{}, weakest.All(), want)
		verifyMembers()
	}
	return verify, inOrder(stop, weakest.Close, closeSource)
}

func (tr *trial) lateViews(core.Key) (verify, end func()) {
	set, in := tr.someSet()
	handler := tr.handler()
	create := handler.Create
	handler.Create = func(key core.Key) (*marker, error) {
		tr.probe.pass(inCreate, key)
		return create(key)
	}
	resolver := views.New(set, handler, views.UpdateOn(tr.space.World(), tr.place), views.ActiveIn(tr.awake))
	resolver.Start()
	return func() {
		count := 0
		for i := range tr.model.entities {
			e := &tr.model.entities[i]
			shown := in(e)
			expectView(resolver, e.key, marker{tr.model.placed(e.key).position(), placeAmong(tr.podium, e.key), e.awake()}, shown)
			if shown {
				count++
			}
		}
		expect("the late views", core.Key{}, resolver.Count(), count)
	}, resolver.Stop
}

func (tr *trial) lateIndex(core.Key) (verify, end func()) {
	set, in := tr.someSet()
	index := tr.space.NewIndex(reach, transforms.Among(set))
	return func() { tr.verifyIndex(index, in) }, index.Close
}

// Likes is the relation that a room declares late. The model does not follow its
// links through clones and rewinds, so both directions are checked against each other.
type Likes struct{}

// lateRelation declares the relation, unless this room has, and links the entity of
// the callback both ways, although it may be half made or about to die.
func (tr *trial) lateRelation(key core.Key) (verify, end func()) {
	tr.likes = relations.Many[Likes](tr.DB)
	var made []link
	if other := tr.anyone(); tr.Origin() == database.Live {
		for _, l := range []link{{key, other}, {other, key}} {
			if tr.likes.Link(l.source, l.target, Likes{}) {
				made = append(made, l)
			}
		}
	}
	epoch, cascades := tr.Epoch(), tr.cascades
	return func() {
		for _, l := range made {
			if tr.Epoch() == epoch && tr.cascades == cascades {
				expect("a late link", l.source, tr.likes.Has(l.source, l.target), tr.Alive(l.source) && tr.Alive(l.target))
			}
		}
		forwards, backwards := 0, 0
		for i := range tr.model.entities {
			key := tr.model.entities[i].key
			for target := range tr.likes.Targets(key) {
				forwards++
				expect("a late link's way back", key, tr.Alive(target) && slices.Contains(slices.Collect(tr.likes.Sources(target)), key), true)
			}
			backwards += tr.likes.SourceCount(key)
			expect("being a late source", key, tr.likes.Component().Has(key), tr.likes.TargetCount(key) != 0)
		}
		expect("the late links, counted by target", core.Key{}, backwards, forwards)
	}, func() {}
}
