package inspector_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

type writes struct {
	Busy   bool
	Writes map[string][]struct{ Type, Name string }
}

func TestAWorldThatIsTooBusyIsNotTraced(t *testing.T) {
	g := newGame(t)
	var w writes
	g.read("GET api/writes?key="+g.red.String(), &w)
	g.do(func() { g.db.SpawnMany(17_000, g.position.Of(Position{})) })
	g.read("GET api/writes?key="+g.red.String(), &w)
	assert.True(t, w.Busy)
	g.do(func() { assert.False(t, g.db.Hub().Tracing() || g.position.Tracked()) })
}

func TestOnlyTheLatestEntitiesAreFollowed(t *testing.T) {
	g := newGame(t)
	keys := make([]core.Key, 9)
	g.do(func() { g.db.SpawnInto(keys, g.position.Of(Position{})) })
	for _, key := range keys {
		g.ok("GET api/writes?key="+key.String(), "")
	}
	g.step(1)
	var first, second writes
	g.read("GET api/writes?key="+keys[1].String(), &second)
	g.read("GET api/writes?key="+keys[0].String(), &first)
	assert.Empty(t, first.Writes)
	assert.Equal(t, []struct{ Type, Name string }{{"run", "drift"}, {"write", "Position"}}, second.Writes["Position"])
}

func TestTracingEndsWhenNobodyLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, room := inspector.Unlistening(), newRoom(t, app.TickRate(10))
		key := room.DB().Spawn()
		require.NoError(t, room.Add("idle", app.Task(func(core.Step) {})))
		require.NoError(t, in.Attach(room))
		require.NoError(t, room.Start())
		in.Serve(t.Context(), "GET", "/api/writes?key="+key.String(), nil)
		for _, want := range []bool{true, false} {
			time.Sleep(6 * time.Second)
			tracing, err := app.Call(context.WithoutCancel(t.Context()), room, func() (bool, error) { return room.DB().Hub().Tracing(), nil })
			require.NoError(t, err)
			assert.Equal(t, want, tracing)
		}
	})
}
