package relations

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// anyRelation is a [Relation] of any type.
type anyRelation interface {
	current(e edgeID) bool
	bury(target core.Key)
	publish()
	resume()
}

type enrolled struct {
	anyRelation
	index *index
	dies  bool
}

// A reaper deals with the deaths of targets. A world has one for all its
// relations, because a chain of deaths may pass through several.
type reaper struct {
	db        *database.DB
	relations []enrolled
	victims   []core.Key
	sweeps    uint64
	sweptIn   []uint64 // by slot, the last sweep that reached the entity
}

func reaperOf(db *database.DB) *reaper {
	return database.Local(db, func(db *database.DB) *reaper {
		p := &reaper{db: db}
		db.Removed().Subscribe(p.died)
		return p
	})
}

func (p *reaper) enrol(r anyRelation, x *index, dies bool) {
	p.relations = append(p.relations, enrolled{r, x, dies})
}

func (p *reaper) died(e database.Event) {
	if slot := uint(e.Key.Slot()); slot < uint(len(p.sweptIn)) {
		p.sweptIn[slot] = 0
	}
	for i := range p.relations {
		if p.relations[i].index.list(e.Key, asTarget).count != 0 {
			p.targetDied(e)
			return
		}
	}
}

func (p *reaper) targetDied(e database.Event) {
	if e.Origin == database.Live {
		p.sweep(e.Key)
	}
	for _, r := range p.relations {
		r.bury(e.Key)
	}
	defer func() {
		for _, r := range p.relations {
			r.resume()
		}
	}()
	for _, r := range p.relations {
		r.publish()
	}
}

// sweep queues the destruction of all who die of one death, nearest first. Were
// it left to each death to cause the next, a deep chain would be as many
// generations of a cascade, and any teardown would make those count.
func (p *reaper) sweep(dead core.Key) {
	p.sweeps++
	p.victims = append(p.victims[:0], dead)
	for i := 0; i != len(p.victims); i++ { // it grows meanwhile
		for _, r := range p.relations {
			if r.dies {
				p.gather(r, p.victims[i])
			}
		}
	}
	p.db.DestroyMany(p.victims[1:])
}

// gather adds the sources of target to the victims. One that is doomed is still
// followed, unless a sweep has been there.
func (p *reaper) gather(r enrolled, target core.Key) {
	x := r.index
	x.sort()
	for e := x.list(target, asTarget).first; e != 0; e = x.edges[e].next[asTarget] {
		source := x.edges[e].ends[asSource]
		p.sweptIn = reaching(p.sweptIn, source.Slot())
		swept := &p.sweptIn[source.Slot()]
		if *swept != p.sweeps && (*swept == 0 || !p.db.Doomed(source)) && r.current(e) {
			*swept, p.victims = p.sweeps, append(p.victims, source)
		}
	}
}

// current reports whether an edge's source is alive and its component has the link.
func (r *Relation[R]) current(e edgeID) bool {
	links, _ := r.store.read(r.index.edges[e].ends[asSource])
	return r.matches(e, links)
}

// bury removes the links to a target that has died.
func (r *Relation[R]) bury(target core.Key) {
	x := &r.index
	x.sort()
	for x.list(target, asTarget).count != 0 {
		e := x.list(target, asTarget).first
		if r.current(e) {
			r.cut(e)
			continue
		}
		// The source has died too, or an edit or a rewind has replaced its links.
		source := x.edges[e].ends[asSource]
		r.remember(source)
		r.disconnect(e)
		if r.component.Has(source) {
			r.requests.Call(request[R]{verb: toReview, source: source})
		}
	}
}
