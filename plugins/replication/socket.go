//go:build !js

package replication

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"

	"github.com/coder/websocket"
)

// open returns a socket, and the connection under it.
func (d *dialer) open(ctx context.Context) (socket, io.Closer, error) {
	var under io.Closer
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { under = info.Conn }}
	//nolint:bodyclose // the socket owns the body
	conn, response, err := websocket.Dial(httptrace.WithClientTrace(ctx, trace), d.url, &websocket.DialOptions{HTTPClient: d.http})
	if err != nil {
		return nil, nil, withRefusal(err, response)
	}
	conn.SetReadLimit(-1) // link.read has its own, and says why
	if under == nil {     // the transport is not net/http's
		under = abruptly{conn}
	}
	return conn, under, nil
}

// withRefusal adds what a server or a proxy has said instead of accepting a socket.
func withRefusal(err error, response *http.Response) error {
	if response == nil || response.Body == nil || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		return err
	}
	text, _ := io.ReadAll(response.Body) // the library has kept its first KiB
	return fmt.Errorf("%w: %s", err, printable(strings.TrimSpace(string(text))))
}

func (s *Server) socketOptions(c *connection) *websocket.AcceptOptions {
	return &websocket.AcceptOptions{
		OriginPatterns: s.origins,
		OnPingReceived: func(context.Context, []byte) bool { return c.spend() },
		OnPongReceived: func(context.Context, []byte) { c.spend() },
	}
}
