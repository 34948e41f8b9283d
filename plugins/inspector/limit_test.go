package inspector_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

func (g *game) show(value any) map[string]part {
	g.do(func() { g.cargo.Set(g.red, value) })
	return g.cargoParts()
}

func TestAValueIsCutAt100ElementsAnd2000Parts(t *testing.T) {
	g := newGame(t)
	assert.Empty(t, g.show(make([]int, 100))[""].Note)
	assert.Equal(t, "1 more not shown", g.show(make([]int, 101))[""].Note)

	parts := g.show(make([][50]int, 50))
	assert.Len(t, parts, 1999, "and the interface that holds them")
	assert.Equal(t, "10 more not shown", parts[""].Note)
	assert.Equal(t, "42 more not shown", parts["39"].Note)
}

func TestAMapThatIsTooLargeToSortIsANote(t *testing.T) {
	g := newGame(t)
	entries := map[int]bool{}
	for i := range 9000 {
		entries[i] = true
	}
	assert.Equal(t, "8900 more not shown", g.show(entries)[""].Note)
	for i := range 10_000 {
		entries[i] = true
	}
	assert.Equal(t, map[string]part{"": {Note: "10000 entries are too many to show"}}, g.show(entries))
}

func TestTextIsCutAt4096Bytes(t *testing.T) {
	g := newGame(t)
	fits := strings.Repeat("x", 4096)
	assert.Equal(t, part{Text: fits, Editable: true}, g.show(fits)[""])
	assert.Equal(t, part{Text: fits, Note: "1 more bytes not shown"}, g.show(fits + "x")[""])
	assert.Equal(t, part{Text: fits[1:], Note: "3 more bytes not shown"}, g.show(fits[1:] + "€")[""])
	assert.Equal(t, part{Text: `"\xff` + fits[1:] + `"`, Note: "quoted, because it is not UTF-8; 1 more bytes not shown"}, g.show("\xff" + fits)[""])
}

func TestAValueIsShownAndEditedTo12Levels(t *testing.T) {
	g := newGame(t, inspector.Editable())
	type nest []nest
	deep := nest{}
	for range 20 {
		deep = nest{deep}
	}
	parts := g.show(deep)
	assert.Len(t, parts, 12)
	assert.Equal(t, "nested too deeply to show", parts["0"+strings.Repeat(".0", 10)].Note)
	line, body := g.edit("Cargo", strings.Repeat("0.", 13), "1")
	g.refused(http.StatusUnprocessableEntity, "at most 12 names", line, body)
}

func TestASearchMarksWhatItLeavesOutOfAValue(t *testing.T) {
	g := newGame(t)
	for want, value := range map[string]any{
		"{0, 0, 0, 0, 0, 0, 0, 0, 0, 0}":      make([]int, 10),
		"{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, …}":   make([]int, 11),
		"{{0, 0, 0, 0, 0, 0, 0, 0, 0, …}, …}": make([][20]int, 2),
		strings.Repeat("é", 80):               strings.Repeat("é", 80),
		strings.Repeat("é", 80) + "…":         strings.Repeat("é", 81),
	} {
		g.do(func() { g.cargo.Set(g.red, value) })
		var found struct{ Entities []struct{ Components []part } }
		g.read("GET api/entities?with=Cargo", &found)
		assert.Contains(t, found.Entities[0].Components, part{Name: "Cargo", Text: want})
	}
}

func TestAPageHas50EntitiesAndAtMost200(t *testing.T) {
	g := newGame(t)
	g.do(func() { g.db.SpawnMany(300) })
	for query, want := range map[string]int{"": 50, "limit=200": 200} {
		keys, total := g.search(query)
		assert.Equal(t, []int{want, 302}, []int{len(keys), total})
	}
}

// diversify brings a game to 256 archetypes. The last to be made has the most entities.
func (g *game) diversify() {
	g.do(func() {
		db := g.db
		values := []database.Value{
			database.Register[[1]byte](db).Of([1]byte{}), database.Register[[2]byte](db).Of([2]byte{}),
			database.Register[[3]byte](db).Of([3]byte{}), database.Register[[4]byte](db).Of([4]byte{}),
			database.Register[[5]byte](db).Of([5]byte{}), database.Register[[6]byte](db).Of([6]byte{}),
			database.Register[[7]byte](db).Of([7]byte{}), database.Register[[8]byte](db).Of([8]byte{}),
		}
		for bits := 1; bits < 256; bits++ {
			var some []database.Value
			for i, value := range values {
				if bits>>i&1 == 1 {
					some = append(some, value)
				}
			}
			db.Spawn(some...)
		}
		db.SpawnMany(9, values...)
	})
}

func TestTheWorldListsThe200LargestArchetypes(t *testing.T) {
	g := newGame(t)
	g.diversify()
	var world struct {
		ArchetypeCount int
		Archetypes     []struct{ Count int }
	}
	g.read("GET api/world", &world)
	assert.Equal(t, 256, world.ArchetypeCount)
	require.Len(t, world.Archetypes, 200)
	assert.Equal(t, 10, world.Archetypes[0].Count)
}

func TestARecordingTakes3TicksAndAtMost100(t *testing.T) {
	g := newGame(t)
	assert.Contains(t, g.ok("POST api/recording", ""), `"wanted":3,`)
	assert.Contains(t, g.ok("POST api/recording?ticks=100", ""), `"wanted":100,`)
	g.refused(http.StatusBadRequest, "from 1 to 100", "POST api/recording?ticks=101", "")
}

func TestLongHeadersAndShortTokensAreRefused(t *testing.T) {
	_, c := listen(t, inspector.Token(token[:16]))
	for size, want := range map[int]int{16 << 10: http.StatusOK, 20 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		status, _, _ := c.send("GET api/rooms", "", "Authorization", "Bearer "+token[:16], "Cookie", strings.Repeat("x", size))
		assert.Equal(t, want, status, size)
	}
	_, err := inspector.Listen("127.0.0.1:0", inspector.Token(token[:15]))
	require.ErrorContains(t, err, "the token has 15 bytes")
}

func TestAFullInboxIsRefusedAtOnce(t *testing.T) {
	in, c := listen(t)
	room := newRoom(t, app.Manual(), app.InboxSize(1))
	require.NoError(t, in.Attach(room))
	require.NoError(t, room.Start())
	require.NoError(t, room.Post(func() {}))
	for range 5 { // more than may wait, so a refusal must give its place back
		c.refused(http.StatusServiceUnavailable, "InboxSize is 1", "GET api/status", "")
	}
}

// A pipe is a listener with one connection and no socket, so that the inspector's own
// server can run on a test's clock.
type pipe chan net.Conn

func (p pipe) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipe) Close() error { close(p); return nil }

func (pipe) Addr() net.Addr { return &net.TCPAddr{} }

// dial is for a test in a bubble.
func dial(t *testing.T, in *inspector.Inspector) net.Conn {
	near, far := net.Pipe()
	listener, server := make(pipe, 1), in.Server()
	listener <- far
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	require.NoError(t, near.SetDeadline(time.Now().Add(time.Hour)))
	return near
}

// exchange sends a request such as "GET /api/world", with the rest of its head and any
// body, and returns the status and the answer.
func exchange(t *testing.T, conn net.Conn, line, rest string) (int, string) {
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\n%s", line, rest)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestARequestMustArriveInTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, began := inspector.Unlistening(), time.Now()
		status, answer := exchange(t, dial(t, in), "POST /api/recording", "Content-Length: 2\r\n\r\n{")
		assert.Equal(t, http.StatusBadRequest, status)
		assert.Contains(t, answer, "the request did not arrive within 10s")
		assert.Equal(t, 10*time.Second, time.Since(began))

		_, err := dial(t, in).Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		assert.Equal(t, 20*time.Second, time.Since(began))
	})
}

func TestAnIdleConnectionIsClosedAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, began := dial(t, inspector.Unlistening()), time.Now()
		exchange(t, conn, "GET /api/rooms", "\r\n")
		_, err := conn.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestABusyRoomIsGivenFiveSecondsAndThenNothingHappens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, room := inspector.Unlistening(inspector.Editable()), newRoom(t, app.TickRate(10))
		key, free := room.DB().Spawn(), make(chan struct{})
		require.NoError(t, in.Attach(room))
		require.NoError(t, room.Pause())
		require.NoError(t, room.Start())
		require.NoError(t, room.Post(func() { <-free }))
		synctest.Wait()
		conn := dial(t, in)
		for _, line := range []string{"DELETE /api/entity?key=" + key.String(), "POST /api/step"} {
			began := time.Now()
			status, answer := exchange(t, conn, line, "\r\n")
			assert.Equal(t, http.StatusGatewayTimeout, status, line)
			assert.Contains(t, answer, "the room did not answer in 5s", line)
			assert.Equal(t, 5*time.Second, time.Since(began), line)
		}
		close(free)
		synctest.Wait()
		_, answer := exchange(t, conn, "GET /api/status", "\r\n")
		assert.Regexp(t, `"tick":0,.*"entities":1,`, answer)
	})
}

func TestARecordingEndsAfterAMinuteUnlessTheRoomIsPaused(t *testing.T) {
	inBubble(t, func(core.Step) {}, func(t *testing.T, in *inspector.Inspector, room *app.Room) {
		after := func(d time.Duration, line string) string {
			time.Sleep(d)
			_, answer := exchange(t, dial(t, in), line, "\r\n")
			return answer
		}
		after(0, "POST /api/recording")
		assert.NotContains(t, after(59*time.Second, "GET /api/recording"), "ended")
		assert.Contains(t, after(2*time.Second, "GET /api/recording"), `"ended":"timeout"`)

		require.NoError(t, room.Pause())
		after(0, "POST /api/recording")
		time.Sleep(time.Hour)
		require.NoError(t, room.Advance(t.Context()))
		assert.NotContains(t, after(0, "GET /api/recording"), "ended")
	})
}

func TestTheLatest50OverrunsAreKeptAndAllAreCounted(t *testing.T) {
	slow := func(step core.Step) {
		if step.Tick <= 120 && step.Tick%2 == 0 {
			time.Sleep(110 * time.Millisecond)
		}
	}
	inBubble(t, slow, func(t *testing.T, in *inspector.Inspector, _ *app.Room) {
		time.Sleep(time.Minute)
		_, answer := exchange(t, dial(t, in), "GET /api/schedule", "\r\n")
		assert.Contains(t, answer, `"overruns":[{"tick":22,`)
		assert.Equal(t, 50, strings.Count(answer, "skipped"))
		assert.Contains(t, answer, `"overrunCount":60`)
	})
}
