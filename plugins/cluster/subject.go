package cluster

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// nameLimit is that of a room. It keeps a subject, in which a byte may take three, within
	// the 4 KiB that a server allows for a line of the protocol.
	nameLimit = 200

	// payloadLimit is for what one message carries. With envelopeRoom and a third more
	// for Base64, in which a stream hands it back, that is under NATS's default 1 MiB.
	payloadLimit = 512 << 10
	envelopeRoom = 64 << 10
)

// The kinds of subject, each of which is followed by a token.
const (
	handOffSubject = "handoff" // what is on its way to a room
	nudgeSubject   = "nudge"   // says that there is some
	streamSubject  = "stream"  // the events of a subject that a user has named
	commitsSubject = "commits" // followed by "room" or "world" first
	entitySubject  = "entity"  // see entries.go
	asideSubject   = "aside"   // followed by the rest of the subject that a message had
)

func checkName(what, name string) error {
	if name == "" || len(name) > nameLimit {
		return fmt.Errorf("the name of a %s has from 1 to %d bytes, and %.40q has %d", what, nameLimit, name, len(name))
	}
	return nil
}

// checkRoom refuses what no room can be called.
func checkRoom(name string) error {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r == '`' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("the name of a room is printable text with no backquote, and %.40q is not", name)
	}
	return checkName("room", name)
}

// token returns a name as one token of a subject or a key. No two names give the
// same, and none has a wildcard or a separator.
func token(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "=%02X", c)
		}
	}
	return b.String()
}

func (c *config) subject(kind, name string) string {
	return c.namespace + "." + kind + "." + token(name)
}
