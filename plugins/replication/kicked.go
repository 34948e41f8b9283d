package replication

import (
	"errors"
	"slices"
	"time"
)

// kickReasons are kept for clients that were not connected when they were kicked, or lost their connection
// before they heard of it. The oldest is first, and there are at most as many as MaxClients.
type kickReasons []kickReason

type kickReason struct {
	token   tokenHash
	user    string
	holder  uint64
	err     error
	expires time.Duration
}

// rememberKick ignores an error that is no kick.
func (s *Server) rememberKick(of *session, err error) {
	if !errors.Is(err, ErrKicked) {
		return
	}
	for len(s.kicked) != 0 && (len(s.kicked) >= s.maxClients || s.kicked[0].expires <= s.clock) {
		s.kicked = s.kicked[1:]
	}
	s.kicked = append(s.kicked, kickReason{of.token, of.user, of.holder, err, s.clock + s.reconnect})
}

// whyGone returns the error for a connection whose token has no session. Only the client that was kicked is told of it.
func (s *Server) whyGone(c *connection) error {
	token := hashToken(c.hello.Token)
	i := slices.IndexFunc(s.kicked, func(k kickReason) bool { return k.token == token })
	if i < 0 || s.kicked[i].user != c.user || s.kicked[i].holder != c.hello.Holder || s.kicked[i].expires <= s.clock {
		return ErrExpired
	}
	return s.kicked[i].err
}
