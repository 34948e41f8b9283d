package database_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// A market is a world in which a trade does one of everything, and whose subscribers count what they hear.
type market struct {
	db            *database.DB
	gold          *database.Component[int]
	sword         *database.Component[string]
	buyer, seller core.Key
	receipt       core.Key
	announce      *database.Deferred[int]
	trades, heard int
}

func newMarket(t *testing.T, debug bool) *market {
	t.Helper()
	db := database.New(database.Debug(debug))
	m := &market{db: db, gold: database.Register[int](db), sword: database.Register[string](db)}
	_, err := db.AddState("trades", codec.State(&m.trades))
	require.NoError(t, err)
	m.buyer, m.seller = db.Spawn(m.gold.Of(10)), db.Spawn(m.gold.Of(0), m.sword.Of("rusty"))
	db.SpawnMany(100, m.gold.Of(1))
	m.announce = database.NewDeferred(db, "announce", func(int) { m.heard++ })
	hear := func(database.Event) { m.heard++ }
	for _, stream := range []*core.Stream[database.Event]{db.Added(), db.Removed(), m.gold.ChangedKeys(), m.sword.KeyEvents()} {
		stream.Subscribe(hear)
	}
	return m
}

func (m *market) trade() {
	for _, column := range m.gold.Columns() {
		for i := range column {
			column[i]++
		}
	}
	m.gold.Set(m.buyer, 3)
	m.sword.Set(m.buyer, "rusty")
	m.db.Bind(core.Entity().Forge("buyer"), m.buyer)
	m.db.Destroy(m.seller)
	m.receipt = m.db.Spawn(m.sword.Of("receipt"))
	m.announce.Call(1)
}

func (m *market) image(t *testing.T) (image database.Image) {
	t.Helper()
	require.NoError(t, m.db.Capture(&image))
	image.Free = nil
	return image
}

func TestAFailedTransactionLeavesNoTrace(t *testing.T) {
	failure := errors.New("the bag is full")
	for name, end := range map[string]func(*market) error{
		"an error":        func(*market) error { return failure },
		"a changed state": func(m *market) error { m.trades++; return failure },
		"a panic in a loop": func(m *market) error {
			for range m.gold.Columns() {
				panic(failure)
			}
			return nil
		},
	} {
		for _, debug := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				m := newMarket(t, debug)
				before := m.image(t)
				var err error
				panicked := m.db.Guard(func() { err = m.db.Transact(func() error { m.trade(); return end(m) }) })
				require.ErrorContains(t, errors.Join(err, panicked), failure.Error())
				m.db.Settle()
				require.NoError(t, m.db.Check())
				assert.Equal(t, before, m.image(t))
				assert.Zero(t, m.heard)
				assert.Zero(t, m.trades)
				assert.Nil(t, m.db.Journal())
				assert.False(t, m.db.Doomed(m.seller))
				assert.NotEqual(t, m.receipt, m.db.Spawn(), "Rule 3: a key is not handed out twice")
			})
		}
	}
}

func TestATransactionThatSucceedsIsLikeACallback(t *testing.T) {
	m, plain := newMarket(t, false), newMarket(t, false)
	require.NoError(t, m.db.Transact(func() error { m.trade(); return nil }))
	plain.db.Hold()
	plain.trade()
	plain.db.Release()
	m.db.Settle()
	plain.db.Settle()
	assert.Equal(t, plain.heard, m.heard)
	assert.Greater(t, m.heard, 100)
	assert.True(t, m.db.Alive(m.receipt))
	assert.False(t, m.db.Alive(m.seller))
	require.NoError(t, m.db.Check())
}

func TestAFailedTransactionKeepsEarlierWritesAndCheckpoints(t *testing.T) {
	m := newMarket(t, false)
	journal, _ := m.db.NewJournal()
	require.NoError(t, journal.IncludeAll())
	before, start := m.image(t), journal.Checkpoint()
	m.gold.Set(m.buyer, 50)
	require.Error(t, m.db.Transact(func() error { m.trade(); return assert.AnError }))
	gold, _ := m.gold.Get(m.buyer)
	assert.Equal(t, 50, gold)
	assert.Equal(t, 1, m.heard)
	assert.Zero(t, m.db.Epoch())
	require.NoError(t, journal.Rewind(start))
	assert.Equal(t, before, m.image(t))
}
