package replication_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestOriginsAreChecked(t *testing.T) {
	h := newHost(t, replication.Origins("https://*.example.com"))
	for origin, want := range map[string]int{
		"":                              http.StatusSwitchingProtocols,
		h.url:                           http.StatusSwitchingProtocols,
		"https://play.example.com":      http.StatusSwitchingProtocols,
		"http://play.example.com":       http.StatusForbidden,
		"https://play.example.com.test": http.StatusForbidden,
		"null":                          http.StatusForbidden,
	} {
		assert.Equal(t, want, h.statusFor(origin), origin)
	}
}

func TestOriginsNeedTheirPortAndTheHostThatAProxyHides(t *testing.T) {
	h := newHost(t, replication.Origins("game.test", "localhost:*"))
	for origin, want := range map[string]int{
		"https://game.test":      http.StatusSwitchingProtocols, // though the Host is 127.0.0.1
		"https://game.test:8443": http.StatusForbidden,
		"http://localhost:5173":  http.StatusSwitchingProtocols,
		"http://localhost":       http.StatusForbidden,
	} {
		assert.Equal(t, want, h.statusFor(origin), origin)
	}
}

func (h *host) statusFor(origin string) int {
	//nolint:bodyclose // the socket owns the body
	conn, response, err := websocket.Dial(h.t.Context(), h.url, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}})
	if err == nil {
		require.NoError(h.t, conn.CloseNow())
	}
	return response.StatusCode
}

func TestAStrangerLearnsNotEvenTheSchema(t *testing.T) {
	h := newHost(t, byName())
	s := h.open()
	require.NoError(t, s.hello(`{"protocol":1,"fingerprint":"other"}`))
	_, _, err := s.Read(t.Context())
	require.ErrorIs(t, err, websocket.CloseError{Code: 4002, Reason: "denied: give a name"})
	h.send()
	assert.Empty(t, h.events)
}

func TestAHookThatHangsIsCancelled(t *testing.T) {
	h := newHost(t, replication.Timeout(50*time.Millisecond), replication.Authenticate(func(r *http.Request, _ string) (string, error) {
		<-r.Context().Done()
		return "late", nil
	}))
	_, err := h.dial()
	require.Error(t, err)
	h.send()
	assert.Empty(t, h.events)
}

func TestAMismatchSaysWhatDiffers(t *testing.T) {
	h := newHost(t)
	for want, other := range map[string]replication.Schema{
		`the client lacks owner-only "Diary"`: game,
		`the server lacks input "Jump"`:       {replication.Input[Move]().As("Jump")},
		`"Purse" is public ["struct",["Coins","i64"]] here, and owner-only ["struct",["Coins","i64"]] on the server`: {replication.Public[Purse]()},
		`"Flag" is public ["struct",["Text","string"]] here, and public ["struct"] on the server`:                    {replication.Public[Label]().As("Flag")},
	} {
		_, err := replication.Dial(t.Context(), h.url, other, database.New())
		require.ErrorIs(t, err, replication.ErrMismatch)
		require.EqualError(t, err, "replication: mismatch: "+want)
	}
	h.send()
	assert.Empty(t, h.events)

	reversed := slices.Clone(schema)
	slices.Reverse(reversed)
	var err error
	h.during(func() {
		var client *replication.Client
		if client, err = replication.Dial(t.Context(), h.url, reversed, database.New()); err == nil {
			client.Close()
		}
	})
	assert.NoError(t, err)
}

func TestBadHellosAreRefused(t *testing.T) {
	h := newHost(t)
	for hello, want := range map[string]string{
		`{"protocol":2}`:             "4001 mismatch: the server speaks protocol 1, not 2",
		`{"protocol":1,"token":"x"}`: "4004 the session has expired",
		`[`:                          "4000 malformed message: the first message is not a hello",
		strings.Repeat(" ", 8<<10+1): "4005 over a limit: a message has more than 8192 bytes",
	} {
		s := h.open()
		require.NoError(t, s.hello(hello))
		assert.Equal(t, want, s.farewell())
	}
	assert.Empty(t, h.events)
}

func TestBadMessagesEndTheSession(t *testing.T) {
	h := newHost(t, replication.InputSize(100))
	for _, c := range []struct {
		message []byte
		want    string
	}{
		{[]byte{9}, "4000 malformed message: the schema has no such input"},
		{[]byte{128, 0}, "4000 malformed message: the schema has no such input"},
		{move()[:9], "4000 malformed message: it ends too soon"},
		{append(move(), 0), "4000 malformed message: bytes follow its end"},
		{h.EncodeInput(0, Move{Y: math.NaN()}), "4000 malformed message: a number is not finite"},
		{h.EncodeInput(1, Sample{Text: "\xff"}), "4000 malformed message: a string is not UTF-8"},
		{slices.Concat([]byte{2}, move()[1:], []byte{2}), "4000 malformed message: a boolean is neither 0 nor 1"},
		{slices.Concat([]byte{2}, move()[1:], []byte{1, 128, 2}), "4000 malformed message: an integer is out of range"},
		{[]byte{0}, "4000 malformed message: it acknowledges what was not sent"},
		{nil, "4000 malformed message: it answers no heartbeat"},
		{make([]byte, 101), "4005 over a limit: a message has more than 100 bytes"},
	} {
		s := h.joinByHand()
		require.NoError(t, s.say(c.message...))
		require.Equal(t, c.want, s.farewell())
		var cause replication.Cause
		_, err := fmt.Sscan(c.want, &cause)
		require.NoError(t, err)
		h.await(replication.Left{Client: s.id, Cause: cause})
	}
	assert.Empty(t, h.moves)
}

func TestSendRefusesWhatTheServerWould(t *testing.T) {
	h := newHost(t, replication.InputSize(17))
	g := h.join()
	require.ErrorIs(t, replication.Send(t.Context(), g.Client, Sample{}), replication.ErrLimit)
	require.ErrorContains(t, replication.Send(t.Context(), g.Client, Move{X: math.Inf(1)}), "not finite")
	require.ErrorContains(t, replication.Send(t.Context(), g.Client, Purse{}), "no such input")
	require.NoError(t, replication.Send(t.Context(), g.Client, Move{}))
	h.until(func() bool { return len(h.moves) == 1 })
}

func TestAFloodCostsTheOthersNothing(t *testing.T) {
	const burst = 50
	h := newHost(t, replication.InputRate(1, burst))
	g, flooder := h.join(), h.joinByHand()
	var flood sync.WaitGroup
	flood.Go(func() {
		for i := 0; i < 100000 && flooder.say(move()...) == nil; i++ {
		}
	})
	var want []replication.From[Move]
	for i := range burst {
		want = append(want, replication.From[Move]{Client: g.ID(), Input: Move{X: float64(i)}})
		require.NoError(t, replication.Send(t.Context(), g.Client, want[i].Input))
		h.send(g)
	}
	h.await(replication.Left{Client: flooder.id, Cause: replication.ErrLimit})
	flood.Wait()
	h.until(func() bool { return slices.Contains(h.moves, want[burst-1]) })
	assert.Less(t, len(h.moves), 2*burst+int(patience.Seconds()))
	assert.Equal(t, want, slices.DeleteFunc(h.moves, func(m replication.From[Move]) bool { return m.Client == flooder.id }))
}

func TestAnEndlessMessageIsNotReadForLong(t *testing.T) {
	h := newHost(t, replication.Timeout(time.Second))
	s := h.joinByHand()
	message, err := s.Writer(t.Context(), websocket.MessageBinary)
	require.NoError(t, err)
	for range 15000 { // each is a frame of six bytes
		_, err = message.Write(nil)
		require.NoError(t, err)
	}
	_, err = message.Write(move())
	require.NoError(t, err)
	require.NoError(t, message.Close())
	assert.Equal(t, "severed", s.farewell())
	h.await(replication.Dropped{Client: s.id})
	assert.Empty(t, h.moves)
}

func TestPingsCountAsInputs(t *testing.T) {
	h := newHost(t, replication.InputRate(1, 5))
	s := h.joinByHand()
	var pings sync.WaitGroup
	pings.Go(func() {
		for i := 0; i < 1000 && s.Ping(t.Context()) == nil; i++ {
		}
	})
	assert.Equal(t, "4005 over a limit: more than 1 messages a second, or 5 at once", s.farewell())
	pings.Wait()
}

func TestASlowClientSkipsToTheLatestState(t *testing.T) {
	h := newHost(t)
	key := h.db.Spawn(h.pos.Of(Position{}))
	slow, quick := h.join(), h.join()
	for i := range 500 {
		h.pos.Set(key, Position{X: float64(i + 1)})
		h.send(quick)
	}
	var seen []float64
	slow.pos.Changed().Subscribe(func(e database.ValueEvent[Position]) { seen = append(seen, e.Value.X) })
	h.until(func() bool {
		_, _, err := slow.Poll()
		require.NoError(t, err)
		return slices.Contains(seen, 500)
	})
	assert.LessOrEqual(t, len(seen), 32)
	assert.Len(t, h.events, 2, "nobody was dropped")
}

func TestAClientThatNeverReadsStallsNoTick(t *testing.T) {
	h := newHost(t)
	key, composed := h.spawn(""), 0
	h.Show(replication.Chosen(func(_ replication.ID, see func(core.Key)) { composed++; see(key) }))
	s := h.joinByHand()
	large := []string{strings.Repeat("a", 4<<20), strings.Repeat("b", 4<<20)}
	for range 200 {
		h.label.Set(key, Label{Text: large[composed%2]})
		h.send()
	}
	assert.Less(t, composed, 16, "once the socket is full, nothing more is even encoded")
	h.Kick(s.id, "")
	h.await(replication.Left{Client: s.id, Cause: replication.ErrKicked})
}

func TestSilenceDropsAConnectionAndHeartbeatsKeepOne(t *testing.T) {
	h := newHost(t, replication.Timeout(time.Second))
	idle, mute, silent := h.join(), h.open(), h.joinByHand()
	assert.Equal(t, "severed", silent.farewell())
	assert.Equal(t, "severed", mute.farewell())
	h.await(replication.Dropped{Client: silent.id})
	h.send(idle)
	assert.NotContains(t, h.events, replication.Dropped{Client: idle.ID()})
}

func TestSeatsAndSocketsAreLimited(t *testing.T) {
	h := newHost(t, replication.MaxClients(1))
	g := h.join()
	g.cut()
	h.await(replication.Dropped{Client: g.ID()})
	_, err := h.dial()
	require.ErrorIs(t, err, replication.ErrFull, "a dropped client keeps its seat")
	g.mend()
	h.await(replication.Reconnected{Client: g.ID()})
	g.Close()
	h.await(replication.Left{Client: g.ID(), Cause: replication.ErrQuit})
	h.join()

	h = newHost(t, replication.MaxClients(1), replication.Timeout(time.Hour))
	oldest := h.open()
	for range 300 {
		h.open()
	}
	assert.Equal(t, "severed", oldest.farewell())
	h.join() // sockets that never say hello keep nobody out
	_, err = h.dial()
	assert.ErrorIs(t, err, replication.ErrFull)
}

func TestAClientSurvivesABadServer(t *testing.T) {
	welcome := newHost(t).joinByHand().welcome
	for want, messages := range map[string][][]byte{
		"the first message is not a welcome":       {[]byte("{")},
		"it changes an entity that is not in view": {welcome, {1, 0, 0, 0, 0, 1, 0, 0}, {0, 0, 0, 0, 1, 1, 0, 1, 3, 0, 0}},
	} {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, nil)
			kind := websocket.MessageText
			for i := 0; err == nil && i < len(messages); i, kind = i+1, websocket.MessageBinary {
				err = conn.Write(context.Background(), kind, messages[i])
			}
			for err == nil {
				_, _, err = conn.Read(context.Background())
			}
		}))
		db := database.New()
		client, err := replication.Dial(t.Context(), web.URL, schema, db)
		if err == nil {
			_, _ = client.Next(t.Context())
			_, err = client.Next(t.Context())
			client.Close()
		}
		require.ErrorIs(t, err, replication.ErrMalformed)
		require.ErrorContains(t, err, want)
		assert.Zero(t, db.Count())
		web.Close()
	}
}

func TestAPlainGetServesTheScript(t *testing.T) {
	h := newHost(t)
	for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodPost: http.StatusMethodNotAllowed} {
		recorder := httptest.NewRecorder()
		h.ServeHTTP(recorder, httptest.NewRequest(method, "/", nil))
		body, err := io.ReadAll(recorder.Body)
		require.NoError(t, err)
		assert.Equal(t, want, recorder.Code)
		assert.Equal(t, want == http.StatusOK, strings.Contains(string(body), "export function connect"))
	}
}
