package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
)

type Line struct {
	Number int
	Text   string
}

// A mast is a world with one stream, which is being published.
type mast[T any] struct {
	*core.Pipeline
	hub    *core.Hub
	source *core.Source[T]
	gaps   chan cluster.Gap
}

func gapsInto(gaps chan<- cluster.Gap) cluster.StreamOption {
	return cluster.OnGap(func(gap cluster.Gap) { gaps <- gap })
}

func broadcast[T any](p *process, subject string) *mast[T] {
	m := &mast[T]{hub: core.NewHub(quiet()), gaps: make(chan cluster.Gap, 1000)}
	m.source = core.NewSource[T](m.hub, "lines")
	var err error
	m.Pipeline, err = cluster.Publish(context.Background(), p.Node, subject, m.source.Stream(), gapsInto(m.gaps))
	require.NoError(p, err)
	return m
}

func (m *mast[T]) tick(events ...T) {
	for _, event := range events {
		m.source.Publish(event)
	}
	m.hub.Flush()
}

func (m *mast[T]) finish() error {
	m.hub.Close()
	return m.Wait()
}

// A radio is an observer of lines.
type radio struct {
	*harbour
	items <-chan rxgo.Item
	gaps  chan cluster.Gap
}

func (p *process) tune(subject string) *radio {
	r := &radio{harbour: p.harbour, gaps: make(chan cluster.Gap, 1000)}
	observable, err := cluster.Observe[Line](context.Background(), p.Node, subject, gapsInto(r.gaps))
	require.NoError(p, err)
	r.items = observable.Observe()
	return r
}

func (r *radio) expect(want ...Line) {
	r.Helper()
	for _, line := range want {
		require.Equal(r, line, next(r, r.items).V)
	}
}

// gap returns the next gap that gives a reason, past those that a busy machine may add.
func (r *radio) gap(reason string) cluster.Gap {
	r.Helper()
	for {
		gap := next(r, r.gaps)
		if strings.Contains(gap.Error(), reason) {
			return gap
		}
		require.Zero(r, gap.Missed, gap.Error())
	}
}

func lines(count, size int) (all []Line) {
	text := strings.Repeat("x", size)
	for i := range count {
		all = append(all, Line{i, text})
	}
	return all
}

func TestPublishersAreEachHeardInOrderByEveryObserver(t *testing.T) {
	h := newHarbour(t)
	here, there := h.join(), h.join()
	radios := []*radio{here.tune("chat"), there.tune("chat")}
	masts := map[string]*mast[Line]{"here": broadcast[Line](here, "chat"), "there": broadcast[Line](there, "chat")}
	for i := range 500 {
		for name, m := range masts {
			m.tick(Line{2 * i, name}, Line{2*i + 1, name})
		}
	}
	for _, m := range masts {
		require.NoError(t, m.finish())
		assert.Empty(t, m.gaps)
	}
	for _, r := range radios {
		heard := map[string]int{}
		for range 2000 {
			line := next(t, r.items).V.(Line)
			require.Equal(t, heard[line.Text], line.Number)
			heard[line.Text]++
		}
		assert.Empty(t, r.gaps)
	}
}

func TestATickIsOneMessageUnlessItMustBeSplit(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	tap, err := p.conn.SubscribeSync("shoal.stream.chat")
	require.NoError(t, err)
	r, m := p.tune("chat"), broadcast[Line](p, "chat")
	ticks := [][]Line{lines(1000, 10), lines(4, 200<<10), lines(20_000, 0)}
	for _, tick := range ticks {
		m.tick(tick...)
		r.expect(tick...)
	}
	var counts []uint32
	for len(counts) < 5 {
		message, err := tap.NextMsg(patience)
		require.NoError(t, err)
		if count := countOf(message.Data); count > 0 {
			counts = append(counts, count)
		}
	}
	assert.Equal(t, []uint32{1000, 2, 2, 16384, 3616}, counts)
	assert.Empty(t, r.gaps)
}

func TestAnEventThatIsTooLargeIsAGapAtBothEnds(t *testing.T) {
	p := newHarbour(t).joinMortal()
	r, m := p.tune("chat"), broadcast[Line](p, "chat")
	huge := lines(1, 600<<10)[0]
	m.tick(huge, Line{Number: 1}, huge, huge, Line{Number: 2})
	assert.EqualValues(t, 1, r.gap("dropped").Missed)
	r.expect(Line{Number: 1})
	assert.EqualValues(t, 2, r.gap("dropped").Missed)
	r.expect(Line{Number: 2})
	gap := next(t, m.gaps)
	assert.EqualValues(t, 3, gap.Missed)
	require.ErrorContains(t, gap, "a message holds 524288")

	m.tick(huge) // and then nothing, for the gap to show by
	assert.EqualError(t, r.gap("dropped"), `cluster: subject "chat" lost 1 of its events: they were dropped by their publisher, or on the way`)
}

// A fuse cannot be packed if it is 1, and panics as it is unpacked if it is 2.
type fuse byte

func (f fuse) MarshalBinary() ([]byte, error) {
	if f == 1 {
		panic("blown")
	}
	return []byte{byte(f)}, nil
}

func (f *fuse) UnmarshalBinary(data []byte) error {
	if *f = fuse(data[0]); *f == 2 {
		panic("blown")
	}
	return nil
}

func TestAPanicInAnEventsMethodsIsAGap(t *testing.T) {
	p := newHarbour(t).join()
	gaps := make(chan cluster.Gap, 10)
	observable, err := cluster.Observe[fuse](t.Context(), p.Node, "fuses", gapsInto(gaps))
	require.NoError(t, err)
	m := broadcast[fuse](p, "fuses")
	for f := range fuse(3) {
		m.tick(f + 1)
	}
	assert.Equal(t, fuse(3), next(t, observable.Observe()).V)
	require.ErrorContains(t, next(t, m.gaps), "blown")
	require.ErrorContains(t, next(t, gaps), "dropped")
	assert.ErrorIs(t, next(t, gaps), cluster.ErrSetAside)
}

// The wire takes nothing, so the client blocks in a write, holding its lock.
func TestAStalledLinkOverflowsThePublisherAndNotTheWorld(t *testing.T) {
	h := newHarbour(t)
	sender := h.joinMortal()
	r, m := h.join().tune("chat"), broadcast[Line](sender, "chat")
	m.tick(Line{Number: -1})
	r.expect(Line{Number: -1})
	sender.wire.hold(true)
	const total = 160
	m.tick(lines(total, 400<<10)...)
	own := next(t, m.gaps)
	require.ErrorContains(t, own, "the publisher's buffer was full")
	sender.wire.hold(false)
	r.account(total)
}

// account reads until each of some lines has been heard, in order, or counted as missed.
func (r *radio) account(total int) {
	r.Helper()
	seen, missed := 0, 0
	for seen < total {
		select {
		case gap := <-r.gaps:
			seen, missed = seen+int(gap.Missed), missed+int(gap.Missed)
		case item := <-r.items:
			for len(r.gaps) > 0 && seen < item.V.(Line).Number {
				gap := <-r.gaps
				seen, missed = seen+int(gap.Missed), missed+int(gap.Missed)
			}
			require.Equal(r, seen, item.V.(Line).Number)
			seen++
		case <-time.After(patience):
			require.FailNow(r, "some lines were neither heard nor missed", "%d of %d", seen, total)
		}
	}
	require.Equal(r, total, seen)
	require.Positive(r, missed)
}

func TestAPublisherKeepsItsEventsWhileTheBrokerIsDown(t *testing.T) {
	h := newHarbour(t)
	p := h.joinMortal()
	r, m := p.tune("chat"), broadcast[Line](p, "chat")
	m.tick(Line{Number: 1})
	r.expect(Line{Number: 1})

	address, err := url.Parse(h.server.URL())
	require.NoError(t, err)
	port, err := strconv.Atoi(address.Port())
	require.NoError(t, err)
	p.wire.hold(true) // so that no reconnection gets far
	h.server.Close()
	p.wire.drop()
	h.until("the client notices", func() bool { return !p.conn.IsConnected() })
	m.tick(Line{Number: 2})
	h.start(embedded.Port(port))
	p.wire.hold(false)
	r.expect(Line{Number: 2})
	assert.Zero(t, r.gap("the connection to NATS was down").Missed)
}

// drop ends the connections of the moment, and lets new ones through.
func (w *wire) drop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cut()
}

func TestAMessageLostOnTheWayIsAGap(t *testing.T) {
	h := newHarbour(t)
	sender := h.joinMortal()
	r, m := h.join().tune("chat"), broadcast[Line](sender, "chat")
	for name, after := range map[string][]Line{"in the middle": {{Text: "after"}}, "at the tail": nil} {
		m.tick(Line{Text: name})
		r.expect(Line{Text: name})
		reconnects := sender.conn.Stats().Reconnects
		sprung := sender.wire.set(trap{text: "doomed"})
		m.tick(Line{Text: "doomed"}, Line{Text: "too"})
		next(t, sprung)
		h.until("the client reconnects", func() bool { return sender.conn.Stats().Reconnects > reconnects })
		m.tick(after...)
		assert.EqualValues(t, 2, r.gap("on the way").Missed, name)
		r.expect(after...)
	}
}

func TestHowAPublisherEnds(t *testing.T) {
	for name, c := range map[string]struct {
		end          func(*process, *mast[Line])
		err          error
		observersGap string
	}{
		"its stream closes": {end: func(_ *process, m *mast[Line]) { m.hub.Close() }},
		"it is stopped":     {end: func(_ *process, m *mast[Line]) { m.Stop() }},
		"its node closes":   {func(p *process, _ *mast[Line]) { _ = p.Close() }, cluster.ErrClosed, "ended before its stream"},
		"it dies":           {func(p *process, _ *mast[Line]) { p.wire.close(); p.conn.Close() }, nats.ErrConnectionClosed, "fallen silent"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarbour(t)
			sender, receiver := h.join(), h.joinMortal()
			if errors.Is(c.err, nats.ErrConnectionClosed) {
				sender = h.joinMortal()
			}
			r, m := receiver.tune("chat"), broadcast[Line](sender, "chat")
			m.tick(Line{Number: 1})
			r.expect(Line{Number: 1})
			tap, err := receiver.conn.SubscribeSync("shoal.stream.chat")
			require.NoError(t, err)
			require.NoError(t, receiver.conn.Flush())
			c.end(sender, m)
			next(t, m.Done())
			require.ErrorIs(t, m.Wait(), c.err)
			h.until("the stream is let go", func() bool { return !m.source.Observed() })
			if c.err != nil {
				require.ErrorIs(t, next(t, m.gaps), c.err)
				assert.Zero(t, r.gap(c.observersGap).Missed)
				return
			}
			for state := byte(0); state != 1; {
				message, err := tap.NextMsg(patience)
				require.NoError(t, err)
				state = message.Data[1]
			}
			assert.Empty(t, m.gaps)
		})
	}
}

func TestAPublishersLastWordOutlivesItsConnection(t *testing.T) {
	h := newHarbour(t)
	sender := h.join()
	r, m := h.join().tune("chat"), broadcast[Line](sender, "chat")
	m.tick(Line{})
	r.expect(Line{})
	sender.wire.set(trap{text: "\r\n\x01\x01"}) // the version, and that it has finished
	m.tick(lines(1, 600<<10)...)
	require.NoError(t, m.finish())
	assert.EqualValues(t, 1, next(t, r.gaps).Missed)
}

func TestAPublisherThatCannotFinishSaysSo(t *testing.T) {
	p := newHarbour(t).joinMortal()
	m := broadcast[Line](p, "chat")
	p.wire.close()
	m.tick(Line{})
	assert.ErrorContains(t, m.finish(), "NATS did not confirm its last events")
}

func TestAPublisherSystemSendsItsLastTickAndReportsToItsRoom(t *testing.T) {
	h := newHarbour(t)
	p, r := h.join(), h.join().tune("chat")
	z := p.open("north", app.System("radio", func(bus *app.Bus[Line]) app.Logic { return cluster.Publisher(p.Node, "chat", bus.Stream()) }),
		app.System("farewell", func(bus *app.Bus[Line]) app.Logic {
			return app.Task(func(core.Step) { bus.Publish(Line{Text: "farewell"}) })
		}, app.In(app.Shutdown)))
	z.do(func(*database.DB) {
		assert.NoError(t, z.room.SetEnabled("radio", false))
	})
	z.do(func(db *database.DB) {
		app.BusOf[Line](db).Publish(Line{Text: "unheard"})
		assert.NoError(t, z.room.SetEnabled("radio", true))
	})
	z.do(func(db *database.DB) { app.BusOf[Line](db).Publish(lines(1, 600<<10)[0]) })
	require.ErrorContains(t, next(t, z.errors), `system "radio": cluster: subject "chat" lost 1 of its events`)
	require.NoError(t, p.Close())
	r.expect(Line{Text: "farewell"})
}

func TestNamesCannotReachEachOther(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	names := []string{"a", "a.b", "a.*", "*", ">", "a b", "a=2Eb", "a\r\nPUB x 0", "\xff", strings.Repeat(".", 200)}
	radios := map[string]*radio{}
	for _, name := range names {
		radios[name] = p.tune(name)
	}
	stranger := h.join(cluster.Namespace("other"))
	require.NoError(t, func() error { m := broadcast[Line](stranger, "a"); m.tick(Line{}); return m.finish() }())
	for round := range 2 {
		for _, name := range names {
			m := broadcast[Line](p, name)
			m.tick(Line{round, name})
			require.NoError(t, m.finish())
			radios[name].expect(Line{round, name})
		}
	}
	assert.Zero(t, h.messages("shoal_handoffs"))
}

func TestStreamsRefuseAtSetUp(t *testing.T) {
	type (
		hooked struct{ Hook func() }
		shared struct{ Items []int }
	)
	h := newHarbour(t)
	p, closed, hub := h.join(), h.join(), core.NewHub(quiet())
	require.NoError(t, closed.Close())
	ctx, source := t.Context(), core.NewSource[Line](hub, "lines")
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	failure := func(_ any, err error) error { return err }
	for _, c := range []struct {
		err  error
		want string
	}{
		{failure(cluster.Publish(ctx, nil, "chat", source.Stream())), `cannot publish to "chat": the node is nil`},
		{failure(cluster.Publish(ctx, p.Node, "", source.Stream())), "from 1 to 200 bytes"},
		{failure(cluster.Publish[Line](ctx, p.Node, "chat", nil)), "the stream is nil"},
		{failure(cluster.Publish(ctx, p.Node, "chat", core.NewSource[hooked](hub, "").Stream())), "hooked.Hook"},
		{failure(cluster.Publish(ctx, p.Node, "chat", core.NewSource[shared](hub, "").Stream())), "Clone() cluster_test.shared"},
		{failure(cluster.Publish(ctx, closed.Node, "chat", source.Stream())), "the node has been closed"},
		{failure(cluster.Observe[Line](ctx, nil, "chat")), `cannot observe "chat": the node is nil`},
		{failure(cluster.Observe[Line](ctx, p.Node, strings.Repeat("x", 201))), "from 1 to 200 bytes"},
		{failure(cluster.Observe[hooked](ctx, p.Node, "chat")), "hooked.Hook"},
		{failure(cluster.Observe[Line](ctx, closed.Node, "chat")), "the node has been closed"},
	} {
		require.ErrorContains(t, c.err, c.want)
	}
	h.until("the stream is let go", func() bool { return !source.Observed() })
	p.wire.close()
	assert.ErrorIs(t, failure(cluster.Observe[Line](cancelled, p.Node, "chat")), context.Canceled)
}

func TestStreamsRaceWithTheClosingOfTheirNode(t *testing.T) {
	p := newHarbour(t).join()
	var users sync.WaitGroup
	begun := make(chan struct{}, 8)
	for i := range cap(begun) {
		users.Go(func() {
			stream := core.NewSource[Line](core.NewHub(quiet()), "lines").Stream()
			var err error
			for round := 0; err == nil; round++ {
				_, observing := cluster.Observe[Line](context.Background(), p.Node, fmt.Sprint(i))
				_, publishing := cluster.Publish(context.Background(), p.Node, "chat", stream)
				if err = errors.Join(observing, publishing); round == 0 {
					begun <- struct{}{}
				}
			}
			assert.ErrorIs(t, err, cluster.ErrClosed)
		})
	}
	for range cap(begun) {
		next(t, begun)
	}
	require.NoError(t, p.Close())
	users.Wait()
}
