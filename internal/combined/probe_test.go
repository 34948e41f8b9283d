package combined

// A probe lets a trial act from inside a callback, in the middle of a change. Every
// callback of the test passes its site to the probe, which does nothing until it is
// armed. This makes a group in the third "removing" of any entity:
//
//	tr.probe.arm(entitySites[database.Removing], 2, func(core.Key) { groups.New(tr.DB) })

import (
	"slices"
	"sync/atomic"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// A site is a sort of callback.
type site string

const (
	inLinked       site = "linked"
	inUnlinked     site = "unlinked"
	inTotal        site = "a value's subscriber"
	inRun          site = "a run"
	inHistory      site = "a history event"
	inFirstChanged site = "changed, before any other logic"

	inCreate   site = "a view's Create"
	inUpdate   site = "a view's Update"
	inActivate site = "a view's Activate"
	inDestroy  site = "a view's Destroy"

	inClone      site = "Clone"
	inMap        site = "a map function"
	inFilter     site = "a filter"
	inFold       site = "a fold"
	inComparison site = "a comparison"
	inMarshal    site = "a state's MarshalBinary"
	inUnmarshal  site = "a state's UnmarshalBinary"
)

// eventSites are indexed by the type of an event.
type eventSites [database.Changed + 1]site

func sitesOf(what site) eventSites {
	return eventSites{"", what + " added", what + " removing", what + " removed", what + " changed"}
}

var (
	entitySites, valueSites    = sitesOf("entity"), sitesOf("value")
	memberSites, computedSites = sitesOf("member"), sitesOf("computed member")

	// subscriberSites may do anything to the world, and pureSites may only panic.
	subscriberSites = slices.Concat(
		entitySites[database.Added:database.Changed], valueSites[database.Added:],
		memberSites[database.Added:database.Changed], computedSites[database.Added:database.Changed],
		[]site{inLinked, inUnlinked, inTotal, inRun, inCreate, inUpdate, inActivate, inDestroy})
	pureSites = []site{inClone, inMap, inFilter, inFold, inComparison}
)

type probe struct {
	site  site // empty unless it is armed
	skip  int
	act   func(core.Key)
	fired bool
}

// cloneProbe is the probe that Cargo.Clone passes, since a component cannot lead to its world.
var cloneProbe atomic.Pointer[probe]

// arm has act called once, when the site has been passed skip times already.
func (p *probe) arm(at site, skip int, act func(core.Key)) {
	if *p = (probe{site: at, skip: skip, act: act}); at == inClone {
		cloneProbe.Store(p)
	}
}

// disarm reports whether the probe has fired since it was armed.
func (p *probe) disarm() bool {
	p.site = ""
	cloneProbe.Store(nil)
	return p.fired
}

// pass takes the entity that the callback is about, if there is one.
func (p *probe) pass(at site, key core.Key) {
	if p == nil || p.site != at {
		return
	}
	if p.skip--; p.skip < 0 {
		p.site, p.fired = "", true
		p.act(key)
	}
}

// subscribeProbe gives the probe a plain subscriber to every type of event.
func (s *subject) subscribeProbe() {
	passing := func(sites *eventSites) func(database.Event) {
		return func(e database.Event) { s.probe.pass(sites[e.Type], e.Key) }
	}
	s.Added().Subscribe(passing(&entitySites))
	s.Removing().Subscribe(passing(&entitySites))
	s.Removed().Subscribe(passing(&entitySites))
	s.awake.Events().Subscribe(passing(&memberSites))
	s.worn.Events().Subscribe(passing(&computedSites))
	s.leaders.Events().Subscribe(passing(&computedSites))
	probeValues(s, s.health)
	probeValues(s, s.asleep)
	probeValues(s, s.cargo)
	probeValues(s, s.space.World())
	probeLinks(s, s.aims.Linked(), s.aims.Unlinked())
	probeLinks(s, s.tree.Linked(), s.tree.Unlinked())
	s.total.Stream().Subscribe(func(float64) { s.probe.pass(inTotal, core.Key{}) })
	database.SubscribeRuns(s.space.Local(), func(run database.Run[local]) { s.probe.pass(inRun, run.Keys[0]) })
	s.History().Subscribe(func(database.HistoryEvent) { s.probe.pass(inHistory, core.Key{}) })
}

func probeValues[T any](s *subject, c *database.Component[T]) {
	c.Events().Subscribe(func(e database.ValueEvent[T]) { s.probe.pass(valueSites[e.Type], e.Key) })
}

func probeLinks[T any](s *subject, linked, unlinked *core.Stream[relations.Event[T]]) {
	linked.Subscribe(func(e relations.Event[T]) { s.probe.pass(inLinked, e.Source) })
	unlinked.Subscribe(func(e relations.Event[T]) { s.probe.pass(inUnlinked, e.Source) })
}
