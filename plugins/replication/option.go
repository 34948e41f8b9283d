package replication

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"time"
)

// An Option configures a [Server].
type Option func(*config)

type config struct {
	period       time.Duration // between two updates to a client
	origins      []string
	authenticate func(*http.Request, string) (string, error)
	maxClients   int
	inputSize    int
	inputRate    int
	inputBurst   int
	budget       int // bytes in a second, or zero for no limit
	inherits     inheritance
	reconnect    time.Duration
	timeout      time.Duration
	maxLag       time.Duration
	allowsTravel bool
	earlier      []Schema // see AlsoAccept
	err          error    // of every bad value
}

const defaultTimeout = 15 * time.Second

func newConfig(options []Option) (config, error) {
	c := config{
		period:       time.Second / 20,
		authenticate: func(*http.Request, string) (string, error) { return "", nil },
		maxClients:   1024,
		inputSize:    1024,
		inputRate:    120,
		inputBurst:   240,
		reconnect:    30 * time.Second,
		timeout:      defaultTimeout,
		maxLag:       500 * time.Millisecond,
	}
	for _, option := range options {
		option(&c)
	}
	return c, c.err
}

func (c *config) refuse(err error) { c.err = errors.Join(c.err, err) }

func within[T int | time.Duration](name string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("replication: %s is %v: choose from %v to %v", name, value, least, most)
	}
	return nil
}

// SendRate sets the updates that each client gets in a second of the room's time,
// though never more than one a tick. The default is 20.
func SendRate(perSecond int) Option {
	return func(c *config) {
		c.period = time.Second / time.Duration(max(perSecond, 1))
		c.refuse(within("SendRate", perSecond, 1, 1000))
	}
}

// Origins lets pages of other hosts connect, besides those of the server's own. A
// pattern is a host, perhaps after a scheme, as for [path.Match]: "*.example.com".
// A page whose address has a port needs that too: "localhost:5173" or "localhost:*".
// Behind a proxy that rewrites the Host header, list the server's own public host.
// Programs other than browsers send no origin, and are not checked.
func Origins(patterns ...string) Option {
	return func(c *config) {
		for _, pattern := range patterns {
			if _, err := path.Match(pattern, ""); err != nil {
				c.refuse(fmt.Errorf("replication: the origin %q: %w", pattern, err))
			}
		}
		c.origins = append(c.origins, patterns...)
	}
}

// Authenticate has hook say who a client is, from its request and the credentials
// that it sent. The user goes into the client's events, and must be the same when
// it reconnects. An error refuses the client, which is shown the error's text.
//
// The hook runs off the loop, for many clients at once. It must return when the
// request's context is done. Without one, anybody may join.
func Authenticate(hook func(r *http.Request, credentials string) (user string, err error)) Option {
	return func(c *config) {
		if c.authenticate = hook; hook == nil {
			c.refuse(errors.New("replication: the hook of Authenticate is nil"))
		}
	}
}

// MaxClients limits the sessions, including dropped ones that may yet reconnect.
// The default is 1,024.
func MaxClients(n int) Option {
	return func(c *config) {
		c.maxClients = n
		c.refuse(within("MaxClients", n, 1, 1<<20))
	}
}

// InputSize limits an encoded input, in bytes. A client that sends a larger one
// is put out. The default is 1,024.
func InputSize(bytes int) Option {
	return func(c *config) {
		c.inputSize = bytes
		c.refuse(within("InputSize", bytes, 1, 1<<24))
	}
}

// InputRate limits each client's inputs in a second of real time, and how many it
// may save up and send at once. A client that sends more is put out. Inputs that
// a stalled network delivers together count as sent over the time of the stall. The
// defaults are 120 and 240.
func InputRate(perSecond, burst int) Option {
	return func(c *config) {
		c.inputRate, c.inputBurst = perSecond, burst
		c.refuse(errors.Join(within("InputRate", perSecond, 1, 1<<20), within("the burst of InputRate", burst, 1, 1<<16)))
	}
}

// ReconnectWindow sets how long a dropped client's session is kept, in the room's
// time. With zero it leaves at once. The default is 30 seconds.
func ReconnectWindow(d time.Duration) Option {
	return func(c *config) {
		c.reconnect = d
		c.refuse(within("ReconnectWindow", d, 0, 24*time.Hour))
	}
}

// Timeout sets how long either end waits to hear from the other before it takes
// the connection for lost. It bounds the handshake too. The default is 15 seconds.
func Timeout(d time.Duration) Option {
	return func(c *config) {
		c.timeout = d
		c.refuse(within("Timeout", d, 10*time.Millisecond, time.Hour))
	}
}
