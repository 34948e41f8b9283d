package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestEditInTurnComesBeforeWhatIsQueued(t *testing.T) {
	db := database.New()
	number := database.Register[int](db)
	key := db.Spawn()
	give := database.NewDeferred(db, "give", func(to core.Key) {
		assert.Equal(t, to == key, db.EditInTurn(to, number.Of(1)))
		assert.Equal(t, to == key, number.Has(to))
	})
	heard := 0
	number.Added().Subscribe(func(database.ValueEvent[int]) {
		heard++
		assert.Panics(t, func() { db.EditInTurn(key) })
	})
	db.Hold()
	assert.Panics(t, func() { db.EditInTurn(key) })
	give.Call(key)
	give.Call(core.Key{})
	db.Edit(key, number.Without())
	db.Release()
	assert.Equal(t, 1, heard)
	assert.False(t, number.Has(key))
}

func TestWritableSeesTheQueue(t *testing.T) {
	db := database.New()
	name := core.Entity().Forge("name")
	doomed := db.Spawn(database.Named(name))
	db.Hold()
	db.Destroy(doomed)
	_, ok := db.Writable(name)
	assert.False(t, ok)
	queued := db.Spawn(database.Named(name))
	key, ok := db.Writable(name)
	assert.True(t, ok)
	assert.Equal(t, queued, key)
	db.Release()
}

func TestASetQueuesBehindACallOnItsComponent(t *testing.T) {
	type Level int
	db := database.New()
	level := database.Register[Level](db)
	key, other := db.Spawn(level.Of(1)), db.Spawn(level.Of(1))
	var seen Level
	look := database.NewDeferred(db, "look", func(key core.Key) { seen, _ = level.Get(key) })
	db.Hold()
	look.CallOn(key, level, key)
	look.CallOn(core.Key{}, level, key)
	assert.True(t, level.Queued(key))
	assert.False(t, level.Queued(other))
	assert.False(t, level.Queued(core.Key{}))
	level.Set(key, 2)
	db.Release()
	assert.Equal(t, Level(1), seen)
	assert.False(t, level.Queued(key))
}

func TestADeferredCallCanDestroyInItsTurn(t *testing.T) {
	db := database.New()
	first, doomed, other := db.Spawn(), db.Spawn(), db.Spawn()
	var unborn core.Key
	var gone []core.Key
	db.Removed().Subscribe(func(e database.Event) { gone = append(gone, e.Key) })
	end := database.NewDeferred(db, "end", func(struct{}) { db.DestroyInTurn([]core.Key{first, {}, doomed, first, unborn}) })

	db.Hold()
	end.Call(struct{}{})
	db.Destroy(other)
	db.Destroy(doomed)
	unborn = db.Spawn()
	db.Release()
	assert.Equal(t, []core.Key{first, doomed, other}, gone)
	assert.True(t, db.Alive(unborn))
	assert.Panics(t, func() { db.DestroyInTurn(nil) })
}
