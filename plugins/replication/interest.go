package replication

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// An Interest picks entities for a client to see. It is asked afresh for each
// update, on the loop, and its functions must not change the world. Of the entities
// that it picks, those with no [Public] component stay unseen.
type Interest struct {
	db     *database.DB // if it is tied to one
	radar  *radar       // if it is Near
	pick   func(s *Server, to *session, see func(core.Key))
	filter func(ID, core.Key) bool
}

// Everything picks every entity.
func Everything() Interest {
	return Interest{pick: func(s *Server, _ *session, see func(core.Key)) { s.pickMembers(s.everything, see) }}
}

// Among picks the members of a group, plain or computed.
func Among(members database.Members) Interest {
	return Interest{db: members.DB(), pick: func(s *Server, _ *session, see func(core.Key)) { s.pickMembers(members, see) }}
}

// Chosen picks the entities that choose passes to see. Repeated, dead and forged
// keys are all fine.
func Chosen(choose func(client ID, see func(core.Key))) Interest {
	return Interest{pick: func(_ *Server, to *session, see func(core.Key)) { choose(to.id, see) }}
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
		if i.pick == nil || i.db != nil && i.db != s.db {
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

// pickMembers goes by rows where it can, as an iterator behind an interface allocates.
func (s *Server) pickMembers(members database.Members, see func(core.Key)) {
	if s.composer.weigh(members); s.composer.over {
		return
	}
	if group, ok := members.(*groups.Group); ok {
		s.rows = group.AppendRows(s.rows[:0])
		for _, rows := range s.rows {
			for _, key := range rows.Keys() {
				see(key)
			}
		}
		return
	}
	members.All()(func(key core.Key) bool { see(key); return true })
}
