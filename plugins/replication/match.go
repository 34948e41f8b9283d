package replication

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/shoal-ecs/shoal/app"
)

// addressKey is the key, in a request's context, of the address that the client is to reconnect to.
type addressKey struct{}

// Match returns a handler for all of a matchmaker's rooms, each of which must provide a *[Server], as [Plugin] does. Serve it under a path
// that ends in a slash, such as "/play/". A client that dials that path gets a seat in any room, and one that dials "/play/cave-3"
// goes to that room, which is opened if need be. A socket keeps its seat for as long as it is open.
func Match(rooms *app.Matchmaker) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			serveScript(w, r)
			return
		}
		name := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
		room, leave, err := takeSeat(r.Context(), rooms, name)
		switch {
		case errors.Is(err, app.ErrNoRoom):
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		case errors.Is(err, app.ErrNoSeat):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		case err != nil: // the matchmaker has logged it, and it is not for clients to read
			http.Error(w, "the room cannot be opened", http.StatusServiceUnavailable)
			return
		}
		defer leave()
		server, ok := app.ServiceOf[*Server](room)
		if !ok {
			http.Error(w, "the room has no server: give it replication.Plugin", http.StatusInternalServerError)
			return
		}
		if name == "" {
			address := url.URL{Path: room.Name(), RawQuery: r.URL.RawQuery}
			r = r.WithContext(context.WithValue(r.Context(), addressKey{}, address.String()))
		}
		server.ServeHTTP(w, r)
	})
}

func takeSeat(ctx context.Context, rooms *app.Matchmaker, name string) (*app.Room, func(), error) {
	if name == "" {
		return rooms.Join(ctx)
	}
	return rooms.Enter(ctx, name)
}
