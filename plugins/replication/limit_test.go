package replication_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestOptionsNameTheirRange(t *testing.T) {
	room, err := app.NewRoom()
	require.NoError(t, err)
	defer func() { assert.NoError(t, room.Close()) }()
	for want, option := range map[string]replication.Option{
		"SendRate is 1001: choose from 1 to 1000":               replication.SendRate(1001),
		"MaxClients is 1048577: choose from 1 to 1048576":       replication.MaxClients(1<<20 + 1),
		"InputSize is 16777217: choose from 1 to 16777216":      replication.InputSize(1<<24 + 1),
		"InputRate is 1048577: choose from 1 to 1048576":        replication.InputRate(1<<20+1, 1),
		"burst of InputRate is 65537: choose from 1 to 65536":   replication.InputRate(1, 1<<16+1),
		"ReconnectWindow is 24h0m1s: choose from 0s to 24h0m0s": replication.ReconnectWindow(24*time.Hour + time.Second),
		"Timeout is 1h0m1s: choose from 10ms to 1h0m0s":         replication.Timeout(time.Hour + time.Second),
	} {
		_, err := replication.Attach(room, schema, option)
		assert.ErrorContains(t, err, want)
	}
}

func TestAWelcomeMayHave1MiB(t *testing.T) {
	welcome := string(newHost(t).joinByHand().welcome)
	dialWelcomeOf := func(size int) error {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, nil)
			if err == nil {
				err = conn.Write(t.Context(), websocket.MessageText, []byte(welcome+strings.Repeat(" ", size-len(welcome))))
			}
			for err == nil {
				_, _, err = conn.Read(t.Context())
			}
		}))
		defer web.Close()
		client, err := replication.Dial(t.Context(), web.URL, schema, database.New())
		if err == nil {
			client.Close()
		}
		return err
	}
	require.NoError(t, dialWelcomeOf(1<<20))
	err := dialWelcomeOf(1<<20 + 1)
	require.ErrorIs(t, err, replication.ErrLimit)
	assert.ErrorContains(t, err, "more than 1048576 bytes")
}

func TestReconnectingGivesNoNewBurst(t *testing.T) {
	const burst = 100
	h := newHost(t, replication.InputRate(1, burst))
	g := h.join()
	for range burst {
		require.NoError(t, replication.Send(t.Context(), g.Client, Move{}))
	}
	h.until(func() bool { return len(h.moves) == burst })

	again, err := h.dial(replication.Resume(g.Token()))
	require.NoError(t, err)
	for i := 0; i < burst && err == nil; i++ {
		err = replication.Send(t.Context(), again.Client, Move{})
	}
	var putOut any = replication.Left{Client: g.ID(), Cause: replication.ErrLimit}
	h.until(func() bool { return slices.Contains(h.events, putOut) || len(h.moves) == 2*burst })
	assert.Contains(t, h.events, putOut)
}

func TestAnUpdateIsGivenUpOnceItPasses64MiB(t *testing.T) {
	h := newHost(t)
	g := h.join()
	h.db.SpawnMany(100, h.label.Of(Label{Text: strings.Repeat("a", 1<<20)}))
	h.send()
	h.await(replication.Left{Client: g.ID(), Cause: replication.ErrLimit})
	require.ErrorContains(t, h.end(g), "a view may have 4194304 entities and 67108864 bytes")
	assert.Equal(t, 64, h.Encoded())
}

func TestANewcomerToAViewThatHasGrownPast64MiBIsPutOut(t *testing.T) {
	h := newHost(t)
	first := h.join()
	for range 2 {
		h.db.SpawnMany(33, h.label.Of(Label{Text: strings.Repeat("a", 1<<20)}))
		h.send(first)
	}
	second, err := h.dial()
	if err == nil {
		err = h.end(second)
	}
	require.ErrorContains(t, err, "a view may have")
	h.send(first) // which is still served
}

func TestASetOfTooManyEntitiesIsRefusedUnencoded(t *testing.T) {
	h := newHost(t)
	g, narrow := h.join(), h.join()
	one := h.db.Spawn(h.pos.Of(Position{}))
	h.db.SpawnMany(1<<22, h.pos.Of(Position{}))
	h.ShowTo(narrow.ID(), replication.Everything().Where(func(_ replication.ID, key core.Key) bool { return key == one }))
	h.send(narrow)
	h.await(replication.Left{Client: g.ID(), Cause: replication.ErrLimit})
	assert.Equal(t, 1, h.Encoded())
	assert.Equal(t, 1, narrow.db.Count())
}
