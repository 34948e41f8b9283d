package inspector

import "net/http"

// An Option configures [Listen] or [Plugin].
type Option func(*config)

type config struct {
	editable bool
	token    string
	mounts   []mount
}

type mount struct {
	pattern string
	handler http.Handler
}

// Editable lets the page change worlds: edit and destroy entities, and pause,
// step and resume rooms. Without it, the page can only look and record.
func Editable() Option { return func(c *config) { c.editable = true } }

// Token has every request prove that it knows a secret of at least 16 bytes, as a
// bearer token or as the password of basic authentication, which a browser asks
// for. Any address but a loopback one needs it. An empty token is none.
func Token(token string) Option { return func(c *config) { c.token = token } }

// Mount serves another handler, such as that of the metrics, behind the same
// guard as the page. The pattern is one of [http.ServeMux]. What the handler does
// is not subject to [Editable].
func Mount(pattern string, handler http.Handler) Option {
	return func(c *config) { c.mounts = append(c.mounts, mount{pattern, handler}) }
}
