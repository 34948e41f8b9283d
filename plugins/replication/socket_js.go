// This file is the Go client's socket in a browser.
//
// The WebSocket library's own version for js/wasm hides the status that a socket was closed
// with, drops the messages that came just before that, and cannot be closed without waiting
// for the peer. A client needs all three, so it uses the browser's WebSocket directly.

package replication

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"syscall/js"

	"github.com/coder/websocket"
)

// A browser accepts no connections, so there is nothing to set.
func (*Server) socketOptions(*connection) *websocket.AcceptOptions { return nil }

// statusLost is one that a page may send, and that the server takes for a drop.
const statusLost = 3000

type browserSocket struct {
	value    js.Value
	handlers map[string]js.Func
	changed  chan struct{} // it has opened or closed, or a message has come

	mu       sync.Mutex
	opened   bool
	messages []js.Value // the server's window bounds them
	err      error      // why it is closed
}

func (d *dialer) open(ctx context.Context) (_ socket, _ io.Closer, err error) {
	url := d.url
	if rest, ok := strings.CutPrefix(url, "http"); ok {
		url = "ws" + rest
	}
	s := &browserSocket{handlers: map[string]js.Func{}, changed: make(chan struct{}, 1)}
	if err := catch(func() { s.value = js.Global().Get("WebSocket").New(url) }); err != nil {
		return nil, nil, err
	}
	s.value.Set("binaryType", "arraybuffer")
	s.on("onopen", func(js.Value) { s.opened = true })
	s.on("onmessage", func(event js.Value) { s.messages = append(s.messages, event.Get("data")) })
	s.on("onerror", func(js.Value) { s.err = errors.New("the connection has failed") })
	s.on("onclose", func(event js.Value) {
		s.err = websocket.CloseError{Code: websocket.StatusCode(event.Get("code").Int()), Reason: event.Get("reason").String()}
	})
	if err := s.await(ctx, func() bool { return s.opened }); err != nil {
		return nil, nil, errors.Join(err, s.CloseNow())
	}
	return s, abruptly{s}, nil
}

// catch returns what JavaScript throws.
func catch(call func()) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case js.Error:
			err = thrown
		default:
			panic(thrown)
		}
	}()
	call()
	return nil
}

func (s *browserSocket) on(name string, handle func(event js.Value)) {
	s.handlers[name] = js.FuncOf(func(_ js.Value, arguments []js.Value) any {
		s.mu.Lock()
		defer s.mu.Unlock()
		handle(arguments[0])
		signal(s.changed)
		return nil
	})
	s.value.Set(name, s.handlers[name])
}

// await calls done, with the mutex held, until that returns true or the socket is closed.
func (s *browserSocket) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		ok, err := done(), s.err
		s.mu.Unlock()
		if ok {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *browserSocket) Reader(ctx context.Context) (websocket.MessageType, io.Reader, error) {
	var message js.Value
	err := s.await(ctx, func() bool {
		if len(s.messages) == 0 {
			return false
		}
		message, s.messages = s.messages[0], s.messages[1:]
		return true
	})
	if err != nil {
		return 0, nil, err
	}
	if message.Type() == js.TypeString {
		return websocket.MessageText, strings.NewReader(message.String()), nil
	}
	array := js.Global().Get("Uint8Array").New(message)
	data := make([]byte, array.Length())
	js.CopyBytesToGo(data, array)
	return websocket.MessageBinary, bytes.NewReader(data), nil
}

func (s *browserSocket) Write(_ context.Context, kind websocket.MessageType, data []byte) error {
	s.mu.Lock()
	closed := s.err != nil
	s.mu.Unlock()
	if closed {
		return net.ErrClosed
	}
	if kind == websocket.MessageText {
		return catch(func() { s.value.Call("send", string(data)) })
	}
	array := js.Global().Get("Uint8Array").New(len(data))
	js.CopyBytesToJS(array, data)
	return catch(func() { s.value.Call("send", array) })
}

// Close does not wait for the peer: the browser finishes the closing handshake by itself.
func (s *browserSocket) Close(status websocket.StatusCode, reason string) error {
	s.mu.Lock()
	handlers := s.handlers
	s.handlers, s.messages, s.err = nil, nil, net.ErrClosed
	s.mu.Unlock()
	signal(s.changed)
	for name, handler := range handlers {
		s.value.Set(name, js.Null())
		handler.Release()
	}
	if status != websocket.StatusNormalClosure && status < statusLost {
		status = statusLost
	}
	return catch(func() { s.value.Call("close", int(status), reason) })
}

func (s *browserSocket) CloseNow() error { return s.Close(statusLost, "") }
