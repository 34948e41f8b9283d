package replication_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// A journey takes a client through a bad network. It gets a first update that takes longer than
// the timeout, comes back after a reload of the proxy if there is one, and after a silent loss,
// and is then kicked. It joins again, replaces itself, and sees the room stop.
type journey struct {
	t       *testing.T
	room    *app.Room
	server  *replication.Server
	relay   *apptest.Relay
	proxy   proxy
	mux     *http.ServeMux
	web     string // the URL of pages and of /report, which bypasses the relay
	url     string // of the server, through the relay and the proxy
	moves   chan replication.From[Move]
	reports chan string
}

func newJourney(t *testing.T, proxied bool) *journey {
	j := &journey{t: t, mux: http.NewServeMux(), moves: make(chan replication.From[Move], 100), reports: make(chan string, 1)}
	var err error
	j.room, err = app.NewRoom(app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	j.server, err = replication.Attach(j.room, replication.Schema{replication.Public[Position](), replication.Input[Move]()},
		replication.Timeout(2*time.Second), replication.Origins("127.0.0.1:*"))
	require.NoError(t, err)
	db := j.room.DB()
	db.SpawnMany(3000, database.Register[Position](db).Of(Position{})) // 63 KB
	app.BusOf[replication.From[Move]](db).Stream().Subscribe(func(e replication.From[Move]) { j.moves <- e })
	require.NoError(t, j.room.Start())

	j.mux.Handle("/play", j.server)
	j.mux.Handle("/journey.js", http.FileServer(http.Dir("testdata")))
	j.mux.HandleFunc("/report", func(_ http.ResponseWriter, r *http.Request) {
		report, _ := io.ReadAll(r.Body)
		j.reports <- string(report)
	})
	web := httptest.NewServer(j.mux)
	t.Cleanup(func() {
		require.NoError(t, j.room.Close())
		web.Close()
	})
	address, scheme := web.Listener.Addr().String(), "http://"
	if proxied {
		j.proxy = startCaddy(t, address)
		address, scheme = j.proxy.address, "https://"
	}
	j.relay = apptest.NewRelay(t, address, apptest.Link{Latency: 10 * time.Millisecond, Jitter: 10 * time.Millisecond, Bandwidth: 28_000})
	j.web, j.url = web.URL, scheme+j.relay.Addr()+"/play"
	return j
}

// move waits for the input with which a client answers a full update.
func (j *journey) move(after string) replication.From[Move] {
	select {
	case move := <-j.moves:
		return move
	case report := <-j.reports:
		require.FailNow(j.t, "the client gave up", "after %s: %s", after, report)
	case <-time.After(2 * patience):
		require.FailNow(j.t, "the client is silent", "after %s", after)
	}
	return replication.From[Move]{}
}

func (j *journey) run(command func(context.Context) *exec.Cmd) {
	launch(j.t, command)
	client := j.move("starting").Client
	j.relay.Set(apptest.Link{Latency: 10 * time.Millisecond, Jitter: 10 * time.Millisecond})
	if j.proxy.reload != nil {
		j.proxy.reload()
		j.move("a reload of the proxy")
	}
	j.relay.Lose()
	j.move("a silent loss")

	reason := strings.Repeat("very ", 100) + "long"
	require.NoError(j.t, j.room.Post(func() {
		db := j.room.DB()
		db.Spawn(database.Register[Position](db).Of(Position{}))
		j.server.Kick(client, reason)
	}))
	for stop := false; !stop; {
		stop = j.move("the kick").Input.Y == 1
	}
	require.NoError(j.t, j.room.Close())
	select {
	case report := <-j.reports:
		require.Equal(j.t, "3001 entities, 0 changes\n4006 kicked: "+reason+
			"\n4007 the session went to another connection\n1001 the server has stopped", report)
	case <-time.After(patience):
		require.FailNow(j.t, "the client has not noticed that the room stopped")
	}
}

func (j *journey) runPage(open browser, page string) {
	j.mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>", page) })
	j.run(func(ctx context.Context) *exec.Cmd { return open(ctx, j.web) })
}

func (j *journey) runScript(open browser) {
	j.runPage(open, fmt.Sprintf(`<script type="module">
		import { connect } from "/play";
		import { journey } from "/journey.js";
		fetch("/report", { method: "POST", body: await journey(connect, %q).catch(String) });
	</script>`, j.url))
}

func buildJourney(t *testing.T, environment ...string) string {
	program := filepath.Join(t.TempDir(), "journey")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, "./testdata/journey")
	build.Env = append(os.Environ(), environment...)
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

func TestTheJourneyOfTheGoClientBehindCaddy(t *testing.T) {
	t.Parallel()
	j := newJourney(t, true)
	program := buildJourney(t)
	j.run(func(ctx context.Context) *exec.Cmd {
		command := exec.CommandContext(ctx, program, j.url, j.web+"/report")
		command.Env = []string{"SSL_CERT_FILE=" + j.proxy.certificate}
		return command
	})
}

func TestTheJourneyOfTheGoClientInChromium(t *testing.T) {
	t.Parallel()
	open := chromium(t)
	program := buildJourney(t, "GOOS=js", "GOARCH=wasm")
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)
	j := newJourney(t, false)
	j.mux.Handle("/wasm_exec.js", http.FileServer(http.Dir(filepath.Join(strings.TrimSpace(string(root)), "lib", "wasm"))))
	j.mux.Handle("/journey", http.FileServer(http.Dir(filepath.Dir(program))))
	j.runPage(open, fmt.Sprintf(`<script src="/wasm_exec.js"></script><script type="module">
		const go = Object.assign(new Go(), { argv: ["journey", %q, %q] });
		go.run((await WebAssembly.instantiate(await (await fetch("/journey")).arrayBuffer(), go.importObject)).instance);
	</script>`, j.url, j.web+"/report"))
}

func TestTheJourneyOfTheScriptInChromiumBehindCaddy(t *testing.T) {
	t.Parallel()
	open := chromium(t)
	newJourney(t, true).runScript(open)
}

func TestTheJourneyOfTheScriptInFirefox(t *testing.T) {
	t.Parallel()
	open := firefox(t)
	newJourney(t, false).runScript(open)
}
