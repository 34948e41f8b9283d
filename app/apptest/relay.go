// This file is a bad network for tests: a TCP relay on loopback that delays, slows, stalls
// and loses what passes through it. It knows no protocol, so any client can use it:
//
//	relay := apptest.NewRelay(t, web.Listener.Addr().String(), apptest.Link{Latency: 50 * time.Millisecond})
//	client := dial("http://" + relay.Addr())
//	relay.Stall()
//	// ...
//	relay.Resume()

package apptest

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Link describes each direction of each connection through a [Relay]. The zero Link is perfect.
type Link struct {
	// Latency delays every byte, so a round trip takes twice as long.
	Latency time.Duration
	// Jitter is the most that is added to Latency at random. Bytes stay in order, as in TCP.
	Jitter time.Duration
	// Bandwidth is in bytes a second. Zero is no limit.
	Bandwidth int
}

// A Relay passes TCP connections on to a server through a [Link]. It runs in real time, so it
// is not for a synctest bubble. Its methods are safe on any goroutine.
type Relay struct {
	t        testing.TB
	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	link    Link
	flowing chan struct{} // closed unless the relay is stalled
	routes  map[*route]struct{}
}

// A route is one connection through a relay.
type route struct {
	ctx  context.Context // done when both sockets are to be closed
	cut  context.CancelFunc
	lost atomic.Bool
}

// A packet is bytes on their way. An empty one is the end of the stream.
type packet struct {
	data []byte
	due  time.Time
}

const (
	packetSize    = 16 << 10
	packetsQueued = 1024 // in each direction, after which the sender is made to wait
)

// NewRelay listens on loopback until the test ends, and passes connections on to the server
// at an address such as "127.0.0.1:8080".
func NewRelay(t testing.TB, server string, link Link) *Relay {
	t.Helper()
	if _, _, err := net.SplitHostPort(server); err != nil {
		t.Fatalf("apptest: the relay needs a host and a port, such as 127.0.0.1:8080: %v", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Relay{t: t, flowing: make(chan struct{}), routes: map[*route]struct{}{}}
	close(r.flowing)
	t.Cleanup(func() {
		stop()
		r.running.Wait()
	})
	r.Set(link)
	var err error
	if r.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
		t.Fatalf("apptest: the relay cannot listen: %v", err)
	}
	context.AfterFunc(ctx, func() { r.listener.Close() })
	r.running.Go(func() {
		for {
			client, err := r.listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.serve(ctx, client, server) })
		}
	})
	return r
}

// Addr returns the host and port that clients connect to.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Set changes the link, for the bytes that are sent from now on.
func (r *Relay) Set(link Link) {
	r.t.Helper()
	if link.Latency < 0 || link.Jitter < 0 || link.Bandwidth < 0 {
		r.t.Errorf("apptest: the link %+v has a negative field", link)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link = link
}

// Stall holds all bytes back, on old and new connections, until [Relay.Resume].
func (r *Relay) Stall() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stalled() {
		r.flowing = make(chan struct{})
	}
}

// Resume ends a stall. What was held back arrives as fast as the bandwidth allows.
func (r *Relay) Resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stalled() {
		close(r.flowing)
	}
}

func (r *Relay) stalled() bool {
	select {
	case <-r.flowing:
		return false
	default:
		return true
	}
}

// Lose makes the open connections deliver nothing more, not even their closing, as when
// a phone changes networks. Neither end is told. New connections work.
func (r *Relay) Lose() { r.each(func(route *route) { route.lost.Store(true) }) }

// Cut closes the open connections, and drops what they hold. Both ends notice. New connections work.
func (r *Relay) Cut() { r.each(func(route *route) { route.cut() }) }

func (r *Relay) each(do func(*route)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for route := range r.routes {
		do(route)
	}
}

func (r *Relay) current() Link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.link
}

func (r *Relay) serve(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	route := new(route)
	route.ctx, route.cut = context.WithCancel(ctx)
	defer route.cut()
	r.mu.Lock()
	r.routes[route] = struct{}{}
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.routes, route)
	}()
	server, err := new(net.Dialer).DialContext(route.ctx, "tcp", address)
	if err != nil {
		return // the client finds its connection closed
	}
	context.AfterFunc(route.ctx, func() {
		client.Close()
		server.Close()
	})
	var directions sync.WaitGroup
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		packets := make(chan packet, packetsQueued)
		directions.Go(func() { r.take(route, ends[0], packets) })
		directions.Go(func() { r.deliver(route, ends[1], packets) })
	}
	directions.Wait()
}

// take reads one direction, and stamps each packet with when it is due.
func (r *Relay) take(route *route, from net.Conn, packets chan<- packet) {
	defer close(packets)
	buffer := make([]byte, packetSize)
	for {
		n, _ := from.Read(buffer) // a TCP connection returns bytes or an error, never both
		link := r.current()
		select {
		case packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(link.Latency + rand.N(link.Jitter+1))}:
		case <-route.ctx.Done():
			return
		}
		if n == 0 {
			return
		}
	}
}

// deliver writes one direction, in slices of a hundredth of a second's bandwidth.
func (r *Relay) deliver(route *route, to net.Conn, packets <-chan packet) {
	var free time.Time // when the link has carried all that came before
	for p := range packets {
		for first := true; first || len(p.data) != 0; first = false {
			link := r.current()
			n := len(p.data)
			if p.due.After(free) {
				free = p.due
			}
			if link.Bandwidth != 0 {
				n = min(n, link.Bandwidth/100+1)
				free = free.Add(time.Duration(n) * time.Second / time.Duration(link.Bandwidth))
			}
			if !r.wait(route, &free) {
				return
			}
			if tcp, ok := to.(*net.TCPConn); ok && !route.lost.Load() {
				if n == 0 {
					_ = tcp.CloseWrite() // the other direction finds out if that end is gone
				} else {
					_, _ = tcp.Write(p.data[:n]) // likewise
				}
			}
			p.data = p.data[n:]
		}
	}
}

// wait waits for a time, and then for the end of any stall, to which it moves the time. It
// reports false if the route is cut.
func (r *Relay) wait(route *route, until *time.Time) bool {
	select {
	case <-time.After(time.Until(*until)):
	case <-route.ctx.Done():
		return false
	}
	r.mu.Lock()
	stalled, flowing := r.stalled(), r.flowing
	r.mu.Unlock()
	if stalled {
		select {
		case <-flowing:
			*until = time.Now()
		case <-route.ctx.Done():
		}
	}
	return route.ctx.Err() == nil
}
