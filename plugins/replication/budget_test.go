package replication_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestALargeViewComesInPartsMostImportantFirst(t *testing.T) {
	const share = 500
	h := newHost(t, replication.Budget(20*share))
	for i := range 200 {
		h.spawn(strconv.Itoa(i), h.pos.Of(Position{X: float64(i)}))
	}
	h.Prioritize(func(_ replication.ID, key core.Key) float64 { p, _ := h.pos.Get(key); return p.X })
	g := h.join()
	g.traffic()
	for had := 0; had < 200; h.send(g) {
		labelled := g.labelled()
		require.Greater(t, len(labelled), had)
		had = len(labelled)
		assert.LessOrEqual(t, len(g.traffic()), share+8, "with the frame's header")
		for i := 200 - had; i < 200; i++ {
			require.Contains(t, labelled, strconv.Itoa(i))
		}
	}

	before := g.labelled()
	g.cut()
	h.await(replication.Dropped{Client: g.ID()})
	g.mend()
	h.await(replication.Reconnected{Client: g.ID()})
	h.send(g)
	assert.Equal(t, before, g.labelled(), "a reconnection keeps what had come")
}

func TestNoPriorityStarvesAnother(t *testing.T) {
	h := newHost(t, replication.Budget(20*400))
	var keys []core.Key
	priorities := map[core.Key]float64{}
	for i := range 90 {
		keys = append(keys, h.spawn(strconv.Itoa(i), h.pos.Of(Position{})))
		priorities[keys[i]] = []float64{0, 1e9, 2e9}[i%3]
	}
	h.Prioritize(func(_ replication.ID, key core.Key) float64 { return priorities[key] })
	g := h.join()
	heard := map[core.Key]int{}
	g.pos.Changed().Subscribe(func(e database.ValueEvent[Position]) { heard[e.Key]++ })
	for round := range 100 {
		for _, key := range keys {
			h.pos.Set(key, Position{X: float64(round + 1)})
		}
		h.send(g)
	}
	var sums [3]int
	for i := range keys {
		times := heard[g.labelled()[strconv.Itoa(i)]]
		assert.GreaterOrEqual(t, times, 3, "entity %d", i)
		sums[i%3] += times
	}
	assert.Less(t, sums[0], sums[1])
	assert.InDelta(t, 2, float64(sums[2])/float64(sums[1]), 0.5)
}

func TestARoomOnDemandWakesUntilTheViewIsWhole(t *testing.T) {
	h := newHostIn(t, app.OnDemand(), func(h *host) { h.db.SpawnMany(100, h.pos.Of(Position{})) },
		replication.Budget(50_000), replication.SendRate(200))
	w := newWorld(database.New())
	client, err := replication.Dial(t.Context(), h.url, schema, w.db)
	require.NoError(t, err)
	defer client.Close()
	for w.db.Count() < 100 {
		_, err := client.Next(t.Context())
		require.NoError(t, err)
	}
}

func TestPrioritiesNeedABudget(t *testing.T) {
	assert.Panics(t, func() { newHost(t).Prioritize(nil) })
}
