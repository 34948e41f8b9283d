package postgres_test

// These tests need a server, and skip without one:
//
//	folder=$(mktemp -d)
//	SHOAL_POSTGRES=$(.ci/postgres start "$folder") go test ./plugins/commits/postgres
//	.ci/postgres stop "$folder"
//
// Each makes a schema of its own there. Those that crash a server start their own, with the same script.

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/commits/postgres"
)

func sharedServer(t *testing.T) string {
	t.Helper()
	address := os.Getenv("SHOAL_POSTGRES")
	if address == "" {
		t.Skip("SHOAL_POSTGRES has no URL of a server")
	}
	return address
}

func with(t *testing.T, address, setting, value string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	query := parsed.Query()
	query.Set(setting, value)
	parsed.RawQuery = query.Encode()
	return parsed.String()
}

func execute(t *testing.T, address, statements string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgx.Connect(ctx, address)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	require.NoError(t, err)
}

// emptySchema returns a URL.
func emptySchema(t *testing.T) string {
	t.Helper()
	address, schema := sharedServer(t), "test_"+strings.ToLower(rand.Text())
	execute(t, address, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, address, "DROP SCHEMA "+schema+" CASCADE") })
	return with(t, address, "search_path", schema)
}

func connect(t *testing.T, address string) *postgres.Store {
	t.Helper()
	store, err := postgres.Connect(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return store
}

func ownServer(t *testing.T, settings ...string) (address string, crash func()) {
	t.Helper()
	sharedServer(t)
	folder, err := os.MkdirTemp("", "postgres") // the server's user cannot enter t.TempDir, whose name is too long for a socket too
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(folder)) })
	control := func(verb string, settings ...string) string {
		command := exec.Command("../../../.ci/postgres", append([]string{verb, folder}, settings...)...)
		command.Stderr = os.Stderr
		output, err := command.Output()
		require.NoError(t, err)
		return strings.TrimSpace(string(output))
	}
	address = control("start", settings...)
	t.Cleanup(func() { control("stop") })
	return address, func() { control("crash") }
}
