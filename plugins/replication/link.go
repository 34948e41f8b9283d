package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// goodbye is how long a peer has to take a close frame and answer it.
const goodbye = time.Second

// A link is a WebSocket, at either end. Its reads and writes take no context, as
// watching one costs more than a small message does: severing interrupts them.
type link struct {
	socket   *websocket.Conn
	sever    func()
	timeout  time.Duration
	watchdog *time.Timer
	limited  io.LimitedReader
}

// newLink takes the connection under the socket too, which can be closed even in
// the middle of a closing handshake.
func newLink(socket *websocket.Conn, under io.Closer, timeout time.Duration) *link {
	socket.SetReadLimit(-1) // read has its own, and says why
	l := &link{socket: socket, timeout: timeout, sever: func() { under.Close() }}
	l.watchdog = time.AfterFunc(timeout, l.sever)
	return l
}

// read replaces what is in buffer with the next message, which must be of the
// given kind, and complete within the timeout.
func (l *link) read(buffer *bytes.Buffer, kind websocket.MessageType, limit int) error {
	l.watchdog.Reset(l.timeout)
	defer l.watchdog.Stop()
	got, message, err := l.socket.Reader(context.Background())
	if err != nil {
		return err
	}
	if got != kind {
		return fmt.Errorf("%w: only the first message is text, and the rest are binary", ErrMalformed)
	}
	buffer.Reset()
	l.limited = io.LimitedReader{R: message, N: int64(limit) + 1}
	if _, err = buffer.ReadFrom(&l.limited); err == nil && buffer.Len() > limit {
		return fmt.Errorf("%w: a message has more than %d bytes", ErrLimit, limit)
	}
	return err
}

func (l *link) write(kind websocket.MessageType, data []byte) error {
	return l.socket.Write(context.Background(), kind, data)
}

// hangUp closes the link, and tells the peer why if err has a [Cause]. Without
// one, the peer takes it for a failure of the network.
func (l *link) hangUp(err error) {
	l.watchdog.Stop()
	if cause, ok := errors.AsType[Cause](err); ok {
		reason := err.Error()
		deadline := time.AfterFunc(goodbye, l.sever)
		l.socket.Close(websocket.StatusCode(cause), strings.ToValidUTF8(reason[:min(len(reason), maxReason)], ""))
		deadline.Stop()
	}
	l.sever()
	_ = l.socket.CloseNow() // it fails if the socket is closed already
}

// oversized reports whether a buffer is still as large as some past message, such
// as the first update, and is better dropped than used again.
func oversized(length, capacity int) bool { return capacity > 64<<10 && length < capacity/4 }
