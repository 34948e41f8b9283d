//go:build !js

package replication

import (
	"context"

	"github.com/coder/websocket"
)

func (d *dialer) socketOptions() *websocket.DialOptions {
	return &websocket.DialOptions{HTTPClient: d.http}
}

func (s *Server) socketOptions(c *connection) *websocket.AcceptOptions {
	return &websocket.AcceptOptions{
		OriginPatterns: s.origins,
		OnPingReceived: func(context.Context, []byte) bool { return c.spend() },
		OnPongReceived: func(context.Context, []byte) { c.spend() },
	}
}
