package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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

const password = "hunter2"

// natsMain is nats-server, until its standard input closes.
func natsMain(configFile string) {
	options, err := server.ProcessConfigFile(configFile)
	if err != nil {
		panic(err)
	}
	s, err := server.NewServer(options)
	if err != nil {
		panic(err)
	}
	s.ConfigureLogger()
	s.Start()
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// A natsCluster is NATS servers in processes of their own, which ask for a password.
type natsCluster struct {
	testing.TB
	url     string
	folder  string
	running map[string]*exec.Cmd // by name
	js      jetstream.JetStream
}

// freeAddresses are below the ports that systems give out by themselves, so that none
// is taken while its server is down.
func freeAddresses(count int) (addresses []string) {
	for len(addresses) < count {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20_000+rand.IntN(10_000))); err == nil {
			defer listener.Close()
			addresses = append(addresses, listener.Addr().String())
		}
	}
	return addresses
}

func startNATS(t testing.TB, size int) *natsCluster {
	c := &natsCluster{TB: t, folder: t.TempDir(), running: map[string]*exec.Cmd{}}
	t.Cleanup(func() {
		for name := range c.running {
			c.kill(name)
		}
		if t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(c.folder, "*.log"))
			for _, name := range logs {
				text, _ := os.ReadFile(name)
				t.Logf("%s ends:\n%s", name, text[max(0, len(text)-4000):])
			}
		}
	})
	addresses := freeAddresses(2 * size)
	clients, routes := addresses[:size], addresses[size:]
	for i, address := range clients {
		name := fmt.Sprint("n", i)
		path := filepath.ToSlash(filepath.Join(c.folder, name))
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nlog_file: %q\njetstream {store_dir: %q}\nauthorization {user: ann, password: %s}\n",
			name, address, path+".log", path, password)
		if size > 1 {
			config += fmt.Sprintf("cluster {name: test, listen: %q, routes: [nats://%s]}\n", routes[i], strings.Join(routes, ", nats://"))
		}
		require.NoError(t, os.WriteFile(path+".conf", []byte(config), 0o600))
		c.start(name)
		c.url += ",nats://ann:" + password + "@" + address
	}
	c.url = c.url[1:]

	conn, err := cluster.Connect(c.url, nats.RetryOnFailedConnect(true))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	c.js, err = jetstream.New(conn)
	require.NoError(t, err)
	c.streams()
	return c
}

func (c *natsCluster) start(name string) {
	command := exec.Command(os.Args[0], filepath.Join(c.folder, name+".conf"))
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"=nats"), os.Stderr
	_, err := command.StdinPipe()
	require.NoError(c, err)
	require.NoError(c, command.Start())
	c.running[name] = command
}

func (c *natsCluster) kill(name string) {
	require.NoError(c, c.running[name].Process.Kill())
	_ = c.running[name].Wait() // which reports the kill
	delete(c.running, name)
}

// ask repeats a request until it succeeds, since a cluster drops those that come
// during an election.
func (c *natsCluster) ask(request func(context.Context) error) {
	require.EventuallyWithT(c, func(t *assert.CollectT) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		assert.NoError(t, request(ctx))
	}, patience(), 20*time.Millisecond)
}

func (c *natsCluster) streams() (names []string) {
	c.ask(func(ctx context.Context) error {
		lister := c.js.StreamNames(ctx)
		names = nil
		for name := range lister.Name() {
			names = append(names, name)
		}
		return lister.Err()
	})
	return names
}

// leader returns the server that leads a stream, once every server that is running is
// up to date with it.
func (c *natsCluster) leader(stream string) (name string) {
	c.ask(func(ctx context.Context) error {
		s, err := c.js.Stream(ctx, stream)
		if err != nil {
			return err
		}
		group := s.CachedInfo().Cluster
		behind := func(p *jetstream.PeerInfo) bool { return c.running[p.Name] != nil && (p.Offline || !p.Current) }
		if name = group.Leader; c.running[name] == nil || slices.ContainsFunc(group.Replicas, behind) {
			return fmt.Errorf("%s has yet to recover", stream)
		}
		return nil
	})
	return name
}

// Every few faults of the check, the leader of one of its streams is killed as well.
// It is started again at the next fault, but for the last, which is lost for good.
func TestCheckOnThreeServersThatDie(t *testing.T) {
	checkOnThreeServers(t, "_rooms", "_snapshots", "_handoffs")
}

func TestCheckOnCommitLogsAndThreeServersThatDie(t *testing.T) {
	checkOnThreeServers(t, "_rooms", "_commits", "_handoffs")
}

// checkOnThreeServers kills the leaders of the streams whose names have those endings.
func checkOnThreeServers(t *testing.T, endings ...string) {
	t.Helper()
	t.Parallel()
	servers := startNATS(t, 3)
	c, passes := launchCheck(t, "-nats", servers.url, fmt.Sprint("-commits=", slices.Contains(endings, "_commits")))
	kills, faultsBetween := 2, 1
	if *long {
		kills, faultsBetween = 13, 4
	}
	nextFault := func() { c.until(func(line string) bool { return strings.HasPrefix(line, "fault") }) }

	nextFault()
	streams := slices.DeleteFunc(servers.streams(), func(name string) bool {
		return !slices.Contains(endings, name[strings.LastIndex(name, "_"):])
	})
	require.Len(t, streams, 3)
	for i := range kills {
		var leaders []string
		for _, stream := range streams {
			leaders = append(leaders, servers.leader(stream))
		}
		at := (int(*seed%3) + i) % len(streams)
		servers.kill(leaders[at])
		t.Logf("killed server %s, the leader of %s", leaders[at], streams[at])
		if i < kills-1 {
			nextFault()
			servers.start(leaders[at])
			for range faultsBetween {
				nextFault()
			}
		}
	}

	assert.Zero(t, passes().restarts)
	assert.NotContains(t, c.stderr.String()+strings.Join(c.lines, "\n"), password)
	assert.Empty(t, servers.streams(), "the check cleans up")
}
