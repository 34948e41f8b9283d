package cluster_test

import (
	"bytes"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A wire carries connections to a server, and can hold up or cut what a client sends.
type wire struct {
	listener net.Listener
	pumps    sync.WaitGroup

	mu     sync.Mutex
	moved  *sync.Cond
	conns  []net.Conn
	held   bool
	closed bool
	trap   *trap
}

// A trap springs when a client sends some text for the last of a number of times. The
// server gets that, or not, and the client never hears the answer.
type trap struct {
	text    string
	times   int
	deliver bool
	fatal   bool // the wire closes for good
	freeze  bool // the wire is held from then on
	late    bool // the wire is held in place of being cut, so the text arrives when it is let go
	sprung  chan struct{}
}

func newWire(t *testing.T, target string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	w := &wire{listener: listener}
	w.moved = sync.NewCond(&w.mu)
	w.pumps.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			w.mu.Lock()
			if w.conns = append(w.conns, client, server); err != nil || w.closed {
				w.cut()
			} else {
				ended, cutOff := make(chan struct{}), new(bool)
				w.pumps.Go(func() { w.pump(client, server, cutOff, ended) })
				w.pumps.Go(func() { w.pump(server, client, cutOff, nil); close(ended) })
			}
			w.mu.Unlock()
		}
	})
	t.Cleanup(func() { w.close(); w.pumps.Wait() })
	return w
}

func (w *wire) url() string { return "nats://" + w.listener.Addr().String() }

// pump is given, on the way to the server, a channel that is closed when that hangs up.
// A connection that a trap has cut is not held, or its end would never be seen.
func (w *wire) pump(from, to net.Conn, cutOff *bool, hungUp <-chan struct{}) {
	outward := hungUp != nil
	defer to.Close()
	defer from.Close()
	for buffer := make([]byte, 1<<20); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		w.mu.Lock()
		for w.held && !w.closed && !*cutOff {
			w.moved.Wait()
		}
		t := w.trap
		if t != nil && outward && bytes.Contains(buffer[:n], []byte(t.text)) {
			t.times--
		}
		if t == nil || !outward || t.times > 0 {
			t = nil
		} else if w.trap = nil; t.fatal {
			w.closed = true
		} else if t.freeze || t.late {
			w.held = true
		}
		if t != nil && t.late {
			close(t.sprung)
			for t = nil; w.held && !w.closed; {
				w.moved.Wait()
			}
		}
		if t != nil {
			from.Close()
			*cutOff = true
			w.moved.Broadcast()
		}
		w.mu.Unlock()
		if t != nil {
			if t.deliver {
				_, _ = to.Write(buffer[:n])
				_ = to.(*net.TCPConn).CloseWrite()
				<-hungUp // so it has read all
			}
			close(t.sprung)
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil && outward {
			return
		}
	}
}

// set returns a channel that is closed when the trap has sprung.
func (w *wire) set(t trap) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.sprung, t.times, w.trap = make(chan struct{}), max(t.times, 1), &t
	return t.sprung
}

// hold is a freeze as others see it: all that the client sends arrives, but late.
func (w *wire) hold(held bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = held
	w.moved.Broadcast()
}

func (w *wire) cut() {
	for _, conn := range w.conns {
		if conn != nil {
			conn.Close()
		}
	}
	w.conns = nil
}

func (w *wire) close() {
	w.listener.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.cut()
	w.moved.Broadcast()
}
