package replication

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// An Interest picks entities for a client to see. Its functions are asked afresh for
// each update, on the loop, and must not change the world. Of the entities
// that it picks, those with no [Public] component stay unseen.
type Interest struct {
	db     *database.DB // if it is tied to one
	source source
	filter func(ID, core.Key) bool
	chosen bool
}

// polled reports whether what the interest picks can change without a trace in the change log.
func (i *Interest) polled() bool { return i.chosen || i.filter != nil }

// A source is an interest without its filter. Its methods are about the selector's job.
type source interface {
	// follow has every entity logged that the source begins or ceases to pick, from the same viewpoints.
	// It returns the first round from which that has been so.
	follow(*selector) (since uint64)
	// list has the selector see every entity that the source picks.
	list(*selector, []viewpoint)
	// contains must agree with list for a living entity.
	contains(*selector, []viewpoint, core.Key) bool
}

// Everything picks every entity.
func Everything() Interest { return Interest{source: everything{}} }

// Among picks the members of a group, plain or computed.
func Among(members database.Members) Interest {
	return Interest{db: members.DB(), source: &among{members: members}}
}

// Chosen picks the entities that choose passes to see. Repeated, dead and forged
// keys are all fine.
func Chosen(choose func(client ID, see func(core.Key))) Interest {
	return Interest{source: chosen(choose), chosen: true}
}

// Where narrows an interest to the entities that pass a test.
func (i Interest) Where(test func(client ID, key core.Key) bool) Interest {
	first := i.filter
	if i.filter = test; first != nil {
		i.filter = func(client ID, key core.Key) bool { return first(client, key) && test(client, key) }
	}
	return i
}

// Show sets what clients see: whatever they own, and whatever any of the interests
// picks. Until it is called, that is [Everything].
func (s *Server) Show(interests ...Interest) { s.shown = s.checked(interests) }

// ShowTo gives one client interests of its own, in place of those of [Server.Show].
// It reports false if there is no such client.
func (s *Server) ShowTo(client ID, interests ...Interest) bool {
	to, ok := s.sessions[client]
	if ok {
		to.shown, to.apart = s.checked(interests), true
	}
	return ok
}

func (s *Server) checked(interests []Interest) []Interest {
	for n, i := range interests {
		if i.source == nil || i.db != nil && i.db != s.db {
			panic(fmt.Sprintf("replication: interest %d is zero or belongs to another world: make it from this room's DB", n+1))
		}
	}
	return slices.Clone(interests)
}

func (s *Server) interestsOf(to *session) []Interest {
	if to.apart {
		return to.shown
	}
	return s.shown
}

// everything needs nothing followed, because the cache logs each entity that gains or loses a component.
type everything struct{}

func (everything) follow(*selector) uint64         { return 0 }
func (everything) list(s *selector, _ []viewpoint) { s.seeMembers(s.everything) }

func (everything) contains(s *selector, _ []viewpoint, key core.Key) bool {
	return s.everything.Contains(key)
}

type chosen func(ID, func(core.Key))

func (chosen) follow(*selector) uint64                        { return 0 }
func (c chosen) list(s *selector, _ []viewpoint)              { c(s.job.client, s.seeKey) }
func (chosen) contains(*selector, []viewpoint, core.Key) bool { return false } // it is polled, so nobody asks

type among struct {
	members      database.Members
	subscription subscription
}

func (a *among) follow(s *selector) uint64 {
	if a.subscription.stop == nil {
		note := func(e database.Event) { s.log.add(e.Key) }
		added, removed := a.members.Added().Subscribe(note, core.Derived()), a.members.Removed().Subscribe(note, core.Derived())
		s.subscribed(&a.subscription, func() { added(); removed() })
	}
	return a.subscription.use(s.round)
}

func (a *among) list(s *selector, _ []viewpoint) { s.seeMembers(a.members) }

func (a *among) contains(_ *selector, _ []viewpoint, key core.Key) bool {
	return a.members.Contains(key)
}

// A subscription brings a source's changes into the log. Nothing says when a program has finished
// with an interest, so the selector ends the subscriptions that no client has used for idleRounds.
type subscription struct {
	stop        func() // nil while it is not subscribed
	since, used uint64 // rounds
}

const idleRounds = 64

func (u *subscription) use(round uint64) (since uint64) {
	u.used = round
	return u.since
}

func (s *selector) subscribed(u *subscription, stop func()) {
	u.stop, u.since, s.followed = stop, s.round, append(s.followed, u)
}

// unfollow ends the subscriptions that were last used before a round.
func (s *selector) unfollow(before uint64) {
	s.followed = slices.DeleteFunc(s.followed, func(u *subscription) bool {
		if u.used < before {
			u.stop()
			u.stop = nil
		}
		return u.stop == nil
	})
}

// seeMembers goes by rows where it can, as an iterator behind an interface allocates.
func (s *selector) seeMembers(members database.Members) {
	if s.exceedsLimit(members) {
		s.job.tooLarge = true
		return
	}
	if group, ok := members.(*groups.Group); ok {
		s.rows = group.AppendRows(s.rows[:0])
		for _, rows := range s.rows {
			for _, key := range rows.Keys() {
				s.see(key)
			}
		}
		return
	}
	members.All()(func(key core.Key) bool { s.see(key); return true })
}

// exceedsLimit finds out whether a set is too large to see, without encoding any of it.
func (s *selector) exceedsLimit(members database.Members) bool {
	if members.Count() <= maxEntities {
		return false
	}
	return s.countPublic(members) > maxEntities
}

// countPublic stops counting past maxEntities.
func (s *selector) countPublic(members database.Members) (visible int) {
	members.All()(func(key core.Key) bool {
		public := slices.ContainsFunc(s.columns, func(c column) bool { return !c.private && c.relation == nil && c.handle.Has(key) })
		if public && (s.filter == nil || s.filter(s.job.client, key)) {
			visible++
		}
		return visible <= maxEntities
	})
	return visible
}
