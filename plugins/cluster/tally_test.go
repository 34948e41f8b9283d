package cluster

import (
	"encoding/binary"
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

func TestAnObserverFollows65536PublishersForTenMinutes(t *testing.T) {
	now := time.Now()
	tally := newTally(now)
	hear := func(publisher uint32, first uint64) []Gap {
		h, frame := header{Version: frameVersion, State: finished, First: first, Lease: time.Second}, make([]byte, headerSize)
		binary.LittleEndian.PutUint32(h.Publisher[:], publisher)
		h.stamp(frame)
		tally.accept(frame, now.Add(time.Second))
		return tally.told()
	}
	for publisher := range uint32(65537) {
		hear(publisher, 0)
	}
	assert.Equal(t, []Gap{{Missed: 3, Err: errLost}}, hear(65535, 3))
	assert.Equal(t, []Gap{{Err: errLost}}, hear(65536, 3), "what one more loses is a doubt, with no number")
	tally.review(now.Add(10*time.Minute), false)
	assert.Len(t, tally.publishers, 65536)
	tally.review(now.Add(10*time.Minute+3*time.Second), false)
	assert.Empty(t, tally.publishers)
}

func TestASpoolHolds4096MessagesOr32MiB(t *testing.T) {
	for size, want := range map[int]int{1: 4096, 1 << 20: 32} {
		s, taken := newSpool[int](), 0
		for taken <= want && s.offer(new(int), size) {
			taken++
		}
		assert.Equal(t, want, taken)
	}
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
