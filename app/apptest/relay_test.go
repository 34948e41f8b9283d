package apptest_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app/apptest"
)

// relayed returns a relay, and a function that returns both ends of a new connection through it.
func relayed(t *testing.T, link apptest.Link) (*apptest.Relay, func() (client, server net.Conn)) {
	apptest.CheckLeaks(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := apptest.NewRelay(t, listener.Addr().String(), link)
	return relay, func() (client, server net.Conn) {
		client, err := net.Dial("tcp", relay.Addr())
		require.NoError(t, err)
		server, err = listener.Accept()
		require.NoError(t, err)
		t.Cleanup(func() {
			client.Close()
			server.Close()
		})
		return client, server
	}
}

func sayAndClose(t *testing.T, conn net.Conn, text []byte) {
	_, err := conn.Write(text)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
}

func requireSilence(t *testing.T, conn net.Conn) {
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	_, err := conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, conn.SetReadDeadline(time.Time{}))
}

func TestARelayDelaysAndSlowsButKeepsOrder(t *testing.T) {
	_, connect := relayed(t, apptest.Link{Latency: 50 * time.Millisecond, Jitter: 20 * time.Millisecond, Bandwidth: 500_000})
	client, server := connect()
	sent, began := bytes.Repeat([]byte("0123456789"), 5000), time.Now()
	sayAndClose(t, server, sent)
	got, err := io.ReadAll(client)
	require.NoError(t, err)
	assert.Equal(t, sent, got)
	assert.GreaterOrEqual(t, time.Since(began), 149*time.Millisecond, "a busy machine only adds to this")
}

func TestAStallHoldsBytesBackAndLosesNone(t *testing.T) {
	relay, connect := relayed(t, apptest.Link{})
	client, server := connect()
	relay.Stall()
	sayAndClose(t, client, []byte("hello"))
	requireSilence(t, server)
	relay.Resume()
	got, err := io.ReadAll(server)
	require.NoError(t, err)
	assert.Equal(t, "hello", string(got))
}

func TestALossIsSilentAndACutIsNot(t *testing.T) {
	relay, connect := relayed(t, apptest.Link{})
	client, server := connect()
	relay.Lose()
	sayAndClose(t, client, []byte("hello"))
	requireSilence(t, server)

	client, server = connect()
	_, err := client.Write([]byte{1})
	require.NoError(t, err)
	_, err = server.Read(make([]byte, 1))
	require.NoError(t, err)
	relay.Cut()
	for _, conn := range []net.Conn{client, server} {
		_, err = conn.Read(make([]byte, 1))
		assert.Error(t, err)
	}
}
