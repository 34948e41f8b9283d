package relations

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file deals with the deaths of targets.
//
// Say a barrel is the child of a turret, which is the child of a ship that is
// destroyed. The sweep finds the turret and the barrel, and queues their destruction
// as one change. Then every relation disconnects its links to the ship.

// A reaper deals with the deaths of targets. A world has one for all its
// relations, because a chain of deaths may pass through several.
type reaper struct {
	db        *database.DB
	relations []*relation
	victims   []core.Key // scratch of sweep
	sweeps    uint64
	// condemned is those who must die with a target and are still alive, each with
	// the number of the last sweep that reached it, or zero.
	condemned core.KeyMap[uint64]
}

func reaperOf(db *database.DB) *reaper {
	return database.Local(db, func(db *database.DB) *reaper {
		p := &reaper{db: db}
		db.Removed().Subscribe(p.onRemoved, core.Derived())
		db.History().Subscribe(p.onHistory, core.Derived())
		db.OnUnsaved(p.dependents)
		return p
	})
}

// dependents lists those who would die with target, so that a save which lacks it lacks them too.
func (p *reaper) dependents(target core.Key, add func(core.Key)) {
	for _, r := range p.relations {
		if r.config.dies {
			for source := range r.index.others(target, asTarget) {
				add(source)
			}
		}
	}
}

func (p *reaper) onRemoved(e database.Event) {
	p.condemned.Delete(e.Key)
	for i := range p.relations {
		if p.relations[i].index.list(e.Key, asTarget).count != 0 {
			p.targetDied(e)
			return
		}
	}
}

// onHistory destroys those that a sweep could not, because logic had doomed them
// already, in a call that a runaway cascade has now dropped.
func (p *reaper) onHistory(e database.HistoryEvent) {
	switch {
	case afterCascade(e):
		p.victims = p.victims[:0]
		for key := range p.condemned.All() {
			p.victims = append(p.victims, key)
		}
		p.db.DestroyMany(p.victims)
	case e.Reason == database.ByRewind && e.Step == database.HistoryChanging:
		p.condemned.Clear() // their targets may come back
	}
}

func (p *reaper) targetDied(e database.Event) {
	if e.Origin == database.Live {
		p.sweep(e.Key)
	}
	for _, r := range p.relations {
		r.unlinkFrom(e.Key)
	}
	for _, r := range p.relations {
		r.publish()
	}
}

// condemn queues the destruction of a source whose target was dead from the start.
func (p *reaper) condemn(source core.Key) {
	p.condemned.Put(source)
	p.db.Destroy(source)
}

// sweep queues the destruction of all who die of one death, nearest first. Were
// it left to each death to cause the next, a deep chain would be as many
// generations of a cascade, and any teardown would make those count.
func (p *reaper) sweep(dead core.Key) {
	p.sweeps++
	p.victims = append(p.victims[:0], dead)
	for i := 0; i != len(p.victims); i++ { // it grows meanwhile
		for _, r := range p.relations {
			if r.config.dies {
				p.gather(r, p.victims[i])
			}
		}
	}
	if len(p.victims) > 1 {
		p.db.DestroyMany(p.victims[1:])
	}
}

// gather adds the sources of target to the victims. One that is doomed is still
// followed, unless a sweep has been there.
func (p *reaper) gather(r *relation, target core.Key) {
	x := &r.index
	for e := x.first(target, asTarget); e != 0; e = x.edges[e].next[asTarget] {
		if source := x.edges[e].ends[asSource]; r.current(e) {
			if swept, _ := p.condemned.Put(source); *swept != p.sweeps && (*swept == 0 || !p.db.Doomed(source)) {
				*swept, p.victims = p.sweeps, append(p.victims, source)
			}
		}
	}
}

// current reports whether an edge's source is alive and its component has the link.
func (r *relation) current(e edgeID) bool {
	count, _ := r.store.read(r.index.edges[e].ends[asSource])
	return r.matches(e, count)
}

// unlinkFrom removes the links to a target that has died.
func (r *relation) unlinkFrom(target core.Key) {
	x := &r.index
	for e := x.first(target, asTarget); e != 0; e = x.first(target, asTarget) {
		source := x.edges[e].ends[asSource]
		switch {
		case !r.current(e): // the source has died too, or an edit or a rewind has replaced its links
			r.recordUndo(source)
			r.disconnect(e)
			if r.component.Has(source) {
				r.upkeep.Call(task{reconcileSource, source})
			}
		case !r.config.many && r.reaper.condemned.Get(source) != nil: // its component is about to go, and is not worth a write
			r.recordUndo(source)
			r.disconnect(e)
		default:
			r.cut(e)
		}
	}
}
