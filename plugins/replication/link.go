package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"
)

// goodbye is how long a peer has to take a close frame and answer it.
const goodbye = time.Second

// A socket is the library's WebSocket or, in a browser, the page's.
type socket interface {
	Reader(context.Context) (websocket.MessageType, io.Reader, error)
	Write(context.Context, websocket.MessageType, []byte) error
	Close(websocket.StatusCode, string) error
	CloseNow() error
}

// abruptly closes a socket whose connection is out of reach.
type abruptly struct{ socket socket }

func (a abruptly) Close() error { return a.socket.CloseNow() }

// A link is a WebSocket, at either end. Its reads and writes take no context, as
// watching one costs more than a small message does: severing interrupts them.
type link struct {
	socket   socket
	sever    func()
	timeout  time.Duration
	watchdog *time.Timer
	limited  io.LimitedReader
}

// newLink takes the connection under the socket too, which can be closed even in
// the middle of a closing handshake.
func newLink(socket socket, under io.Closer, timeout time.Duration) *link {
	l := &link{socket: socket, timeout: timeout, sever: func() { under.Close() }}
	l.watchdog = time.AfterFunc(timeout, l.sever)
	return l
}

var errWrongKind = fmt.Errorf("%w: only the first message is text, and the rest are binary", ErrMalformed)

// read is readAny for a message that must be of the given kind.
func (l *link) read(buffer *bytes.Buffer, kind websocket.MessageType, limit int) error {
	got, err := l.readAny(buffer, limit)
	if err == nil && got != kind {
		return errWrongKind
	}
	return err
}

// readAny replaces what is in buffer with the next message. The timeout starts again with
// each pieceSize bytes, so a large message may take as long as it needs.
func (l *link) readAny(buffer *bytes.Buffer, limit int) (websocket.MessageType, error) {
	l.watchdog.Reset(l.timeout)
	defer l.watchdog.Stop()
	kind, message, err := l.socket.Reader(context.Background())
	if err != nil {
		return 0, err
	}
	for buffer.Reset(); buffer.Len() <= limit; l.watchdog.Reset(l.timeout) {
		l.limited = io.LimitedReader{R: message, N: int64(min(pieceSize, limit+1-buffer.Len()))}
		if _, err := buffer.ReadFrom(&l.limited); err != nil || l.limited.N != 0 {
			return kind, err
		}
	}
	return 0, errTooLarge(limit)
}

func errTooLarge(limit int) error {
	return fmt.Errorf("%w: a message has more than %d bytes", ErrLimit, limit)
}

func (l *link) write(kind websocket.MessageType, data []byte) error {
	return l.socket.Write(context.Background(), kind, data)
}

// hangUp closes the link, and tells the peer why if err has a [Cause]. Without
// one, the peer takes it for a failure of the network.
func (l *link) hangUp(err error) {
	l.watchdog.Stop()
	if cause, ok := errors.AsType[Cause](err); ok {
		deadline := time.AfterFunc(goodbye, l.sever)
		l.socket.Close(websocket.StatusCode(cause), shorten(err.Error(), maxCloseReason))
		deadline.Stop()
	}
	l.sever()
	_ = l.socket.CloseNow() // it fails if the socket is closed already
}

// signal wakes the goroutine that waits on a channel with room for one, now or when it next waits.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// oversized reports whether a buffer is still as large as some past message, such
// as the first update, and is better dropped than used again.
func oversized(length, capacity int) bool { return capacity > 64<<10 && length < capacity/4 }
