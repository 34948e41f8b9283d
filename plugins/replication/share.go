package replication

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const maxRules = 64 // the bits of access.shared

// Share sends an owner-only component or relation to other clients too: to those that pass a rule, such as
// being in the owner's party. For them it counts as public, so an interest must still pick its entity. A
// client that no longer passes loses the component.
//
// The rule is asked afresh for each update, on the loop, and must not change the world. It replaces the
// component's earlier rule, and nil shares with nobody. Share panics unless the schema has the
// component as owner-only, and if more than 64 components are given rules.
func (s *Server) Share(component database.AnyComponent, rule func(client ID, key core.Key) bool) {
	c := &s.cache
	n := slices.Index(handles(c.columns), component)
	if n < 0 || !c.columns[n].private || component == s.owners.component {
		panic(fmt.Sprintf("replication: cannot share %s: list it as owner-only, take it from this room's DB, and do not share Owner", component.Name()))
	}
	if i := slices.IndexFunc(c.rules, func(r sharingRule) bool { return r.column == n }); i >= 0 {
		c.rules[i].test = rule
		return
	}
	if len(c.rules) == maxRules {
		panic(fmt.Sprintf("replication: cannot share %s: at most %d components can have rules", component.Name(), maxRules))
	}
	c.rules = append(c.rules, sharingRule{n, rule})
}

type sharingRule struct {
	column int
	test   func(ID, core.Key) bool
}

// adoptRules puts into effect the rules that have come since the last round. Share cannot,
// because composers may be reading the columns.
func (c *cache) adoptRules() {
	for i, rule := range c.rules {
		if column := &c.columns[rule.column]; column.ruleBit == 0 {
			column.ruleBit = 1 << i
			c.markAllStale(rule.column)
		}
	}
}

// An access says which of an entity's owner-only components a client may see.
type access struct {
	shared uint64 // a bit for each rule that it passes
	owned  bool
}

func (a access) allows(c *column) bool { return !c.private || a.owned || a.shared&c.ruleBit != 0 }

// accessOf also reports whether the entity has a component for the client, other than a relation.
func (c *cache) accessOf(client ID, r *record) (a access, visible bool) {
	if r.owner == client {
		return access{owned: true}, true
	}
	visible = r.public
	for i := 0; r.rules>>i != 0; i++ {
		if rule := c.rules[i]; r.rules>>i&1 != 0 && rule.test != nil && rule.test(client, r.key) {
			a.shared |= 1 << i
			visible = visible || c.columns[rule.column].relation == nil
		}
	}
	return a, visible
}
