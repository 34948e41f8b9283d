package embedded_test

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
)

func TestWithNoURLAServerStartsOnLoopbackAndKeepsItsData(t *testing.T) {
	folder := t.TempDir()
	for run := range uint64(2) {
		conn, closeAll, err := embedded.Connect("", folder)
		require.NoError(t, err)
		assert.Contains(t, conn.ConnectedAddr(), "127.0.0.1:")
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		bucket, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "runs"})
		require.NoError(t, err)
		revision, err := bucket.Put(t.Context(), "run", nil)
		require.NoError(t, err)
		assert.Equal(t, run+1, revision)

		unused := filepath.Join(folder, "unused")
		other, closeOther, err := embedded.Connect(conn.ConnectedUrl(), unused)
		require.NoError(t, err)
		assert.Equal(t, conn.ConnectedServerId(), other.ConnectedServerId())
		assert.NoDirExists(t, unused)
		closeOther()
		closeAll()
	}
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	silent := embedded.Logger(slog.New(slog.DiscardHandler))
	_, err = embedded.Start(t.TempDir(), silent, embedded.Port(taken.Addr().(*net.TCPAddr).Port))
	require.ErrorContains(t, err, "Error listening on port")

	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err = embedded.Start(file, silent)
	require.ErrorContains(t, err, "not a directory")
	_, err = embedded.Start("")
	require.ErrorContains(t, err, "it needs a folder")
	_, err = embedded.Start(t.TempDir(), embedded.Port(-1))
	require.ErrorContains(t, err, "-1 is not a port")
}
