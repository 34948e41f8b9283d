package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 6: an archetype that is edited a column at a time still reports the values
// that were overwritten, and not those that were added.
func TestAWholeArchetypeEditReportsItsWrites(t *testing.T) {
	w := newWorld(t)
	keys := w.spawnKeys(3, w.health.Of(1))
	var changed []core.Key
	for _, c := range []database.AnyComponent{w.health, w.pos} {
		c.ChangedKeys().Subscribe(func(e database.Event) { changed = append(changed, e.Key) })
	}
	w.EditRows([]database.Rows{w.ArchetypeOf(keys[0]).Rows()}, w.health.Of(2), w.pos.Of(Position{}))
	w.Settle()
	assert.Equal(t, keys, changed)
}

// Rule 4.
func TestAWholeArchetypeEditClonesForEachEntity(t *testing.T) {
	w := newWorld(t)
	keys, given := w.spawnKeys(2), Inventory{[]string{"rope"}}
	w.EditRows([]database.Rows{w.ArchetypeOf(keys[0]).Rows()}, w.inventory.Of(given))
	first, _ := w.inventory.Ref(keys[0])
	first.Items[0] = "torch"
	second, _ := w.inventory.Get(keys[1])
	assert.Equal(t, []string{"rope"}, second.Items)
	assert.Equal(t, []string{"rope"}, given.Items)
}
