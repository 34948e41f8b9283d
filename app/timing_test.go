package app_test

import (
	"bytes"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

func TestTimingsSayWhereATickWent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		taking := func(d time.Duration) app.Logic { return app.Task(func(core.Step) { time.Sleep(d) }) }
		r := newRoom(t, app.Manual())
		require.NoError(t, r.Add("early", taking(1), app.In(app.Early)))
		require.NoError(t, r.Add("rare", taking(20), app.Every(2)))
		require.NoError(t, r.Add("off", taking(300)))
		require.NoError(t, r.SetEnabled("off", false))
		require.NoError(t, r.Start())
		timings := r.Timings().Observe(t.Context()).Observe()

		require.NoError(t, r.Post(func() { time.Sleep(4000) }))
		assert.Equal(t, 1, r.InboxDepth())
		step(t, r, 1)
		first := r.Now()
		assert.Zero(t, r.InboxDepth())
		step(t, r, 1)
		assert.Equal(t, app.Timing{Step: first, Took: 4001, Inbox: 4000, Systems: []app.SystemTiming{{"early", 1}}}, (<-timings).V)
		assert.Equal(t, app.Timing{Step: r.Now(), Took: 21, Systems: []app.SystemTiming{{"early", 1}, {"rare", 20}}}, (<-timings).V)
	})
}

func TestATimedTickAllocatesNothing(t *testing.T) {
	r := open(t, system("idle", app.Task(func(core.Step) {})))
	timed := 0
	r.Timings().Subscribe(func(timing app.Timing) { timed += len(timing.Systems) })
	assert.Zero(t, testing.AllocsPerRun(10, func() { _ = r.Step() }))
	assert.Equal(t, 11, timed)
}

// labelled returns the labels of each goroutine that has any, from a real profile.
func labelled(t *testing.T) (labels []string) {
	t.Helper()
	var data bytes.Buffer
	require.NoError(t, pprof.Lookup("goroutine").WriteTo(&data, 0))
	parsed, err := profile.Parse(&data)
	require.NoError(t, err)
	for _, sample := range parsed.Sample {
		if room := sample.Label["room"]; len(room) > 0 && room[0] == "profiled" {
			labels = append(labels, sample.Label["system"]...)
		}
	}
	return labels
}

func TestSystemsCarryProfileLabels(t *testing.T) {
	var j journal
	look := func() {
		for _, label := range labelled(t) {
			j.note(label)
		}
	}
	r := open(t, app.Name("profiled"))
	require.NoError(t, r.Add("outer", app.Task(func(core.Step) {
		assert.NoError(t, r.Add("inner", app.Logic{Start: func(*app.Scope) error { look(); return nil }}))
		look()
	})))
	require.NoError(t, r.Post(look))
	step(t, r, 1)
	look()
	j.expect(t, "the inbox", "inner", "outer")
}

func TestATimingCoversTheSendingOfBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t)
		batches := r.DB().Added().ObserveBatches(t.Context()).Observe()
		sent := 0
		r.Timings().Subscribe(func(app.Timing) {
			synctest.Wait()
			sent = len(batches)
		})
		r.DB().Spawn()
		step(t, r, 1)
		assert.Equal(t, 1, sent)
	})
}
