package replication_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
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
