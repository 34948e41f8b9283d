package combined

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/transforms"
	"github.com/shoal-ecs/shoal/plugins/views"
)

// These comparisons are made billions of times in a long run, which rules out
// testify. They fail by panicking, so that they can also end a system's turn.

func must(err error) {
	if err != nil {
		panic(withStack(err))
	}
}

// withStack adds where a panic happened, if the error is one that a guard caught.
func withStack(err error) error {
	if failure, ok := errors.AsType[*core.PanicError](err); ok {
		return fmt.Errorf("%w\n%s", err, failure.Stack)
	}
	return err
}

func differs(what string, key core.Key, got, want any) {
	panic(fmt.Errorf("%s (key %v) is %v, and in the model %v", what, key, got, want))
}

func expect[T comparable](what string, key core.Key, got, want T) {
	if got != want {
		differs(what, key, got, want)
	}
}

func expectValue[T comparable](c *database.Component[T], key core.Key, want T, wanted bool) {
	if got, ok := c.Get(key); ok != wanted || ok && got != want {
		differs(c.Name(), key, fmt.Sprint(got, ok), fmt.Sprint(want, wanted))
	}
}

func expectCargo(c *database.Component[Cargo], key core.Key, e *entity, friend core.Key) {
	if got, ok := c.Get(key); ok != e.is(withCargo) || ok && (len(got.Items) != 1 || got.Items[0] != e.item || got.Friend != friend) {
		differs(c.Name(), key, fmt.Sprint(got, ok), fmt.Sprint(e.item, friend, e.is(withCargo)))
	}
}

func expectPose(c *database.Component[transforms.World2D], key core.Key, want pose, wanted bool) {
	if got, ok := c.Get(key); ok != wanted || ok && got.Transform() != want.transform() {
		differs(c.Name(), key, fmt.Sprint(got, ok), fmt.Sprint(want, wanted))
	}
}

func expectPlace(c *database.Component[Place], key core.Key, want Place) {
	expectValue(c, key, want, want != 0)
}

func placeAmong(leaders []core.Key, key core.Key) Place { return Place(slices.Index(leaders, key) + 1) }

// expectKeys compares in order.
func (tr *trial) expectKeys(what string, key core.Key, got iter.Seq[core.Key], want []core.Key) {
	if tr.got = slices.AppendSeq(tr.got[:0], got); !slices.Equal(tr.got, want) {
		differs(what, key, tr.got, want)
	}
}

func (tr *trial) expectMembers(set database.Members, test func(*entity) bool) {
	tr.want = tr.model.keys(tr.want[:0], test)
	tr.got = slices.AppendSeq(tr.got[:0], set.All())
	slices.SortFunc(tr.want, core.Key.Compare)
	slices.SortFunc(tr.got, core.Key.Compare)
	if !slices.Equal(tr.got, tr.want) || set.Count() != len(tr.want) {
		differs(set.Name(), core.Key{}, fmt.Sprint(set.Count(), tr.got), tr.want)
	}
}

// verify holds a settled world, and all that is derived from it, to the model.
func (tr *trial) verify() {
	m := tr.model
	tr.tally.checks++
	expect("the tick", core.Key{}, tr.room.Now().Tick, m.tick)
	expect("the count", core.Key{}, tr.Count(), len(m.entities))
	for _, key := range m.dead {
		expect("being alive", key, tr.Alive(key), false)
	}
	expect("the counter", core.Key{}, tr.counter.value, m.counter)
	for i := range m.entities {
		e := &m.entities[i]
		tr.verifyComponents(e)
		expectValue(tr.scars, e.key, e.scars, true)
	}
	tr.verifyLoop()
	tr.verifyDerived()
	tr.verifyLogic()
	for _, object := range tr.late {
		object.verify()
	}
	if tr.shadow != nil && tr.dice.IntN(2) == 0 {
		tr.shadow.verify()
	}
}

// verifyDerived checks what must be true before any logic hears "changed".
func (tr *trial) verifyDerived() {
	m := tr.model
	tr.podium = m.leaders()
	for i := range m.entities {
		e := &m.entities[i]
		tr.verifyLinks(e.key)
		expectPose(tr.space.World(), e.key, m.placed(e.key), e.is(withLocal))
		expectValue(tr.wear, e.key, wearOf(e.health), e.awake())
		expectPlace(tr.place, e.key, placeAmong(tr.podium, e.key))
	}
	tr.verifySets()
	tr.verifyAggregates()
	tr.verifyIndex(tr.everywhere, func(*entity) bool { return true })
	tr.verifyIndex(tr.amongWorn, (*entity).worn)
}

func (tr *trial) verifyComponents(e *entity) {
	expectValue(tr.serial, e.key, e.serial, true)
	expectValue(tr.health, e.key, e.health, e.is(withHealth))
	expectValue(tr.asleep, e.key, Asleep{}, e.is(withAsleep))
	expectValue(tr.space.Local(), e.key, e.local.transform(), e.is(withLocal))
	expectValue(tr.body, e.key, fuse(e.fuse), e.is(withFuse))
	expectValue(tr.owner, e.key, replication.Owner{Client: replication.ID(e.owner)}, e.is(withOwner))
	expectCargo(tr.cargo, e.key, e, e.friend)
}

func (tr *trial) verifyLinks(key core.Key) {
	m := tr.model
	parent, _ := tr.tree.Parent(key)
	expect("the parent", key, parent, m.parent(key))
	expect("being a child", key, tr.tree.Component().Has(key), !parent.IsZero())
	tr.want = m.parents.sources(tr.want[:0], key)
	tr.expectKeys("the children", key, tr.tree.Children(key), tr.want)
	tr.want = m.aims.sources(tr.want[:0], key)
	tr.expectKeys("the sources", key, tr.aims.Sources(key), tr.want)
	tr.want = m.aims.targets(tr.want[:0], key)
	tr.expectKeys("the targets", key, tr.aims.Targets(key), tr.want)
	expect("being a source", key, tr.aims.Component().Has(key), len(tr.want) != 0)
}

// verifyLogic checks the views and the setups.
func (tr *trial) verifyLogic() {
	for i := range tr.model.entities {
		e := &tr.model.entities[i]
		at, place := tr.model.placed(e.key).position(), placeAmong(tr.podium, e.key)
		expect("being set up", e.key, tr.setUp[e.key], e.worn())
		expectView(tr.markers, e.key, marker{at, place, e.worn()}, e.living())
		expectView(tr.rows, e.key, marker{at, place, true}, place != 0)
	}
	expect("the markers", core.Key{}, tr.markers.Count(), tr.living.Count())
	expect("the setups", core.Key{}, len(tr.setUp), tr.worn.Count())
	expect("the rows", core.Key{}, tr.rows.Count(), len(tr.podium))
}

func expectView(resolver *views.Resolver[*marker], key core.Key, want marker, wanted bool) {
	view, ok := resolver.View(key)
	if expect("having a view", key, ok, wanted); ok {
		expect("the view", key, *view, want)
	}
}

func (tr *trial) verifyLoop() {
	visited := 0
	tr.census.Each(func(key core.Key, serial *Serial, cargo *Cargo) {
		e := tr.model.find(key)
		expect("a row of the batch", key, e != nil && *serial == e.serial && (cargo != nil) == e.is(withCargo), true)
		if visited++; cargo != nil {
			expect("the batch's cargo", key, cargo.Items[0], e.item)
		}
	})
	expect("the batch's rows", core.Key{}, visited, len(tr.model.entities))
}

func (tr *trial) isEastern(e *entity) bool { return e.living() && tr.model.placed(e.key).x > 0 }

func (tr *trial) verifySets() {
	tr.expectMembers(tr.living, (*entity).living)
	tr.expectMembers(tr.worn, (*entity).worn)
	tr.expectMembers(tr.awake, (*entity).awake)
	tr.expectMembers(tr.sleepers, func(e *entity) bool { return e.is(withAsleep) })
	tr.expectMembers(tr.eastern, tr.isEastern)
	tr.expectKeys("the leaders", core.Key{}, tr.leaders.All(), tr.podium)
}

func (tr *trial) verifyAggregates() {
	const bits = 54 // of a third, after the point: in such units the sum is exact
	var total int64
	for i := range tr.model.entities {
		if e := &tr.model.entities[i]; e.worn() {
			total += int64(math.Ldexp(third(e.health), bits))
		}
	}
	expect("the total", core.Key{}, tr.total.Get(), math.Ldexp(float64(total), -bits))
	for h := range Health(fullHealth + 1) {
		tr.want = tr.model.keys(tr.want[:0], func(e *entity) bool { return e.is(withHealth) && e.health == h })
		slices.SortFunc(tr.want, core.Key.Compare)
		tr.expectKeys("those of one health", core.Key{}, tr.byHealth.All(h), tr.want)
	}
}

// verifyIndex asks about another place each time.
func (tr *trial) verifyIndex(index *transforms.Index[vec], among func(*entity) bool) {
	const radius = 7.5 // no two places are just so far apart
	centre, count := tr.somewhere(), 0
	tr.want = tr.model.keys(tr.want[:0], func(e *entity) bool {
		if !e.is(withLocal) || !among(e) {
			return false
		}
		count++
		return tr.model.placed(e.key).position().Sub(centre.position()).LenSqr() < radius*radius
	})
	expect("the size of a spatial index", core.Key{}, index.Count(), count)
	hits := index.AppendWithin(nil, centre.position(), radius)
	slices.SortFunc(hits, func(a, b transforms.Hit) int { return a.Key.Compare(b.Key) })
	slices.SortFunc(tr.want, core.Key.Compare)
	if !slices.EqualFunc(hits, tr.want, func(hit transforms.Hit, key core.Key) bool { return hit.Key == key }) {
		differs("what is near", core.Key{}, hits, tr.want)
	}
}
