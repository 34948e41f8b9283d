package replication

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

// The constants of the protocol, which docs/protocol.md describes.
const (
	protocolVersion = 1

	maxHello       = 8 << 10
	maxWelcome     = 1 << 20
	maxUpdate      = 64 << 20
	maxEntities    = 1 << 22 // in one view
	maxCloseReason = 123     // bytes that fit in a close frame
	maxReason      = 4 << 10 // bytes of a reasonMessage's text
	maxMessage     = 1 << 20 // bytes of an event or a reply
	maxOutbox      = 4 << 20 // bytes of those that one client may have unacknowledged
	maxStamp       = 20      // bytes before the value of a stamped input
	maxCalls       = 64      // that a client may have unanswered
	pieceSize      = 8 << 10
	maxSafeInteger = 1<<53 - 1
	maxSplitArray  = 4 // each element of an array up to this length is a field of its own

	window     = 32 // updates that may be unacknowledged
	ackEvery   = 8
	ackMessage = 0 // the first byte; that of an input is its number plus one
)

// hello is a client's first message.
type hello struct {
	Protocol    int    `json:"protocol"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	Token       string `json:"token,omitempty"`

	Features []string `json:"features,omitempty"`
	// A client that reconnects by itself repeats its welcome's Holder, and counts its attempts.
	Holder  uint64 `json:"holder,omitempty"`
	Attempt uint64 `json:"attempt,omitempty"`

	// A client that has followed an entity shows a Ticket in place of its credentials. It is Arriving until it has had a welcome.
	Ticket   string `json:"ticket,omitempty"`
	Arriving bool   `json:"arriving,omitempty"`
}

func parseHello(data []byte) (hello, error) {
	var h hello
	if json.Unmarshal(data, &h) != nil {
		return h, fmt.Errorf("%w: the first message is not a hello", ErrMalformed)
	}
	if h.Protocol != protocolVersion {
		return h, fmt.Errorf("%w: the server speaks protocol %d, not %d", ErrMismatch, protocolVersion, h.Protocol)
	}
	return h, nil
}

// welcome is the server's. One with no client only explains the refusal that follows.
type welcome struct {
	Client      ID           `json:"client,omitempty"`
	Token       string       `json:"token,omitempty"`
	Fingerprint string       `json:"fingerprint"`
	Schema      []definition `json:"schema"`
	InputSize   int          `json:"inputSize"`
	Timeout     int64        `json:"timeout"`   // in milliseconds
	Reconnect   int64        `json:"reconnect"` // likewise
	Features    []string     `json:"features,omitempty"`
	Holder      uint64       `json:"holder,omitempty"` // counts the clients that have had the session

	Precisions map[string][]float64 `json:"precisions,omitempty"` // by component, with the feature "deltas"
	Messages   []definition         `json:"messages,omitempty"`   // the schema's events and requests
	Prediction *predictionInfo      `json:"prediction,omitempty"` // with that feature
	Address    string               `json:"address,omitempty"`    // to reconnect to, if it is not the one that was dialled

	url string // the client's: where the session is
}

// A Cause says why a session ended or was refused. Its value is the status that
// the WebSocket is closed with. Test a client's errors for one with [errors.Is].
type Cause int

// The causes.
const (
	ErrQuit      Cause = 1000 // the client left
	ErrStopped   Cause = 1001 // the room stopped
	ErrMalformed Cause = 4000 // a message broke the protocol
	ErrMismatch  Cause = 4001 // the schemas, or the protocol's versions, differ
	ErrDenied    Cause = 4002 // see [Authenticate]
	ErrFull      Cause = 4003 // see [MaxClients]
	ErrExpired   Cause = 4004 // see [ReconnectWindow]
	ErrLimit     Cause = 4005 // see [InputSize] and [InputRate]
	ErrKicked    Cause = 4006 // see [Server.Kick]
	ErrReplaced  Cause = 4007 // another connection showed the session's token
	ErrMoved     Cause = 4008 // see [Server.Travel] and [Redirect]
)

func (c Cause) Error() string {
	switch c {
	case ErrQuit:
		return "the client left"
	case ErrStopped:
		return "the server has stopped"
	case ErrMalformed:
		return "malformed message"
	case ErrMismatch:
		return "mismatch"
	case ErrDenied:
		return "denied"
	case ErrFull:
		return "the server is full"
	case ErrExpired:
		return "the session has expired"
	case ErrLimit:
		return "over a limit"
	case ErrKicked:
		return "kicked"
	case ErrReplaced:
		return "the session went to another connection"
	case ErrMoved:
		return "moved to another room"
	default:
		return fmt.Sprintf("closed with status %d", int(c))
	}
}

// shorten makes text valid UTF-8 of at most so many bytes, which ends in an ellipsis if it was cut.
func shorten(text string, most int) string {
	const ellipsis = "…"
	if text = strings.ToValidUTF8(text, string(unicode.ReplacementChar)); len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len(ellipsis)], "") + ellipsis
}

// printable makes a peer's text safe to log.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
