package replication_test

import (
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// frugally fails if decoding a message allocates out of proportion to it. The
// dearest bytes are those that make a mirror's archetypes.
func frugally(t *testing.T, message []byte, decode func([]byte) error) error {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := decode(message)
	runtime.ReadMemStats(&after)
	require.LessOrEqual(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<10+1024*len(message)), "for %x", message)
	return err
}

// realUpdates returns two that between them use the whole format.
func realUpdates(t tester) (first, second []byte) {
	h := newHost(t)
	a, b := h.spawn("a", h.sample.Of(sample()), h.flag.Of(Flag{})), h.spawn("b")
	s := h.joinByHand()
	h.db.Destroy(b)
	c := h.spawn("c", h.ownedBy(s.id), h.purse.Of(Purse{1}))
	h.db.Edit(a, h.flag.Without(), h.links.Of(Links{"n", c, []core.Key{a, b}, map[core.Key]int{c: 1}}))
	h.send()
	return s.next(), s.next()
}

func FuzzUpdate(f *testing.F) {
	first, second := realUpdates(f)
	f.Add(first, second)
	f.Add(first, first)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		w := newWorld(database.New())
		apply, err := replication.UpdateDecoder(schema, w.db)
		require.NoError(t, err)
		for _, message := range [][]byte{first, second} {
			err := frugally(t, message, apply)
			require.False(t, w.db.Held())
			if err != nil {
				require.ErrorIs(t, err, replication.ErrMalformed)
				return
			}
		}
		require.NoError(t, apply([]byte{1, 0, 0, 0, 0, 0}))
		require.Zero(t, w.db.Count(), "after a full update with nothing in it")
	})
}

func FuzzDeltas(f *testing.F) {
	h, w := newRealmHost(f)
	a := h.spawn("a", w.body.Of(Body{At: [2]float64{1, 2}}), w.route.Of(Route{[]float64{1, 1e300}}))
	b := h.spawn("b", w.tree.Under(a), w.body.Of(Body{Aim: a}), h.pos.Of(Position{}))
	s := h.joinSaying(helloWithDeltas)
	c := h.spawn("c", h.ownedBy(s.id), w.likes.To(a, Likes{1}), w.likes.To(b, Likes{2}), w.holds.To(a, Holds{}))
	h.db.Edit(b, w.body.Of(Body{At: [2]float64{1e300, 3}, Health: 1, Aim: c}), h.pos.Of(Position{1, 1}), h.label.Without())
	h.send()
	f.Add(s.welcome, s.next(), s.next())
	f.Fuzz(func(t *testing.T, welcome, first, second []byte) {
		db := database.New(database.OnError(func(error) {})) // a server can send a cycle of links
		apply, err := replication.DeltaDecoder(realmSchema, db, welcome)
		for _, message := range [][]byte{first, second} {
			if err == nil {
				err = frugally(t, message, apply)
			}
		}
		require.False(t, db.Held())
		if err != nil {
			var cause replication.Cause
			require.ErrorAs(t, err, &cause)
			return
		}
		require.NoError(t, apply([]byte{1, 0, 0, 0, 0, 0}))
		require.Zero(t, db.Count(), "after a full update with nothing in it")
	})
}

func FuzzInput(f *testing.F) {
	h := newHost(f)
	var got []any
	on(h, func(e replication.From[Move]) { got = append(got, e.Input) })
	on(h, func(e replication.From[Sample]) { got = append(got, e.Input) })
	f.Add(move())
	f.Add(h.EncodeInput(1, sample()))
	f.Fuzz(func(t *testing.T, message []byte) {
		got, h.moves = nil, nil
		if err := frugally(t, message, h.DecodeInput); err != nil {
			require.ErrorIs(t, err, replication.ErrMalformed)
			require.Empty(t, got)
			return
		}
		number, _ := binary.Uvarint(message)
		require.NoError(t, h.DecodeInput(h.EncodeInput(int(number-1), got[0])))
		require.Equal(t, got[0], got[1])
	})
}

func FuzzPieces(f *testing.F) {
	f.Add([]byte{2, 1}, []byte{2, 2}, []byte{3, 3})
	f.Add([]byte{}, []byte{4, 'x'}, []byte{1})
	f.Add([]byte{2}, []byte{}, []byte{3})
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		update, err := replication.JoinPieces(a, b, c)
		require.LessOrEqual(t, len(update), len(a)+len(b)+len(c))
		if len(a) != 0 && len(b) != 0 && a[0] == 2 && b[0] == 3 && len(b) <= 8<<10 {
			require.NoError(t, err)
			require.Equal(t, string(a[1:])+string(b[1:]), string(update))
		}
	})
}

func FuzzHandshake(f *testing.F) {
	h := newHost(f)
	f.Add(h.joinByHand().welcome)
	f.Add([]byte(`{"protocol":1,"fingerprint":"0","credentials":"c","token":"t","features":["pieces"],"holder":1,"attempt":2}`))
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, decode := range []func([]byte) error{replication.DecodeHello, h.DecodeWelcome} {
			if err := frugally(t, message, decode); err != nil {
				var cause replication.Cause
				require.ErrorAs(t, err, &cause)
				require.NotContains(t, err.Error(), "\n")
			}
		}
	})
}

// Each place in a real message is made to claim a count, from small to absurd.
func TestNoSmallMessageAllocatesMuch(t *testing.T) {
	h := newHost(t)
	update, _ := realUpdates(t)
	input, refused := h.EncodeInput(1, sample()), 0
	for _, count := range []uint64{100, 1 << 20, 1 << 31, 1<<64 - 1} {
		claim := func(message []byte, at int) []byte {
			return slices.Concat(message[:at], binary.AppendUvarint(nil, count), message[at+1:])
		}
		for at := range input {
			if frugally(t, claim(input, at), h.DecodeInput) != nil {
				refused++
			}
		}
		for at := range update {
			apply, err := replication.UpdateDecoder(schema, database.New())
			require.NoError(t, err)
			if frugally(t, claim(update, at), apply) != nil {
				refused++
			}
		}
	}
	assert.Greater(t, refused, len(input)+len(update))
	require.Error(t, frugally(t, []byte(strings.Repeat("[", 8<<10)), replication.DecodeHello))
	require.Error(t, frugally(t, []byte(`{"schema":[`+strings.Repeat("{},", 1000)+`{}]}`), h.DecodeWelcome))
}
