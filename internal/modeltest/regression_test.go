package modeltest

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

type (
	health int
	armour int
)

func TestEditManyDoesNotQueueBehindADestruction(t *testing.T) {
	db := database.New()
	hp, shield := database.Register[health](db), database.Register[armour](db)
	key := db.Spawn(hp.Of(1))

	db.Hold()
	defer db.Release()
	db.Destroy(key)
	db.EditMany([]core.Key{key}, hp.Of(2), shield.Of(2))

	assert.True(t, hp.Set(key, 3), "the value is present, and nothing is queued for it")
	value, _ := hp.Get(key)
	assert.Equal(t, health(3), value)
}

func TestBulkChangeThatQueuesNothingKeepsNoMemory(t *testing.T) {
	const members, ticks = 1000, 1000
	db := database.New()
	hp := database.Register[health](db)
	db.SpawnMany(members, hp.Of(1))
	living := groups.New(db, groups.With(hp))

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range ticks {
		db.Hold()
		living.EditMembers(hp.Of(100))
		db.Release()
	}
	runtime.ReadMemStats(&after)

	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(members*ticks), "a key kept per member and tick is 8 times this")
}

func TestReplayGoesOnAfterAGuardedPanic(t *testing.T) {
	db := database.New()
	want := []core.Key{db.Spawn(), db.Spawn(), db.Spawn()}

	var got []core.Key
	err := db.Guard(func() {
		groups.New(db).Replay().Subscribe(func(e database.Event) {
			got = append(got, e.Key)
			panic("bad member")
		})
	})

	require.ErrorContains(t, err, "bad member")
	assert.Equal(t, want, got)
}

func TestObserverDoesNotCarryABufferedMarkToALaterSubscriber(t *testing.T) {
	db := database.New()
	defer db.Close()
	hp := database.Register[health](db)
	key := db.Spawn(hp.Of(1))
	observed := hp.Changed().Observe(t.Context()).Observe()

	buffer := db.NewBuffer()
	buffer.Mark(key, hp)
	hp.ChangedKeys().Subscribe(func(database.Event) { t.Error("told of a mark from before it subscribed") })
	buffer.Apply()
	db.Settle()

	event, _ := (<-observed).V.(database.ValueEvent[health])
	assert.Equal(t, key, event.Key)
}
