package replication_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

const tourLog = `4002 denied: give a name
4001 mismatch: the server's schema is 0
4004 the session has expired
true true {"X":1.5,"Y":-2,"On":true,"Small":-128,"Low":"-9223372036854775808n","High":"18446744073709551615n",` +
	`"Port":65535,"Ratio":0.25,"Text":"` + "\ufeff" + `naïve 🐟","Blob":[0,255],"Pair":[-1,1073741824],"Rows":[["a",""],[]],` +
	`"Scores":[["a",1],["b",2]],"Maybe":{"Coins":-4503599627370496},"Nothing":null,"Target":0}
the schema has no input Jump
Move has no field x
Move.X is not a valid f64
Sample.Small is not a valid i8
Sample.Port is not a valid u16
Sample.Ratio is not a valid f32
Sample.Pair is not a valid array
Sample has 2036 bytes, and the server takes 1024
full +rock,ship ~ - 2
update +comet ~ship -rock 2
0 false
dropped false
reconnected
full + ~ship -comet 1
true false
4006 kicked: the tour is over`

// runTour serves testdata/tour.js to the program that command starts, which must
// post the tour's log to /log.
func runTour(t *testing.T, command func(ctx context.Context, url string) *exec.Cmd) {
	var (
		conns   sync.Map
		ship    core.Key
		sent    = sample()
		echoes  []Sample
		allLeft = make(chan struct{})
	)
	h := newHostIn(t, app.TickRate(200), func(h *host) {
		on(h, func(e replication.Joined) {
			if e.User == "red" {
				sent.Target = h.spawn("rock")
				ship = h.spawn("ship", h.ownedBy(e.Client), h.sample.Of(sent), h.flag.Of(Flag{}), h.purse.Of(Purse{}))
			}
		})
		on(h, func(e replication.From[Sample]) { echoes = append(echoes, e.Input) })
		on(h, func(e replication.From[Move]) {
			switch e.Input.X {
			case 1:
				h.db.Destroy(sent.Target)
				h.flag.Remove(ship)
				h.spawn("comet")
			case 2:
				conns.Range(func(conn, _ any) bool { conn.(net.Conn).Close(); return true })
			case 3:
				h.Kick(e.Client, "the tour is over")
			}
		})
		on(h, func(replication.Dropped) {
			h.db.Destroy(h.labelled()["comet"])
			h.purse.Remove(ship)
		})
		on(h, func(e replication.Left) {
			if e.User == "blue" && e.Cause == replication.ErrQuit {
				close(allLeft)
			}
		})
	}, byName(), replication.SendRate(200))

	logs, mux := make(chan []byte, 1), http.NewServeMux()
	mux.Handle("/play", h.Server)
	mux.Handle("/tour.js", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><script type="module">
			import { connect } from "/play";
			import { tour } from "/tour.js";
			fetch("/log", { method: "POST", body: await tour(connect).catch((error) => error.stack) });
		</script>`)
	})
	mux.HandleFunc("/log", func(_ http.ResponseWriter, r *http.Request) {
		log, _ := io.ReadAll(r.Body)
		logs <- log
	})
	web := httptest.NewUnstartedServer(mux)
	web.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateHijacked {
			conns.Store(conn, nil)
		}
	}
	web.Start()
	defer web.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	var output bytes.Buffer
	program := command(ctx, web.URL)
	program.Stdout, program.Stderr, program.WaitDelay = &output, &output, 5*time.Second
	program.Cancel = func() error { return program.Process.Signal(os.Interrupt) } // a browser must end its children
	require.NoError(t, program.Start())
	stop := sync.OnceFunc(func() { cancel(); _ = program.Wait() })
	defer stop()
	select {
	case log := <-logs:
		require.Equal(t, tourLog, regexp.MustCompile(`schema is \w+`).ReplaceAllString(string(log), "schema is 0"))
	case <-ctx.Done():
		stop()
		t.Fatalf("the tour did not end:\n%s", &output)
	}
	select {
	case <-allLeft:
	case <-ctx.Done():
		t.Fatal("closing the client did not make it leave")
	}
	require.NoError(t, h.room.Close())
	assert.Equal(t, []Sample{sent, {}}, echoes)
}

func nodeWithSockets(t *testing.T) (node string, flags []string) {
	node = lookFor(t, "node")
	const hasSockets = "process.exit(+!globalThis.WebSocket)"
	if exec.Command(node, "-e", hasSockets).Run() != nil {
		if flags = []string{"--experimental-websocket"}; exec.Command(node, flags[0], "-e", hasSockets).Run() != nil {
			t.Skip("the JavaScript client is not tested in node, which is too old to have WebSocket")
		}
	}
	return node, flags
}

func TestTheScriptInNode(t *testing.T) {
	node, flags := nodeWithSockets(t)
	runTour(t, func(ctx context.Context, url string) *exec.Cmd {
		return exec.CommandContext(ctx, node, append(flags, "--input-type=module", "-e", `
			const url = process.argv[1];
			const load = async (path) => import("data:text/javascript," + encodeURIComponent(await (await fetch(url + path)).text()));
			const [{ connect }, { tour }] = [await load("/play"), await load("/tour.js")];
			await fetch(url + "/log", { method: "POST", body: await tour(connect, url + "/play").catch((error) => error.message) });
		`, url)...)
	})
}

func TestTheScriptsHandlersFindEachUpdateWhole(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), lookFor(t, "node"), "testdata/handlers.mjs").CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "1 leads to 2\n2 leads to 1\na bug in onReconnect\n3 leads to 1\n", string(output))
}

func TestTheScriptInABrowser(t *testing.T) {
	runTour(t, chromium(t))
}
