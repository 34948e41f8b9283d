package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestDerivedStateHearsOfWritesMadeTogetherBeforeLogicRuns(t *testing.T) {
	db := database.New()
	target := database.Register[core.Key](db)
	turret := db.Spawn(target.Of(core.Key{}))
	var log []string
	note := func(what string) func(database.Event) { return func(database.Event) { log = append(log, what) } }
	target.ChangedKeys().Subscribe(note("logic: changed"))
	target.ChangedKeys().Subscribe(note("derived: changed"), core.Derived())
	db.Added().Subscribe(note("logic: added"))
	db.Added().Subscribe(note("derived: added"), core.Derived())

	db.Together(func() { target.Set(turret, db.Spawn()) })
	assert.Equal(t, []string{"derived: added", "derived: changed", "logic: added"}, log)
	db.Settle()
	assert.Equal(t, []string{"logic: changed"}, log[3:])
}
