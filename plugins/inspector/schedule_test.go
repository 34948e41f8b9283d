package inspector_test

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

type schedule struct {
	Budget  time.Duration
	Systems []struct {
		Name, Phase string
		Took        []time.Duration
	}
	Ticks, Overruns []struct {
		Tick uint64
		Took time.Duration
	}
}

func TestTheScheduleHasItsRealOrderAndTheLatestTicks(t *testing.T) {
	g := newGame(t, inspector.Editable())
	assert.Contains(t, g.ok("POST api/step", ""), `"tick":1,`)
	for range 249 {
		require.NoError(t, g.room.Advance(t.Context()))
	}
	var s schedule
	g.read("GET api/schedule", &s)
	var order []string
	for _, system := range s.Systems {
		order = append(order, system.Phase+" "+system.Name)
		assert.Len(t, system.Took, 240)
	}
	assert.Equal(t, []string{
		"update fire", "update drift", "update death", "update alarm", "post-update wreck", "output scoreboard", "output commentary",
	}, order)
	assert.Equal(t, time.Second/60+1, s.Budget)
	for i, tick := range s.Ticks {
		require.Equal(t, uint64(11+i), tick.Tick)
	}
	assert.Contains(t, g.ok("POST api/resume", ""), `"paused":false`)
	assert.Contains(t, g.ok("POST api/pause", ""), `"paused":true`)
}

// inBubble runs a test on a room whose time passes only while all wait.
func inBubble(t *testing.T, run func(core.Step), test func(*testing.T, *inspector.Inspector, *app.Room)) {
	synctest.Test(t, func(t *testing.T) {
		in, room := inspector.Unlistening(), newRoom(t, app.TickRate(10))
		require.NoError(t, room.Add("work", app.Task(run)))
		require.NoError(t, in.Attach(room))
		require.NoError(t, room.Start())
		test(t, in, room)
	})
}

func TestASlowSystemShowsInTheTimesAndTheOverruns(t *testing.T) {
	slowOnce := func(step core.Step) {
		if step.Tick == 3 {
			time.Sleep(150 * time.Millisecond)
		}
	}
	inBubble(t, slowOnce, func(t *testing.T, in *inspector.Inspector, _ *app.Room) {
		in.Serve(t.Context(), "GET", "/api/status", nil)
		time.Sleep(time.Second)
		var s schedule
		in.Serve(t.Context(), "GET", "/api/schedule", &s)
		require.Len(t, s.Overruns, 1)
		assert.Equal(t, uint64(3), s.Overruns[0].Tick)
		for i, tick := range s.Ticks {
			assert.Equal(t, tick.Took, s.Systems[0].Took[i])
			assert.Equal(t, tick.Tick == 3, tick.Took == 150*time.Millisecond)
		}
		assert.Contains(t, s.Ticks, s.Overruns[0])
	})
}

func TestThePlotAgreesWithAnOverrunThatCameAfterTheSystems(t *testing.T) {
	inBubble(t, func(core.Step) {}, func(t *testing.T, in *inspector.Inspector, room *app.Room) {
		in.Serve(t.Context(), "GET", "/api/status", nil)
		require.NoError(t, room.Post(func() {
			dawdle := sync.OnceFunc(func() { time.Sleep(150 * time.Millisecond) })
			room.Timings().Subscribe(func(app.Timing) { dawdle() })
		}))
		time.Sleep(time.Second)
		var s schedule
		in.Serve(t.Context(), "GET", "/api/schedule", &s)
		require.Len(t, s.Overruns, 1)
		assert.Contains(t, s.Ticks, s.Overruns[0])
	})
}

// This is why an inspector that nobody looks at costs a tick nothing.
func TestWithNoPageOpenNothingRunsInATick(t *testing.T) {
	inBubble(t, func(core.Step) {}, func(t *testing.T, in *inspector.Inspector, room *app.Room) {
		footprint := func() (names []string) {
			_, err := app.Call(t.Context(), room, func() (any, error) {
				for _, stream := range room.DB().Hub().DescribeStreams() {
					names = append(names, stream.Name)
				}
				if room.DB().Hub().Tracing() {
					names = append(names, "trace")
				}
				assert.Len(t, room.DescribeSystems(), 1)
				return nil, nil
			})
			require.NoError(t, err)
			return names
		}
		assert.Equal(t, []string{"overruns"}, footprint())
		require.Equal(t, http.StatusOK, in.Serve(t.Context(), "GET", "/api/status", nil))
		require.Equal(t, http.StatusOK, in.Serve(t.Context(), "POST", "/api/recording", nil))
		assert.Equal(t, []string{"overruns", "timings", "trace"}, footprint())
		time.Sleep(11 * time.Second)
		assert.Equal(t, []string{"overruns", "trace"}, footprint())
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"overruns"}, footprint())
	})
}
