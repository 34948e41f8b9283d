package cluster_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// A server in a NATS cluster that goes past its max_file_store takes no more writes, purges included.
func TestASaveThatIsTooLargeForTheServersFailsAlone(t *testing.T) {
	const maxStore = 80 << 20
	for name, start := range map[string]func(*testing.T) string{
		"three servers": func(t *testing.T) string { return serveThree(t, maxStore) },
		"one server": func(t *testing.T) string {
			return serve(t, &server.Options{JetStream: true, JetStreamMaxStore: maxStore, JetStreamMaxMemory: 1 << 20})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			h := harbourAt(t, url)
			p := h.joinAt(url)
			north, south := p.open("north"), p.open("south")
			north.fill(maxStore + 1<<20)
			err := north.save()
			north.fill(1 << 20)
			require.ErrorContains(t, err, "NATS has no space")

			require.NoError(t, north.save())
			north.drainInto(south)
			require.NoError(t, p.Close())
			assert.Less(t, h.stream("OBJ_shoal_snapshots").CachedInfo().State.Bytes, uint64(3<<20))
		})
	}
}

func (h *harbour) limits(namespace string) (sizes []int64) {
	for _, name := range []string{"OBJ_%s_snapshots", "%s_handoffs", "KV_%s_rooms"} {
		sizes = append(sizes, h.stream(fmt.Sprintf(name, namespace)).CachedInfo().Config.MaxBytes)
	}
	return sizes
}

func TestStreamsInANATSClusterAreSizedToItsServers(t *testing.T) {
	t.Parallel()
	url := serveThree(t, 1<<30)
	h := harbourAt(t, url)
	join := func(namespace string) (warnings string) {
		var log bytes.Buffer
		require.NoError(t, h.joinAt(url, cluster.Namespace(namespace), cluster.Logger(slog.New(slog.NewTextHandler(&log, nil)))).Close())
		return log.String()
	}
	assert.Empty(t, join("new"))
	assert.Equal(t, []int64{256 << 20, 64 << 20, 64 << 20}, h.limits("new"))

	// A node died before it had shrunk the stream.
	_, err := h.js.CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{
		Bucket: "half_snapshots", Replicas: 3, MaxBytes: 96 << 20, Metadata: map[string]string{"shoal_shrink_to": "16777216"},
	})
	require.NoError(t, err)
	assert.Empty(t, join("half"))
	assert.Equal(t, []int64{16 << 20, 4 << 20, 4 << 20}, h.limits("half"))

	h.resize("OBJ_new_snapshots", func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	assert.Regexp(t, `WARN.*give the stream a max_bytes.*OBJ_new_snapshots`, join("new"))
	assert.Equal(t, []int64{-1, 64 << 20, 64 << 20}, h.limits("new"), "a node changes no stream that exists")
}

func TestCapacitySizesTheStreamsOfASingleServer(t *testing.T) {
	h := newHarbour(t)
	h.join(cluster.Capacity(64 << 20))
	assert.Equal(t, []int64{64 << 20, 16 << 20, 16 << 20}, h.limits("shoal"))
	h.join(cluster.Namespace("plain"))
	assert.Equal(t, []int64{-1, -1, -1}, h.limits("plain"))

	_, err := cluster.Join(t.Context(), h.js.Conn(), cluster.Namespace("vast"), cluster.Capacity(1<<60))
	require.ErrorContains(t, err, "set a lower cluster.Capacity")
	_, err = cluster.Join(t.Context(), h.js.Conn(), cluster.Capacity(1))
	require.ErrorContains(t, err, "a capacity of 1 bytes")
}
