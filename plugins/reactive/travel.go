package reactive

// This file lets a member's timer and set-up mark travel. DB.Export gives each copy a component
// that holds them. A system reads that as the arrival joins its members, and it is removed when the
// import has settled:
//
//	keys, err := to.Import(parcel) // each has the component "reactive.travelling"
//	to.Settle()                    // and now none has

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// Travel makes what a system knows of a member go with it through [database.DB.Export] and
// [database.DB.Import], and so through a cluster's hand-off: the time left on its own [Delay] or
// [Interval], and whether it has been set up. The system of the same name in the other
// world takes that over, if it has Travel too.
//
// It is for [Setup], [Teardown], [Lifecycle], and a system whose trigger is [PerMember].
func Travel() Option { return func(c *config) { c.travels = true } }

// AllowTravel lets a world without any system that has [Travel] load a parcel from a world with one.
// It registers the component that carries the members' timers and marks.
func AllowTravel(db *database.DB) { travelOf(db) }

// travelling is the component.
type travelling struct{ Systems []travellingMember }

func (t travelling) Clone() travelling { return travelling{slices.Clone(t.Systems)} }

// A travellingMember is what one system knows of a member.
type travellingMember struct {
	System string
	Done   bool          // it has been set up, or its Delay has fired
	Left   time.Duration // on its timer; negative if that is overdue
}

// travel is a world's systems that have Travel.
type travel struct {
	component *database.Component[travelling]
	reactors  []*reactor
}

func travelOf(db *database.DB) *travel {
	return database.Local(db, func(*database.DB) *travel {
		t := &travel{component: database.Register[travelling](db, database.Name("reactive.travelling"), database.Sparse())}
		db.OnExport(t.pack)
		db.History().Subscribe(func(e database.HistoryEvent) {
			if e.Step == database.HistorySettled && t.component.Count() != 0 {
				db.WithOrigin(database.Arrived, t.removeComponent)
			}
		})
		return t
	})
}

func (t *travel) pack(key core.Key) database.Value {
	var systems []travellingMember
	for _, r := range t.reactors {
		if r.catchUp(); r.packMember == nil || !r.members.Contains(key) {
			continue
		}
		if member, ok := r.packMember(key); ok {
			member.System = r.scope.Actor().Name()
			systems = append(systems, member)
		}
	}
	if systems == nil {
		return database.Value{}
	}
	return t.component.Of(travelling{systems})
}

func (t *travel) removeComponent() {
	arrivals := groups.New(t.component.DB(), groups.With(t.component))
	defer arrivals.Release()
	for key := range arrivals.All() {
		t.component.Remove(key)
	}
}

// joinTravel must follow the start of the system.
func (r *reactor) joinTravel() error {
	switch {
	case !r.travels || r.stopped:
	case r.packMember == nil:
		return errors.New("reactive: nothing of this system can Travel: that is for a setup, a teardown, or the timers of PerMember")
	default:
		r.enlist(&travelOf(r.db).reactors)
	}
	return nil
}

// brought returns what a member that is arriving has brought for this system.
func (r *reactor) brought(key core.Key) (travellingMember, bool) {
	if r.travels && r.db.Origin() == database.Arrived {
		value, _ := travelOf(r.db).component.Get(key)
		for _, member := range value.Systems {
			if member.System == r.scope.Actor().Name() {
				return member, true
			}
		}
	}
	return travellingMember{}, false
}

func (e *each) pack(key core.Key) (travellingMember, bool) {
	switch t := e.timerOf(key); {
	case t == nil:
		return travellingMember{}, false
	case t.isSet():
		return travellingMember{Left: t.due - e.now()}, true
	}
	return travellingMember{Done: true}, true
}

// unpack must follow the member's joining.
func (e *each) unpack(key core.Key) {
	member, ok := e.brought(key)
	if !ok {
		return
	}
	left := max(member.Left, math.MinInt64/4) // it comes from outside, and sums of times must not overflow
	switch t := e.timerOf(key); {
	case t == nil:
	case t.period == 0 && member.Done:
		e.timers.cancel(t)
	case t.period == 0:
		e.setTimer(t, e.after(left))
	case !member.Done:
		e.setTimer(t, e.after(min(left, t.period)))
	}
}

func (l *lifecycle) pack(key core.Key) (travellingMember, bool) {
	return travellingMember{Done: l.markOf(key) != unready && !l.has(key)}, true
}

// unpack takes in a member that has brought its mark, and reports whether it had.
func (l *lifecycle) unpack(key core.Key) bool {
	member, ok := l.brought(key)
	switch {
	case !ok || l.db.Doomed(key):
		return false
	case member.Done:
		l.owe(key)
	default: // its setup is as due here as it was there
		l.db.WithOrigin(database.Live, func() { l.consider(database.Event{Key: key, Type: database.Added}) })
	}
	return true
}
