package inspector

import (
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
)

const (
	shortestToken = 16
	longestHeader = 16 << 10
	readTimeout   = 10 * time.Second
	idleTimeout   = time.Minute
)

//go:embed page
var page embed.FS

// An Inspector serves the page and its API for any number of rooms. Its methods
// are safe on any goroutine, unless they say otherwise.
type Inspector struct {
	config
	url   string
	close func() error

	mu     sync.Mutex
	probes []*probe // oldest first
}

// Plugin returns the plugin "inspector" for a program of one room. It listens on
// an address such as "localhost:7070" from the room's start to its stop, and logs
// its URL. For many rooms, use [Listen] and [Inspector.Plugin].
func Plugin(address string, options ...Option) *app.Plugin {
	options = slices.Clone(options)
	return app.NewPlugin("inspector", fx.Invoke(func(lifecycle fx.Lifecycle, room *app.Room) {
		in, p := newInspector(options), newProbe(room)
		lifecycle.Append(fx.StartStopHook(func() error {
			err := errors.Join(in.add(p), in.listen(address))
			if err == nil {
				room.Logger().Info("inspector listening", "url", in.url)
			}
			return err
		}, in.Close))
	}))
}

// Listen starts an inspector that has no rooms yet. It refuses an address other
// than a loopback one unless it has a [Token]. Port 0 picks a free port.
func Listen(address string, options ...Option) (*Inspector, error) {
	in := newInspector(options)
	if err := in.listen(address); err != nil {
		return nil, err
	}
	return in, nil
}

func newInspector(options []Option) *Inspector {
	in := new(Inspector)
	for _, option := range options {
		option(&in.config)
	}
	return in
}

func (in *Inspector) listen(address string) error {
	if in.token != "" && len(in.token) < shortestToken {
		return fmt.Errorf("inspector: the token has %d bytes: use at least %d, such as those of crypto/rand.Text", len(in.token), shortestToken)
	}
	// The address that is judged is the one that is bound, whatever its name.
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("inspector: %w", err)
	}
	if in.token == "" && !resolved.IP.IsLoopback() {
		return fmt.Errorf("inspector: %q is open to other machines: listen on localhost, or set a token", address)
	}
	server := in.server()
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return fmt.Errorf("inspector: %w", err)
	}
	in.url = "http://" + listener.Addr().String() + "/"
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	in.close = sync.OnceValue(func() error {
		err := server.Close()
		if cause := <-ended; !errors.Is(cause, http.ErrServerClosed) {
			return errors.Join(err, fmt.Errorf("inspector: %w", cause))
		}
		return err
	})
	return nil
}

func (in *Inspector) server() *http.Server {
	return &http.Server{Handler: in.guard(in.routes()), ReadTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: longestHeader}
}

// URL returns the address of the page.
func (in *Inspector) URL() string { return in.url }

// Close stops serving, and leaves the rooms running. Closing twice is harmless.
func (in *Inspector) Close() error { return in.close() }

// Plugin returns the plugin "inspector", which attaches each room that lists it.
func (in *Inspector) Plugin() *app.Plugin {
	return app.NewPlugin("inspector", fx.Invoke(func(lifecycle fx.Lifecycle, room *app.Room) {
		// A room that is never built in full must not be listed.
		p := newProbe(room)
		lifecycle.Append(fx.StartStopHook(func() error { return in.add(p) }, func() { in.remove(p) }))
	}))
}

// Attach lists a room under its name until it stops, and fails if that is taken.
// It is for the goroutine that owns the room's world.
func (in *Inspector) Attach(room *app.Room) error { return in.add(newProbe(room)) }

func (in *Inspector) add(p *probe) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.probes = slices.DeleteFunc(in.probes, (*probe).stopped)
	if slices.ContainsFunc(in.probes, func(other *probe) bool { return other.room.Name() == p.room.Name() }) {
		return fmt.Errorf("inspector: a room named %q is attached already: give this one another app.Name", p.room.Name())
	}
	in.probes = append(in.probes, p)
	return nil
}

func (in *Inspector) remove(p *probe) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.probes = slices.DeleteFunc(in.probes, func(other *probe) bool { return other == p })
}

func (in *Inspector) attached() []*probe {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.probes = slices.DeleteFunc(in.probes, (*probe).stopped)
	return slices.Clone(in.probes)
}
