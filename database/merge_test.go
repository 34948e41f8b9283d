package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type (
	// digits has no pointer, so it would otherwise take the shortest way to its column.
	digits int
	// heir only inherits the method, which so has the wrong form.
	heir struct{ digits }
)

func (d digits) MergeValue(later digits) digits { return 10*d + later }

func TestValuesOfATypeThatMergesAddUpInOrder(t *testing.T) {
	for _, options := range [][]database.ComponentOption{nil, {database.Sparse()}} {
		db := database.New()
		c, heirs := database.Register[digits](db, options...), database.Register[heir](db)
		has := func(key core.Key) digits { d, _ := c.Get(key); return d }

		for range 2 { // the second time by what the first has cached
			assert.Equal(t, digits(123), has(db.Spawn(c.Of(1), c.Of(2), heirs.Of(heir{}), c.Of(3))))
		}
		assert.Equal(t, digits(23), has(db.Spawn(c.Of(1), c.Without(), c.Of(2), c.Of(3))))
		assert.Equal(t, digits(2), has(db.Spawn(c.Of(1), c.OfEach([]digits{2}))))

		keys := make([]core.Key, 2)
		db.SpawnInto(keys, c.Of(4), c.Of(5))
		db.Edit(keys[0], c.Of(6), c.Of(7))
		assert.Equal(t, []digits{67, 45}, []digits{has(keys[0]), has(keys[1])})

		last, _ := heirs.Get(db.Spawn(heirs.Of(heir{1}), heirs.Of(heir{2})))
		assert.Equal(t, heir{2}, last)
	}
}
