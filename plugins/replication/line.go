package replication

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

// A line is a client's end of a socket.
type line struct {
	*link
	session  *welcome      // the first of its session
	applied  int           // updates; it belongs to the mirror's goroutine
	piece    bytes.Buffer  // the message in hand, while an update comes in pieces
	reason   string        // from a reasonMessage
	greeting time.Duration // from the hello to the welcome
	lastCall uint64        // the number of the last call that it has carried; under calls.writing
	local    *connection   // the server's end, for a client of Server.Connect

	// What the server is owed. A goroutine of its own writes it, so that nobody waits to.
	answers, acks atomic.Int64
	owing         chan struct{}

	superseded atomic.Bool
}

func (l *line) acknowledge() {
	switch l.applied++; {
	case l.applied%ackEvery != 0:
	case l.local != nil:
		l.local.unacknowledged.Add(-ackEvery)
	default:
		l.owe(&l.acks)
	}
}

func (l *line) owe(count *atomic.Int64) {
	count.Add(1)
	signal(l.owing)
}

// reply writes answers and acknowledgements until ctx is done. If that fails, reading finds out why.
func (l *line) reply(ctx context.Context) {
	ack := []byte{ackMessage}
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.owing:
		}
		for range l.answers.Swap(0) {
			_ = l.write(websocket.MessageBinary, nil)
		}
		for range l.acks.Swap(0) {
			_ = l.write(websocket.MessageBinary, ack)
		}
	}
}

// receive is link.read, except that it keeps a reason, which may come at any time, and reads on.
func (l *line) receive(buffer *bytes.Buffer, want websocket.MessageType, limit int) error {
	for {
		kind, err := l.readAny(buffer, limit)
		switch message := buffer.Bytes(); {
		case err != nil:
			return err
		case kind == websocket.MessageBinary && len(message) != 0 && message[0] == reasonMessage:
			l.reason = shorten(string(message[1:]), maxReason)
		case kind == websocket.MessageBinary && len(message) != 0 && message[0] == moveMessage:
			m := new(move)
			if json.Unmarshal(message[1:], m) != nil || checkAddress(m.Address) != nil {
				return fmt.Errorf("%w: a move has no address", ErrMalformed)
			}
			return m
		case kind != want:
			return errWrongKind
		default:
			return nil
		}
	}
}

// nextUpdate reads until it has a whole update, and answers heartbeats and pieces on the way.
func (l *line) nextUpdate(update *bytes.Buffer) error {
	for {
		if err := l.receive(update, websocket.MessageBinary, maxUpdate); err != nil {
			return err
		}
		switch message := update.Bytes(); {
		case len(message) == 0:
			l.owe(&l.answers)
		case message[0] == pieceMessage:
			update.Next(1)
			return l.readPieces(update)
		default:
			return nil
		}
	}
}

// readPieces appends the rest of an update to its first piece.
func (l *line) readPieces(update *bytes.Buffer) error {
	for {
		l.owe(&l.answers)
		if err := l.receive(&l.piece, websocket.MessageBinary, 1+pieceSize); err != nil {
			return err
		}
		kind, _ := l.piece.ReadByte()
		if kind != pieceMessage && kind != lastPieceMessage {
			return fmt.Errorf("%w: an update lacks its last piece", ErrMalformed)
		}
		if update.Write(l.piece.Bytes()); update.Len() > maxUpdate {
			return errTooLarge(maxUpdate)
		}
		if kind == lastPieceMessage {
			return nil
		}
	}
}

// explain turns a server's last words into their Cause. A proxy that restarts sends the status
// of ErrStopped too, so that counts only with the server's reason.
func (l *line) explain(err error) error {
	closed, ok := errors.AsType[websocket.CloseError](err)
	cause := Cause(closed.Code)
	if stopped := cause == ErrStopped && closed.Reason == cause.Error(); !ok || !stopped && cause < ErrMalformed {
		return err
	}
	reason := cmp.Or(l.reason, closed.Reason)
	if detail := strings.TrimPrefix(strings.TrimPrefix(reason, cause.Error()), ": "); detail != "" {
		return fmt.Errorf("%w: %s", cause, printable(detail))
	}
	return cause
}
