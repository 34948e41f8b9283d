package replication_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

var talking = slices.Concat(schema, replication.Schema{
	replication.Event[Notice](), replication.Event[Hit](), replication.Request[Buy, Receipt](ErrPoor),
})

// A talker is a host whose schema has events and a request.
type talker struct {
	*host
	notices *replication.Emitter[Notice]
	hits    *replication.Emitter[Hit]
}

func newTalker(t tester, options ...replication.Option) talker {
	h := newHostOf(t, talking, app.Manual(), nil, options...)
	return talker{h, replication.EmitterOf[Notice](h.Server), replication.EmitterOf[Hit](h.Server)}
}

// A listener is a guest that keeps its events.
type listener struct {
	*guest
	heard []any
}

func listenTo(g *guest) *listener {
	l := &listener{guest: g}
	app.BusOf[Notice](g.db).Stream().Subscribe(func(n Notice) { l.heard = append(l.heard, n.Text) })
	app.BusOf[Hit](g.db).Stream().Subscribe(func(h Hit) { l.heard = append(l.heard, h) })
	return l
}

func (h *host) connect(options ...replication.DialOption) *listener {
	g := &guest{world: newWorld(database.New())}
	var err error
	g.Client, err = h.Connect(g.db, options...)
	require.NoError(h.t, err)
	h.t.Cleanup(g.Close)
	return listenTo(g)
}

func (h *host) dialWith(schema replication.Schema) (*listener, error) {
	g := &guest{world: newWorld(database.New()), cable: new(cable)}
	via := replication.HTTPClient(&http.Client{Transport: &http.Transport{DialContext: g.dial}})
	var err error
	if h.during(func() { g.Client, err = replication.Dial(h.t.Context(), h.url, schema, g.db, via) }); err != nil {
		return nil, err
	}
	h.t.Cleanup(g.Close)
	return listenTo(g), nil
}

// show lets an update fall due, and has clients of Connect apply it.
func (h *host) show(listeners ...*listener) {
	require.NoError(h.t, h.room.StepBy(period))
	for _, l := range listeners {
		_, ok, err := l.Poll()
		require.NoError(h.t, err)
		require.True(h.t, ok)
	}
}

func TestEventsReachTheirAudiencesInOrderAndAfterTheirState(t *testing.T) {
	h := newTalker(t)
	ann, bob := h.connect(), h.connect()
	h.ShowTo(bob.ID())
	rock := h.spawn("rock")
	var labels []string
	app.BusOf[Hit](ann.db).Stream().Subscribe(func(hit Hit) {
		label, _ := ann.label.Get(hit.Who)
		labels = append(labels, label.Text)
	})

	h.notices.To(ann.ID(), Notice{"1"})
	h.hits.ToViewers(rock, Hit{rock})
	h.notices.ToAll(Notice{"2"})
	h.hits.To(bob.ID(), Hit{rock})
	h.notices.To(12345, Notice{"nobody"})
	late := h.connect()
	h.show(ann, bob, late)
	mirrored := ann.labelled()["rock"]
	assert.Equal(t, []any{"1", Hit{mirrored}, "2"}, ann.heard)
	assert.Equal(t, []string{"rock"}, labels)
	assert.Equal(t, []any{"2", Hit{}}, bob.heard, "a key that leads out of the view is zero")
	assert.Empty(t, late.heard)

	ann.heard, late.heard = nil, nil
	h.ShowTo(late.ID())
	h.hits.ToViewers(rock, Hit{rock})
	h.show(ann, late)
	assert.Empty(t, late.heard, "it has lost sight of the rock")
	h.db.Destroy(rock)
	h.hits.ToViewers(rock, Hit{rock})
	h.show(ann, late)
	assert.Equal(t, []any{Hit{mirrored}, Hit{mirrored}}, ann.heard, "those who saw it hear of its end")
	assert.Empty(t, late.heard)
}

func TestAnEventNamesAnEntityByItsName(t *testing.T) {
	h := newTalker(t)
	ann, name := h.connect(), core.Entity().Forge("rock")
	h.db.Hold()
	h.spawn("rock", database.Named(name))
	h.hits.ToViewers(name, Hit{name})
	h.db.Release()
	h.show(ann)
	assert.Equal(t, []any{Hit{ann.labelled()["rock"]}}, ann.heard)
}

func TestAFailedTransactionSendsNoEvent(t *testing.T) {
	h := newTalker(t)
	ann := h.connect()
	replication.Handle(h.Server, func(replication.From[Buy]) (Receipt, error) {
		return Receipt{}, h.db.Transact(func() error {
			h.spawn("sword")
			h.notices.ToAll(Notice{"sold"})
			return ErrPoor
		})
	})
	_, err := replication.Call[Receipt](t.Context(), ann.Client, Buy{})
	require.ErrorIs(t, err, ErrPoor)
	require.ErrorIs(t, err, replication.ErrRefused)
	assert.Empty(t, ann.heard)
	assert.Empty(t, ann.labels())
}

func TestAKickedClientGetsItsLastEventsAndReplies(t *testing.T) {
	h := newTalker(t)
	ann := h.connect()
	h.show(ann)
	replication.Handle(h.Server, func(call replication.From[Buy]) (Receipt, error) {
		h.notices.To(call.Client, Notice{"bye"})
		h.Kick(call.Client, "thief")
		return Receipt{Left: 1}, nil
	})
	first := replication.Begin[Receipt](t.Context(), ann.Client, Buy{})
	_, err := replication.Call[Receipt](t.Context(), ann.Client, Buy{})
	require.ErrorIs(t, err, replication.ErrUnanswered)
	require.ErrorIs(t, err, replication.ErrKicked)
	assert.Equal(t, replication.Result[Receipt]{Reply: Receipt{Left: 1}}, <-first)
	assert.Equal(t, []any{"bye"}, ann.heard)
}

func TestEveryCallIsAnswered(t *testing.T) {
	var reported []error
	room := apptest.Start(t, replication.Plugin(talking), app.OnError(func(err error) { reported = append(reported, err) }))
	server, _ := app.ServiceOf[*replication.Server](room.Room)
	ann := apptest.Join(room, server)

	_, err := replication.Call[Receipt](t.Context(), ann, Buy{})
	require.EqualError(t, err, "the server has no handler for this request")
	require.Len(t, reported, 1)
	_, err = replication.Call[Notice](t.Context(), ann, Buy{})
	require.ErrorContains(t, err, "its reply is a replication_test.Receipt")
	_, err = replication.Call[Receipt](t.Context(), ann, Move{})
	require.ErrorContains(t, err, "no such request")

	unlisted := errors.New("closed\n" + strings.Repeat("x", 5000))
	stop := replication.Handle(server, func(replication.From[Buy]) (Receipt, error) { return Receipt{}, unlisted })
	assert.Panics(t, func() {
		replication.Handle(server, func(replication.From[Buy]) (Receipt, error) { return Receipt{}, nil })
	})
	assert.Panics(t, func() { replication.EmitterOf[Buy](server) })
	_, err = replication.Call[Receipt](t.Context(), ann, Buy{})
	require.ErrorIs(t, err, replication.ErrRefused)
	require.NotErrorIs(t, err, ErrPoor)
	assert.Regexp(t, `^closed\x{FFFD}x+…$`, err.Error())
	stop()

	var results []<-chan replication.Result[Receipt]
	for range 65 {
		results = append(results, replication.Begin[Receipt](t.Context(), ann, Buy{}))
	}
	require.ErrorIs(t, (<-results[64]).Err, replication.ErrLimit)
	ann.Close()
	for _, result := range results[:64] {
		require.ErrorIs(t, (<-result).Err, replication.ErrUnanswered)
	}
}

func TestCallRefusesToWaitForItself(t *testing.T) {
	ann := newTalker(t).connect()
	ann.db.Hold()
	defer ann.db.Release()
	_, err := replication.Call[Receipt](t.Context(), ann.Client, Buy{})
	require.ErrorContains(t, err, "use Begin")
}

func TestRepliesAndEventsWaitForUpdatesThatArePutOff(t *testing.T) {
	h := newTalker(t)
	ann := h.connect()
	replication.Handle(h.Server, func(replication.From[Buy]) (Receipt, error) {
		h.notices.ToAll(Notice{"sold"})
		return Receipt{Item: h.spawn("sword")}, nil
	})
	result := replication.Begin[Receipt](t.Context(), ann.Client, Buy{})
	ann.db.Hold()
	h.show(ann)
	assert.Empty(t, result)
	ann.db.Release()
	assert.Equal(t, Receipt{Item: ann.labelled()["sword"]}, (<-result).Reply)
	assert.Equal(t, []any{"sold"}, ann.heard)
}

func TestAClientThatTakesNoMessagesIsPutOut(t *testing.T) {
	h := newTalker(t)
	ann, bob := h.connect(), h.connect()
	for range 40 {
		h.notices.ToAll(Notice{strings.Repeat("x", 200<<10)})
		h.show(bob)
	}
	assert.Contains(t, h.events, replication.Left{Client: ann.ID(), Cause: replication.ErrLimit})
	assert.Len(t, bob.heard, 40)
}

func TestAClientThatResumesGetsOnlyUnsentEvents(t *testing.T) {
	h := newTalker(t)
	replication.Handle(h.Server, func(call replication.From[Buy]) (Receipt, error) { return Receipt{Left: call.Input.Price}, nil })
	first := h.connect()
	h.notices.ToAll(Notice{"old"})
	h.show(first)
	replication.Begin[Receipt](t.Context(), first.Client, Buy{1})
	require.NoError(t, h.room.StepBy(0))
	h.notices.ToAll(Notice{"new"})

	second := h.connect(replication.Resume(first.Token()))
	receipt, err := replication.Call[Receipt](t.Context(), second.Client, Buy{2})
	require.NoError(t, err)
	assert.Equal(t, 2, receipt.Left)
	assert.Equal(t, []any{"new"}, second.heard)
	require.ErrorIs(t, h.end(first.guest), replication.ErrReplaced)
}

func TestCallsAndEventsArriveOnceHoweverTheConnectionDrops(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newTalker(t, replication.InputRate(1, 1), replication.ReconnectWindow(24*time.Hour))
		var ran, asked []int
		replication.Handle(h.Server, func(call replication.From[Buy]) (Receipt, error) {
			ran = append(ran, call.Input.Price)
			return Receipt{Left: call.Input.Price}, nil
		})
		ann, err := h.dialWith(talking)
		require.NoError(t, err)
		rock := h.spawn("rock")
		var sent []any
		var results []<-chan replication.Result[Receipt]
		poll := func() uint64 { update, _, err := ann.Poll(); require.NoError(t, err); return update.Tick }
		catchUp := func() {
			now := h.room.Now().Tick
			h.until(func() bool { require.NoError(t, h.room.StepBy(period)); return poll() > now })
		}
		for i, action := range rapid.SliceOfN(rapid.IntRange(0, 7), 10, 25).Draw(t, "actions") {
			switch action {
			case 0:
				ann.cut()
				ann.mend()
			case 1, 2:
				sent = append(sent, fmt.Sprint(i))
				h.hits.ToViewers(rock, Hit{})
				h.notices.To(ann.ID(), Notice{fmt.Sprint(i)})
			case 3:
				asked, results = append(asked, i), append(results, replication.Begin[Receipt](t.Context(), ann.Client, Buy{i}))
			case 4:
				catchUp()
			case 5:
				poll()
			default:
				require.NoError(t, h.room.StepBy(period))
			}
		}
		notices := func() []any {
			return slices.DeleteFunc(slices.Clone(ann.heard), func(e any) bool { return e == Hit{} })
		}
		h.until(func() bool {
			require.NoError(t, h.room.StepBy(period))
			poll()
			return len(notices()) >= len(sent) && (len(results) == 0 || len(results[len(results)-1]) != 0)
		})
		catchUp()
		require.Equal(t, fmt.Sprint(sent), fmt.Sprint(notices()))
		require.LessOrEqual(t, len(ann.heard), 2*len(sent))
		require.Equal(t, asked, ran)
		for i, result := range results {
			require.Equal(t, replication.Result[Receipt]{Reply: Receipt{Left: asked[i]}}, <-result)
		}
	})
}

func TestClientsOfAnEarlierSchemaGetWhatTheyKnow(t *testing.T) {
	type Ask struct{}
	first := replication.Schema{replication.Public[Position](), replication.Public[Label](), replication.Input[Sample]()}
	second := append(replication.Schema{replication.Event[Notice](), replication.Request[Buy, Receipt]()}, first...)
	h := newHostOf(t, append(replication.Schema{replication.Request[Ask, struct{}]()}, talking...), app.Manual(), nil,
		replication.AlsoAccept(first), replication.AlsoAccept(second))
	replication.Handle(h.Server, func(replication.From[Buy]) (Receipt, error) { return Receipt{Left: 4}, nil })
	var inputs []Sample
	on(h, func(e replication.From[Sample]) { inputs = append(inputs, e.Input) })
	rock := h.spawn("rock", h.flag.Of(Flag{}), h.pos.Of(Position{1, 2}), h.trail.Of(Trail{[]int{1}}))
	h.db.Spawn(h.flag.Of(Flag{}))

	oldest, err := h.dialWith(first)
	require.NoError(t, err)
	older, err := h.dialWith(second)
	require.NoError(t, err)
	_, err = h.dialWith(first[:2])
	require.ErrorIs(t, err, replication.ErrMismatch)

	require.NoError(t, replication.Send(t.Context(), oldest.Client, Sample{Port: 7}))
	result := replication.Begin[Receipt](t.Context(), older.Client, Buy{})
	replication.EmitterOf[Hit](h.Server).ToAll(Hit{})
	replication.EmitterOf[Hit](h.Server).ToViewers(rock, Hit{})
	replication.EmitterOf[Notice](h.Server).ToAll(Notice{"hello"})
	h.db.Edit(rock, h.flag.Without(), h.pos.Of(Position{3, 2}))
	h.until(func() bool { h.send(oldest.guest, older.guest); return len(result) != 0 && len(inputs) != 0 })

	assert.Equal(t, []Sample{{Port: 7}}, inputs)
	assert.Equal(t, 4, (<-result).Reply.Left)
	assert.Empty(t, oldest.heard)
	assert.Equal(t, []any{"hello"}, older.heard)
	for _, l := range []*listener{oldest, older} {
		p, _ := l.pos.Get(l.labelled()["rock"])
		assert.Equal(t, Position{3, 2}, p)
		assert.Equal(t, []int{1, 0, 0}, []int{l.db.Count(), l.flag.Count(), l.trail.Count()})
	}
}

func TestMistakesInMessagesAreRefusedAtTheStart(t *testing.T) {
	for want, attempt := range map[string][2]replication.Schema{
		`the server lacks event "Notice"`:       {game, {replication.Event[Notice]()}},
		`"Position" is owner-only`:              {game, {replication.OwnerOnly[Position]()}},
		"has the event replication_test.Hit al": {{replication.Event[Hit](), replication.Event[Hit]().As("b")}},
		`are both named "Hit"`:                  {{replication.Event[Hit](), replication.Event[Notice]().As("Hit")}},
		"has no name":                           {{replication.Request[struct{}, int]()}},
		"only for components":                   {{replication.Event[Position]().Precision(1)}},
		"is of kind func":                       {{replication.Request[Buy, func()]()}},
		"lists a nil error":                     {{replication.Request[Buy, int](nil)}},
	} {
		room, err := app.NewRoom(app.Manual())
		require.NoError(t, err)
		_, err = replication.Attach(room, attempt[0], replication.AlsoAccept(attempt[1]))
		require.ErrorContains(t, err, want)
		require.NoError(t, room.Close())
	}
}

func TestTheScriptCallsAndHearsEventsAcrossADrop(t *testing.T) {
	node, flags := nodeWithSockets(t)
	var relay *apptest.Relay
	ready, ran := make(chan struct{}), 0
	h := newHostOf(t, talking, app.TickRate(200), func(h *host) {
		notices, hits := replication.EmitterOf[Notice](h.Server), replication.EmitterOf[Hit](h.Server)
		replication.Handle(h.Server, func(call replication.From[Buy]) (Receipt, error) {
			<-ready
			ran++
			notices.ToAll(Notice{fmt.Sprint("call ", ran)})
			switch call.Input.Price {
			case 1:
				sword := h.spawn("sword")
				hits.ToViewers(sword, Hit{sword})
				return Receipt{Item: sword}, nil
			case 2:
				return Receipt{}, fmt.Errorf("%w: it costs 2", ErrPoor)
			case 3:
				relay.Cut()
			default:
				h.Kick(call.Client, "closed")
			}
			return Receipt{Left: ran}, nil
		})
	}, replication.SendRate(200))
	relay = h.behind(t, apptest.Link{Latency: 5 * time.Millisecond})
	close(ready)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	script := exec.CommandContext(ctx, node, append(flags, "--no-warnings", "testdata/calls.mjs", "http://"+relay.Addr())...)
	output, err := script.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, `Notice call 1
Hit sword
bought sword
Notice call 2
not enough gold | not enough gold: it costs 2
the schema has no request Sell
dropped
Notice call 3
left 3
Notice call 4
left 4
4006
`, string(output))
}

func TestTheDeclarationsPassTheCompiler(t *testing.T) {
	tsc, folder := lookFor(t, "tsc"), t.TempDir()
	declarations, err := append(replication.Schema{replication.Hierarchy(), replication.Input[Controls]().EachTick(), replication.Public[Purse]().Defined("a \"b\"\u2028")}, talking...).TypeScript()
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(folder, os.DirFS("testdata/typescript")))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "play.d.ts"), []byte(declarations), 0o600))
	declarations, err = replication.Schema{}.TypeScript()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "empty.d.ts"), []byte(declarations), 0o600))
	output, err := exec.CommandContext(t.Context(), tsc, "-p", folder).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func FuzzMessages(f *testing.F) {
	f.Add([]byte{1, 2, 2, 0, 3, 3, 1, 'x', 0}, []byte{4, 4, 0, 1, 0, 2})
	f.Add([]byte{1, 5, 1, 1, 0, 1, 'x'}, []byte{1, 0, 2, 2, 9})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		db := database.New()
		apply, err := replication.MessageDecoder(talking, db)
		require.NoError(t, err)
		for _, messages := range [][]byte{first, second} {
			err := frugally(t, append([]byte{0, 0, 0, 0, 0, 0}, messages...), apply)
			require.False(t, db.Held())
			if err != nil {
				require.ErrorIs(t, err, replication.ErrMalformed)
				return
			}
		}
	})
}

func FuzzCall(f *testing.F) {
	h, ran := newTalker(f), 0
	replication.Handle(h.Server, func(replication.From[Buy]) (Receipt, error) { ran++; return Receipt{}, io.EOF })
	f.Add([]byte{1, 0, 14})
	f.Add([]byte{2, 1})
	f.Fuzz(func(t *testing.T, call []byte) {
		ran = 0
		if err := frugally(t, append([]byte{0, 1}, call...), h.DecodeInput); err != nil {
			require.ErrorIs(t, err, replication.ErrMalformed)
			require.Zero(t, ran)
		}
	})
}
