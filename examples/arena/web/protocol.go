package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// The limits on what comes from outside.
const (
	maxPlayers      = 32 // connections, named or not
	maxMessageBytes = 256
	maxMessageRate  = 120 // in a second
	maxNameLength   = 16  // in characters
	maxHeaderBytes  = 16 << 10
	patience        = 10 * time.Second // for a request, a name, or a frame to be taken
)

// A hello is a client's first message.
type hello struct {
	Name string `json:"name"`
}

// An order is each of its later ones.
type order struct {
	Course float64 `json:"course"`
	Thrust bool    `json:"thrust"`
	Fire   bool    `json:"fire"`
}

// A farewell ends a connection, and tells the client why.
type farewell struct {
	status websocket.StatusCode
	reason string
}

func (f farewell) Error() string { return f.reason }

var (
	errMalformed = farewell{websocket.StatusInvalidFramePayloadData, "malformed message"}
	errBadName   = farewell{websocket.StatusPolicyViolation, fmt.Sprintf("a name is 1 to %d printable characters", maxNameLength)}
	errTooFast   = farewell{websocket.StatusPolicyViolation, fmt.Sprintf("more than %d messages in a second", maxMessageRate)}
	errFull      = farewell{websocket.StatusTryAgainLater, "the arena is full"}
	errBusy      = farewell{websocket.StatusTryAgainLater, "the server is too busy"}
	errShipGone  = farewell{websocket.StatusNormalClosure, "your ship is gone"}
	errStopping  = farewell{websocket.StatusGoingAway, "the server has stopped"}
)

// read reads a message that is one JSON object, with no field that T lacks.
func read[T any](ctx context.Context, socket *websocket.Conn) (*T, error) {
	kind, data, err := socket.Read(ctx)
	if err != nil {
		return nil, err
	}
	var message *T
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if kind != websocket.MessageText || !utf8.Valid(data) || !json.Valid(data) || decoder.Decode(&message) != nil || message == nil {
		return nil, errMalformed
	}
	return message, nil
}

func readName(ctx context.Context, socket *websocket.Conn) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	message, err := read[hello](ctx, socket)
	if err != nil {
		return "", err
	}
	name := strings.TrimSpace(message.Name)
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unprintable) {
		return "", errBadName
	}
	return name, nil
}
