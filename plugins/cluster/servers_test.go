package cluster_test

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// serveThree starts a NATS cluster whose servers may each store so many bytes, and returns the URL of one.
func serveThree(t *testing.T, maxStore int64) string { return startThree(t, maxStore)[0].ClientURL() }

func startThree(t *testing.T, maxStore int64) (servers []*server.Server) {
	routes := server.RoutesFromStr("nats://" + freeAddress(t))
	for i := range 3 {
		options := &server.Options{
			ServerName: fmt.Sprint("n", i), JetStream: true, JetStreamMaxStore: maxStore, JetStreamMaxMemory: 1 << 20, Routes: routes,
			Cluster: server.ClusterOpts{Name: "three", Host: "127.0.0.1", Port: server.RANDOM_PORT},
		}
		if i == 0 {
			options.Cluster.Port = portOf(t, routes[0])
		}
		servers = append(servers, startServer(t, options))
	}
	require.Eventually(t, func() bool {
		for _, s := range servers {
			if s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) == len(servers) {
				return true
			}
		}
		return false
	}, patience, 10*time.Millisecond)
	return servers
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func portOf(t *testing.T, u *url.URL) int {
	address, err := net.ResolveTCPAddr("tcp", u.Host)
	require.NoError(t, err)
	return address.Port
}

// harbourAt is a harbour whose servers the test has started.
func harbourAt(t *testing.T, url string) (h *harbour) {
	h = &harbour{T: t}
	var err error
	h.js, err = jetstream.New(h.connect(url))
	require.NoError(t, err)
	return h
}

func (h *harbour) joinAt(url string, options ...cluster.Option) *process {
	p := &process{harbour: h, conn: h.connect(url)}
	var err error
	p.Node, err = cluster.Join(h.Context(), p.conn, append([]cluster.Option{cluster.Logger(quiet())}, options...)...)
	require.NoError(h, err)
	h.Cleanup(func() { _ = p.Close() })
	return p
}

// fill replaces the zone's world with one of about so many bytes.
func (z *zone) fill(bytes int) {
	z.do(func(db *database.DB) {
		db.Clear()
		db.Spawn(z.cargo.Of(Cargo{Notes: strings.Repeat("x", bytes)}))
	})
}

// A slowLink relays connections to a server at a limited rate in each direction.
type slowLink struct {
	url  string
	sent atomic.Int64 // bytes, to the server
}

func newSlowLink(t *testing.T, target string, bytesPerSecond int) *slowLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	link := &slowLink{url: "nats://" + listener.Addr().String()}
	var pumps sync.WaitGroup
	pump := func(from, to net.Conn, count *atomic.Int64) {
		defer from.Close()
		defer to.Close()
		for buffer, free := make([]byte, 16<<10), time.Now(); ; {
			n, err := from.Read(buffer)
			if time.Since(free) > 100*time.Millisecond { // the link was idle
				free = time.Now()
			}
			free = free.Add(time.Duration(n) * time.Second / time.Duration(bytesPerSecond))
			time.Sleep(time.Until(free))
			count.Add(int64(n))
			if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
				return
			}
		}
	}
	pumps.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", strings.TrimPrefix(target, "nats://")); err == nil {
				pumps.Go(func() { pump(client, upstream, &link.sent) })
				pumps.Go(func() { pump(upstream, client, new(atomic.Int64)) })
			}
		}
	})
	t.Cleanup(func() { listener.Close(); pumps.Wait() })
	return link
}
