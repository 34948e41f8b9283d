package cluster

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/codec"
)

func markOf(state uint8, first uint64, idle time.Duration) []byte {
	frame := make([]byte, headerSize)
	header{Version: frameVersion, State: state, First: first, Idle: idle, Lease: time.Second}.stamp(frame)
	return frame
}

func (t *tally) told() (gaps []Gap) {
	for len(t.arrivals.items) > 0 {
		gaps = append(gaps, (<-t.arrivals.items).gaps...)
	}
	return gaps
}

func TestAPublisherFirstHeardMidwayIsAGapOnlyIfItSentMeanwhile(t *testing.T) {
	began := time.Now()
	for idle, want := range map[time.Duration][]Gap{4 * time.Second: {{Err: errLost}}, 6 * time.Second: nil} {
		tally := newTally(began)
		tally.accept(markOf(publishing, 7, idle), began.Add(5*time.Second))
		assert.Equal(t, want, tally.told())
	}
}

func TestSilenceIsReportedOnceAndCountedIfItEnds(t *testing.T) {
	now := time.Now()
	tally := newTally(now)
	after := func(d time.Duration) []Gap {
		now = now.Add(d)
		tally.review(now, false)
		return tally.told()
	}
	tally.accept(markOf(publishing, 0, 0), now)
	assert.Empty(t, after(time.Second))
	assert.Equal(t, []Gap{{Err: errSilent}}, after(1))
	assert.Empty(t, after(time.Minute))
	tally.accept(markOf(finished, 3, 0), now)
	assert.Equal(t, []Gap{{Missed: 3, Err: errLost}}, tally.told())
	assert.Empty(t, after(time.Minute), "one that has finished is not missed")
	assert.Empty(t, after(memory))
	assert.Empty(t, tally.publishers)
}

func FuzzFrame(f *testing.F) {
	type event struct {
		Who   core.Key
		Text  string
		Tags  map[string][]int16
		When  time.Time
		Reply *event
	}
	c, err := codec.New(reflect.TypeFor[event]())
	require.NoError(f, err)
	seed, err := packFrame(c, []event{{Text: "ahoy", Tags: map[string][]int16{"a": {1}}}, {Reply: &event{}}})
	require.NoError(f, err)
	header{Version: frameVersion, Count: 2, Lease: time.Second}.stamp(seed)
	f.Add(seed)
	f.Add(seed[:len(seed)-1])
	f.Add(markOf(cutShort, 9, time.Hour))
	f.Fuzz(func(t *testing.T, frame []byte) {
		h, err := parseHeader(frame)
		if err != nil {
			return
		}
		again := make([]byte, headerSize)
		h.stamp(again)
		require.Equal(t, frame[:headerSize], again)
		events, err := (&unpacker{codec: c}).unpack(frame, h.Count)
		if err == nil {
			require.Len(t, events, int(h.Count))
		}
		var panicked *core.PanicError
		require.NotErrorAs(t, err, &panicked)
	})
}
