package replication

import "github.com/coder/websocket"

// A browser makes its own connections and accepts none, so there is nothing to set.

func (*dialer) socketOptions() *websocket.DialOptions { return nil }

func (*Server) socketOptions(*connection) *websocket.AcceptOptions { return nil }
