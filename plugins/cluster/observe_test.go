package cluster_test

import (
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// frameOf writes a message by the description in the docs. Its events are of an older
// release, in which a Line had only a narrow Number.
func frameOf(first uint64, numbers ...byte) []byte {
	frame := append([]byte{1, 0}, "sixteen bytes id"...)
	frame = binary.LittleEndian.AppendUint64(frame, first)
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(numbers)))
	frame = binary.LittleEndian.AppendUint64(frame, 0)
	frame = binary.LittleEndian.AppendUint64(frame, uint64(time.Minute))
	return append(append(frame, "{Number uint8}\n"...), numbers...)
}

func countOf(frame []byte) uint32 { return binary.LittleEndian.Uint32(frame[26:]) }

func (p *process) inject(frames ...[]byte) {
	for _, frame := range frames {
		require.NoError(p, p.conn.Publish("shoal.stream.chat", frame))
	}
}

func TestTheWireFormatIsAsDocumentedAndRepeatsAreDropped(t *testing.T) {
	p := newHarbour(t).join()
	r := p.tune("chat")
	p.inject(frameOf(0, 10, 11), frameOf(0, 10, 11), frameOf(3, 13), frameOf(2, 12), frameOf(4, 14))
	r.expect(Line{Number: 10}, Line{Number: 11}, Line{Number: 13}, Line{Number: 14})
	assert.EqualValues(t, 1, next(t, r.gaps).Missed)
	assert.Empty(t, r.gaps)
}

func TestWhatCannotBeReadIsSetAside(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	r := p.tune("chat")
	later := frameOf(0, 1)
	later[0] = 2
	for want, frame := range map[string][]byte{
		"a header takes 46": {},
		"version 2":         later,
		"header is malform": frameOf(1<<63, 1),
		"data is malformed": append(frameOf(0, 1), 0),
	} {
		p.inject(frame)
		gap := next(t, r.gaps)
		require.ErrorIs(t, gap, cluster.ErrSetAside)
		require.ErrorContains(t, gap, want)
		kept, err := h.stream("shoal_aside").GetLastMsgForSubject(t.Context(), "shoal.aside.stream.chat")
		require.NoError(t, err)
		assert.Equal(t, string(frame), string(kept.Data))
	}
	broadcast[Cargo](p, "chat").tick(Cargo{}, Cargo{})
	assert.EqualValues(t, 2, r.gap(`a field "Tons"`).Missed)
	p.inject(frameOf(1, 7))
	r.expect(Line{Number: 7})
	assert.Empty(t, r.gaps)
}

func TestAnIdlePublisherSaysHowLongItHasBeenSo(t *testing.T) {
	p := newHarbour(t).joinMortal()
	tap, err := p.conn.SubscribeSync("shoal.stream.chat")
	require.NoError(t, err)
	broadcast[Line](p, "chat").tick(Line{})
	var idle []uint64
	for len(idle) < 2 {
		message, err := tap.NextMsg(patience)
		require.NoError(t, err)
		if binary.LittleEndian.Uint64(message.Data[18:]) == 1 {
			idle = append(idle, binary.LittleEndian.Uint64(message.Data[30:]))
		}
	}
	assert.Less(t, idle[0], idle[1])
}

func TestALateObserverStartsMidway(t *testing.T) {
	p := newHarbour(t).join()
	early, m := p.tune("chat"), broadcast[Line](p, "chat")
	m.tick(Line{Number: 1})
	early.expect(Line{Number: 1})
	late := p.tune("chat")
	m.tick(Line{Number: 2})
	late.expect(Line{Number: 2})
	for range len(late.gaps) { // a stalled machine may raise a doubt
		assert.Zero(t, (<-late.gaps).Missed)
	}
}

func TestASlowReaderIsToldHowMuchItMissed(t *testing.T) {
	for name, c := range map[string]struct{ messages, size int }{"many": {5000, 0}, "large": {100, 400 << 10}} {
		t.Run(name, func(t *testing.T) {
			h := newHarbour(t)
			p := h.join()
			slow, prompt, m := h.joinMortal().tune("chat"), p.tune("chat"), broadcast[Line](p, "chat")
			for _, line := range lines(c.messages, c.size) {
				m.tick(line)
				prompt.expect(line)
			}
			require.NoError(t, m.finish())
			slow.account(c.messages)
		})
	}
}

func TestAnObserverIsToldOfItsOwnOutage(t *testing.T) {
	h := newHarbour(t)
	sender, receiver := h.join(), h.joinMortal()
	r, m := receiver.tune("chat"), broadcast[Line](sender, "chat")
	receiver.wire.hold(true)
	m.tick(Line{})
	require.NoError(t, m.finish()) // it has come and gone unheard
	receiver.wire.drop()
	receiver.wire.hold(false)
	assert.Zero(t, r.gap("the connection to NATS was down").Missed)
}

func TestHowAnObserverEnds(t *testing.T) {
	for name, c := range map[string]struct {
		end func(*process, context.CancelFunc)
		err error
	}{
		"it is cancelled":       {end: func(_ *process, cancel context.CancelFunc) { cancel() }},
		"its node closes":       {func(p *process, _ context.CancelFunc) { _ = p.Close() }, cluster.ErrClosed},
		"its connection closes": {func(p *process, _ context.CancelFunc) { p.conn.Close() }, nats.ErrConnectionClosed},
	} {
		t.Run(name, func(t *testing.T) {
			p := newHarbour(t).joinMortal()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			gaps := make(chan cluster.Gap, 10)
			observable, err := cluster.Observe[Line](ctx, p.Node, "chat", gapsInto(gaps))
			require.NoError(t, err)
			c.end(p, cancel)
			assert.Zero(t, next(t, observable.Observe()))
			if c.err != nil {
				require.ErrorIs(t, next(t, gaps), c.err)
			}
			assert.Empty(t, gaps)
		})
	}
}

func TestFromKeepsGapsInTheirPlaceAndEndsWithItsSystem(t *testing.T) {
	h := newHarbour(t)
	p, receiver := h.join(), h.join()
	log := make(chan any, 10)
	hooked := cluster.From[Line](receiver.Node, "chat", cluster.OnGap(func(gap cluster.Gap) { log <- gap.Missed }))
	z := receiver.open("north",
		app.System("hooked", func() app.Logic { return reactive.ToEvent(hooked, func(line Line) { log <- line.Number }) }),
		app.System("plain", func() app.Logic { return reactive.ToEvent(cluster.From[Line](receiver.Node, "chat"), func(Line) {}) }))
	p.inject(frameOf(0, 10), frameOf(3, 13))
	assert.Equal(t, []any{10, uint64(2), 13}, []any{next(t, log), next(t, log), next(t, log)})
	require.ErrorContains(t, next(t, z.errors), `system "plain": cluster: subject "chat" lost 2 of its events`)

	before := receiver.conn.NumSubscriptions()
	z.do(func(*database.DB) { assert.NoError(t, z.room.Remove("hooked")) })
	h.until("it unsubscribes", func() bool { return receiver.conn.NumSubscriptions() < before })

	receiver.wire.hold(true) // a system that starts in a running room does not wait
	z.do(func(*database.DB) {
		assert.NoError(t, z.room.Add("late", reactive.ToEvent(hooked, func(line Line) { log <- line.Number })))
	})
	h.until("it subscribes", func() bool { return receiver.conn.NumSubscriptions() >= before })
	receiver.wire.hold(false)
	receiver.inject(frameOf(0, 20))
	assert.Equal(t, 20, next(t, log))
}

func TestAForbiddenSubjectIsAnError(t *testing.T) {
	t.Parallel()
	deny := &server.SubjectPermission{Deny: []string{"shoal.stream.secret"}}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
		Users: []*server.User{{Username: "zone", Password: "test", Permissions: &server.Permissions{Publish: deny, Subscribe: deny}}},
	})
	require.NoError(t, err)
	s.Start()
	defer s.WaitForShutdown()
	defer s.Shutdown()
	require.True(t, s.ReadyForConnections(patience))
	h := &harbour{T: t}
	conn, err := cluster.Connect(s.ClientURL(), nats.UserInfo("zone", "test"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	require.NoError(t, err)
	defer conn.Close()
	node, err := cluster.Join(t.Context(), conn, cluster.Logger(quiet()))
	require.NoError(t, err)
	defer node.Close()

	_, err = cluster.Observe[Line](t.Context(), node, "secret")
	require.ErrorIs(t, err, nats.ErrPermissionViolation)
	p := &process{harbour: h, Node: node}
	require.ErrorIs(t, broadcast[Line](p, "secret").finish(), nats.ErrPermissionViolation)
	require.NoError(t, broadcast[Line](p, "chat").finish())
}
