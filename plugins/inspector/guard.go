package inspector

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// policy keeps the page from loading or running anything but its own files, and
// from being framed.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard passes on only the requests that [Inspector.admit] does.
func (in *Inspector) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		if err := in.admit(r); err != nil {
			reply(w, nil, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (in *Inspector) admit(r *http.Request) error {
	switch {
	// A site can point its own name at this machine, and is then its own origin.
	// It gains nothing by that if it also needs a token.
	case in.token == "" && !isLoopback(r.Host):
		return refuse(http.StatusForbidden, "host %.80q is not this machine: use localhost", r.Host)
	case isForeign(r):
		return refuse(http.StatusForbidden, "the request comes from another site")
	case in.token != "" && !in.knowsToken(r):
		return refuse(http.StatusUnauthorized, "give the token as a bearer token, or as the password")
	}
	return nil
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}

// isForeign reports whether a browser sent r for a page of another origin. Such a
// page may link to this one, and no more.
func isForeign(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		return !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host)
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	default:
		return r.Method != http.MethodGet || r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Dest") != "document"
	}
}

func (in *Inspector) knowsToken(r *http.Request) bool {
	given, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		_, given, _ = r.BasicAuth()
	}
	// Hashes are compared so that timing does not tell the token's length either.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(in.token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
