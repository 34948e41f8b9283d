package cluster_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/cluster"
)

func TestAnUnreachableServerIsAClearErrorWithNoSecret(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	for _, servers := range []string{
		"nats://ann:hunter2@" + address, "hunter2@" + address, "nats://" + address + ",nats://hunter2@" + address, "nats://ann:hunter2%zz@" + address,
	} {
		_, err = cluster.Connect(servers)
		require.ErrorContains(t, err, "cluster: cannot connect to NATS at")
		require.ErrorContains(t, err, address)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err = cluster.Connect(" ")
	require.ErrorContains(t, err, "no NATS URL")
}

func serve(t *testing.T, options *server.Options) string { return startServer(t, options).ClientURL() }

func startServer(t *testing.T, options *server.Options) *server.Server {
	options.Host, options.Port, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, t.TempDir(), true
	s, err := server.NewServer(options)
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(patience))
	return s
}

func tryJoin(ctx context.Context, url string, options ...nats.Option) error {
	conn, err := cluster.Connect(url, options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	node, err := cluster.Join(ctx, conn)
	if err != nil {
		return err
	}
	return node.Close()
}

func TestJoinSaysWhatIsWrongWithTheServer(t *testing.T) {
	t.Parallel()
	require.ErrorContains(t, tryJoin(t.Context(), serve(t, &server.Options{})), "start nats-server with -js")
	require.ErrorContains(t, tryJoin(t.Context(), serve(t, &server.Options{JetStream: true, MaxPayload: 1024})), "max_payload is 1024")

	guarded := serve(t, &server.Options{JetStream: true, Username: "ann", Password: "secret"})
	require.ErrorIs(t, tryJoin(t.Context(), guarded), nats.ErrAuthorization)
	require.NoError(t, tryJoin(t.Context(), guarded, nats.UserInfo("ann", "secret")))
}

func TestJoinRefusesStorageThatWouldLoseData(t *testing.T) {
	h := newHarbour(t)
	conn := h.connect(h.server.URL())
	_, err := cluster.Join(t.Context(), conn, cluster.Replicas(3))
	require.ErrorContains(t, err, "cannot create the stream KV_shoal_rooms")

	for namespace, config := range map[string]jetstream.KeyValueConfig{"expiring": {TTL: time.Hour}, "volatile": {Storage: jetstream.MemoryStorage}} {
		config.Bucket = namespace + "_rooms"
		_, err = h.js.CreateKeyValue(t.Context(), config)
		require.NoError(t, err)
		_, err = cluster.Join(t.Context(), conn, cluster.Namespace(namespace))
		require.ErrorContains(t, err, config.Bucket+" would lose data")
	}
}

func TestJoinRefusesBadOptions(t *testing.T) {
	h := newHarbour(t)
	conn := h.connect(h.server.URL())
	for want, option := range map[string]cluster.Option{
		"the namespace":      cluster.Namespace("a.>"),
		"the limit is 1024":  cluster.Address(strings.Repeat("x", 1025)),
		"a lease of 1ms":     cluster.Lease(time.Millisecond),
		"a lease of 1h":      cluster.Lease(time.Hour),
		"6 replicas":         cluster.Replicas(6),
		"the logger is nil:": cluster.Logger(nil),
	} {
		_, err := cluster.Join(t.Context(), conn, option)
		require.ErrorContains(t, err, want)
	}
	_, err := cluster.Join(t.Context(), nil)
	require.ErrorContains(t, err, "the connection is nil")
}

// A leaf node has the name of a cluster, though it is alone.
func TestALoneLeafNodeIsJoined(t *testing.T) {
	t.Parallel()
	hub := server.RoutesFromStr("nats://" + freeAddress(t))
	serve(t, &server.Options{LeafNode: server.LeafNodeOpts{Host: "127.0.0.1", Port: portOf(t, hub[0])}})
	leaf := serve(t, &server.Options{
		ServerName: "leaf", JetStream: true, JetStreamDomain: "edge",
		LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{{URLs: hub}}},
	})
	h := harbourAt(t, leaf)
	require.NotEmpty(t, h.js.Conn().ConnectedClusterName())
	_, err := cluster.Join(t.Context(), h.js.Conn(), cluster.Replicas(3))
	require.ErrorContains(t, err, "leave out cluster.Replicas")

	p := h.joinAt(leaf)
	p.open("north").drainInto(p.open("south"))
}

// Debian 12 has 2.9.10. Set SHOAL_OLD_NATS_SERVER to the path of that, or of any other before 2.10.
func TestAServerThatIsTooOldIsRefused(t *testing.T) {
	program := os.Getenv("SHOAL_OLD_NATS_SERVER")
	if program == "" {
		t.Skip("SHOAL_OLD_NATS_SERVER is not set")
	}
	host, port, err := net.SplitHostPort(freeAddress(t))
	require.NoError(t, err)
	old := exec.CommandContext(t.Context(), program, "-js", "-sd", t.TempDir(), "-a", host, "-p", port)
	require.NoError(t, old.Start())
	t.Cleanup(func() { _ = old.Wait() }) // which reports the kill
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, tryJoin(t.Context(), net.JoinHostPort(host, port)), "use 2.10 or later")
	}, patience, 10*time.Millisecond)
}

func TestVersionsAreComparedAsNumbers(t *testing.T) {
	for version, tooOld := range map[string]bool{"1.4.1": true, "2.9.25": true, "2.10.0": false, "2.15.3-RC.1": false, "3.0.0": false, "": false} {
		assert.Equal(t, tooOld, cluster.IsTooOld(version), version)
	}
}
