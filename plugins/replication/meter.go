package replication

import (
	"bufio"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// A meter is the network connection under a server's socket. It reads only as many
// bytes as it has been granted, and then waits to be closed. That bounds the work
// of what the socket takes in without yielding a message: endless empty frames, or
// a flood that goes on through the closing handshake.
type meter struct {
	net.Conn
	left   atomic.Int64
	closed chan struct{}
	once   sync.Once
}

// grant allows one message, however it is split into frames, and what is read ahead.
func (m *meter) grant(messageSize int) { m.left.Store(8*int64(messageSize) + 64<<10) }

func (m *meter) Read(p []byte) (int, error) {
	if m.left.Load() <= 0 {
		<-m.closed
		return 0, net.ErrClosed
	}
	n, err := m.Conn.Read(p)
	m.left.Add(-int64(n))
	return n, err
}

func (m *meter) Close() error {
	m.once.Do(func() { close(m.closed) })
	return m.Conn.Close()
}

const cannotHijack = "replication: the http.ResponseWriter cannot hand over its connection for a WebSocket: " +
	"give the middleware's writer a method Unwrap() http.ResponseWriter, or serve this path without the middleware"

// canHijack looks where http.ResponseController does. It is asked first, because the WebSocket
// library finds out only after it has told the client that the socket is open.
func canHijack(w http.ResponseWriter) bool {
	for {
		switch inner := w.(type) {
		case http.Hijacker:
			return true
		case interface{ Unwrap() http.ResponseWriter }:
			w = inner.Unwrap()
		default:
			return false
		}
	}
}

// A hijacker puts a meter on the connection that a WebSocket takes over.
type hijacker struct {
	http.ResponseWriter
	meter *meter
}

func (h hijacker) Hijack() (_ net.Conn, buffers *bufio.ReadWriter, err error) {
	h.meter.Conn, buffers, err = http.NewResponseController(h.ResponseWriter).Hijack()
	return h.meter, buffers, err
}

// WriteHeaderNow passes on the call that some routers need before a hijack.
func (h hijacker) WriteHeaderNow() {
	if w, ok := h.ResponseWriter.(interface{ WriteHeaderNow() }); ok {
		w.WriteHeaderNow()
	}
}
