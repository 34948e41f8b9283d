package cluster_test

//	go test ./plugins/cluster -run Bank -kills 1000 -timeout 1h

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/internal/banktest"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

// openBranch is given "rooms" or "store", and a URL. Each start of a room waits for the lease of the process that was killed.
func openBranch(setup string) (b banktest.Branch, err error) {
	kind, url, _ := strings.Cut(setup, " ")
	conn, err := cluster.Connect(url)
	if err != nil {
		return b, err
	}
	node, err := cluster.Join(context.Background(), conn, cluster.Lease(shortLease/2))
	if err != nil {
		return b, err
	}
	if b.Store = node.Store(); kind == "rooms" {
		b.Plugin = app.NewPlugin("branch", fx.Supply(node), cluster.Plugin(cluster.Commits(commits.SnapshotEvery(20*time.Millisecond), commits.Remember(1000))))
	}
	return b, nil
}

func TestBankInClusterRooms(t *testing.T) {
	h := newHarbour(t)
	require.NoError(t, banktest.Run(t, banktest.Bank{Setup: "rooms " + h.server.URL(), Shared: true}))
}

func TestBankInTheStoreOfThreeServers(t *testing.T) {
	t.Parallel()
	url := serveThree(t, 1<<30)
	harbourAt(t, url).joinAt(url) // which creates the streams
	require.NoError(t, banktest.Run(t, banktest.Bank{Setup: "store " + url, Shared: true}))
}
