package inspector_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

const token = "a token for these tests"

var metrics = inspector.Mount("GET /metrics", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "up 1")
}))

func TestListenRefuses(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", ""} {
		_, err := inspector.Listen(address)
		require.ErrorContains(t, err, "set a token", address)
	}
	_, err := inspector.Listen("127.0.0.1:0", inspector.Token("short"))
	require.ErrorContains(t, err, "at least 16")
	_, err = inspector.Listen("127.0.0.1")
	require.ErrorContains(t, err, "missing port")
	in, _ := listen(t)
	_, err = inspector.Listen(strings.TrimSuffix(strings.TrimPrefix(in.URL(), "http://"), "/"))
	require.ErrorContains(t, err, "listen")
}

func TestHostAndOriginAreChecked(t *testing.T) {
	in, c := listen(t, metrics)
	for _, line := range []string{"GET ", "GET page/main.js", "GET api/rooms", "GET metrics"} {
		for _, host := range []string{"other.test", "localhost.other.test", "127.0.0.1.other.test:80", "0.0.0.0"} {
			c.refused(http.StatusForbidden, "not this machine", line, "", "Host", host)
		}
		for _, origin := range []string{"http://other.test", "null", "http://127.0.0.1:1"} {
			c.refused(http.StatusForbidden, "another site", line, "", "Origin", origin)
		}
		c.refused(http.StatusForbidden, "another site", line, "", "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script")
		for _, header := range [][]string{{"Host", "LOCALHOST:9"}, {"Host", "[::1]:9"}, {"Origin", strings.TrimSuffix(in.URL(), "/")}} {
			status, _, _ := c.send(line, "", header...)
			assert.Equal(t, http.StatusOK, status, "%s %q", line, header)
		}
	}
	followed := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	status, _, header := c.send("GET ", "", followed...)
	assert.Equal(t, http.StatusOK, status, "a link to the page works")
	assert.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'")
	c.refused(http.StatusForbidden, "another site", "GET api/rooms", "", followed...)
	assert.Equal(t, "up 1", c.ok("GET metrics", ""))
}

func TestATokenGuardsEverything(t *testing.T) {
	_, c := listen(t, metrics, inspector.Token(token))
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
	}
	for _, line := range []string{"GET ", "GET api/rooms", "GET metrics"} {
		for _, wrong := range []string{"", "Bearer ", "Bearer " + token + "x", token, basic("")} {
			c.refused(http.StatusUnauthorized, "token", line, "", "Authorization", wrong)
		}
		for _, right := range []string{"Bearer " + token, basic(token)} {
			status, _, _ := c.send(line, "", "Authorization", right, "Host", "game.test")
			assert.Equal(t, http.StatusOK, status)
			c.refused(http.StatusForbidden, "another site", line, "", "Authorization", right, "Origin", "http://other.test")
		}
	}
	_, _, header := c.send("GET ", "")
	assert.Contains(t, header.Get("WWW-Authenticate"), "Basic")
}

func TestReadOnlyByDefault(t *testing.T) {
	g := newGame(t)
	target := "?component=Health&key=" + g.red.String()
	for _, line := range []string{
		"PATCH api/component", "POST api/component", "DELETE api/component", "DELETE api/entity", "POST api/pause", "POST api/step", "POST api/resume",
	} {
		g.refused(http.StatusForbidden, "read-only", line+target, `{"path": ["Points"], "text": "1"}`)
	}
	assert.Equal(t, 100, g.points(g.red))
	assert.True(t, g.room.Paused())
	assert.JSONEq(t, `{"editable": false, "rooms": ["lobby"]}`, g.ok("GET api/rooms", ""))
}

func TestOneInspectorServesManyRooms(t *testing.T) {
	in, c := listen(t)
	rooms := app.NewRooms(quiet, app.OnDemand(), in.Plugin())
	defer func() { require.NoError(t, rooms.Close()) }()
	first, err := rooms.Open(t.Context(), "a/b & c")
	require.NoError(t, err)
	second, err := rooms.Open(t.Context(), "second")
	require.NoError(t, err)
	require.NoError(t, second.Post(func() { second.DB().Spawn() }))

	assert.JSONEq(t, `{"editable": false, "rooms": ["a/b & c", "second"]}`, c.ok("GET api/rooms", ""))
	assert.Contains(t, c.ok("GET api/status?room=a/b+%26+c", ""), `"entities":0`)
	assert.Contains(t, c.ok("GET api/status?room=second", ""), `"entities":1`)
	c.refused(http.StatusNotFound, "no room", "GET api/status", "")
	require.ErrorContains(t, in.Attach(newRoom(t, app.Name("second"))), "attached already")

	require.NoError(t, first.Close())
	assert.JSONEq(t, `{"editable": false, "rooms": ["second"]}`, c.ok("GET api/rooms", ""))
	_, err = rooms.Open(t.Context(), "a/b & c")
	require.NoError(t, err, "the name is free again")
}

func TestThePluginListensWhileItsRoomRuns(t *testing.T) {
	var log bytes.Buffer
	room, err := app.Open(t.Context(), app.OnDemand(), app.Logger(slog.New(slog.NewTextHandler(&log, nil))), inspector.Plugin("127.0.0.1:0"))
	require.NoError(t, err)
	c := client{t, regexp.MustCompile(`http://\S+/`).FindString(log.String())}
	assert.Contains(t, c.ok("GET ", ""), "<title>Shoal inspector</title>")
	assert.Contains(t, c.ok("GET api/status", ""), `"paused":false`)
	require.NoError(t, room.Close()) // the check for leaks would find a server that stayed

	_, err = app.Open(t.Context(), quiet, inspector.Plugin(":0"))
	require.ErrorContains(t, err, "set a token")
}

func TestAbandonedRequestsNeitherFillTheInboxNorRun(t *testing.T) {
	in, _ := listen(t, inspector.Editable())
	room := newRoom(t, app.Manual())
	require.NoError(t, in.Attach(room))
	require.NoError(t, room.Start())
	key := room.DB().Spawn()

	gone, cancel := context.WithCancel(t.Context())
	cancel()
	var requests sync.WaitGroup
	for range 200 {
		requests.Go(func() {
			assert.Equal(t, http.StatusGatewayTimeout, in.Serve(gone, "DELETE", "/api/entity?key="+key.String(), nil))
		})
	}
	requests.Wait()
	assert.Equal(t, 4, room.InboxDepth())
	require.NoError(t, room.Step())
	assert.True(t, room.DB().Alive(key))
	client{t, in.URL()}.refused(http.StatusConflict, "manual", "POST api/pause", "")
}
