package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/feed"
	"github.com/shoal-ecs/shoal/examples/arena/scores"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/groups"
)

// Plugin serves on the [net.Listener] that is provided, and closes it.
var Plugin = app.NewPlugin("web",
	feed.Plugin,
	scores.Plugin,
	app.Provide(newRoster),
	app.System("roster", (*roster).System),
	app.System("serve", serve, app.After("roster")), // so it stops first, and says why
	app.System("broadcast", broadcast, app.In(app.Output), app.Every(2)),
)

//go:embed page
var page embed.FS

// A server is the part of the plugin that runs off the loop. It touches the
// roster and the helm only through the room's inbox.
type server struct {
	room    *app.Room
	roster  *roster
	helm    *database.Component[ships.Helm]
	feed    *feed.Feed
	players *groups.Mirror
	names   sync.Map      // of the players, by key: a mirror holds no values
	seats   chan struct{} // one is taken for each connection
}

func serve(listener net.Listener, room *app.Room, roster *roster, news *feed.Feed, helm *database.Component[ships.Helm]) app.Logic {
	return app.Logic{Start: func(scope *app.Scope) error {
		s := &server{room: room, roster: roster, helm: helm, feed: news, seats: make(chan struct{}, maxPlayers)}
		s.players = groups.NewMirror(scope.Context(), room.DB(), groups.All(roster.player))
		routes, err := s.routes()
		if err != nil {
			return err
		}
		httpServer := &http.Server{
			Handler:        routes,
			BaseContext:    func(net.Listener) context.Context { return scope.Context() },
			ErrorLog:       slog.NewLogLogger(room.Logger().Handler(), slog.LevelWarn),
			ReadTimeout:    patience,
			WriteTimeout:   patience,
			MaxHeaderBytes: maxHeaderBytes,
		}
		var serving sync.WaitGroup
		serving.Go(func() {
			if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				room.Fail(fmt.Errorf("web: %w", err))
			}
		})
		scope.Defer(func() {
			httpServer.Close()
			serving.Wait()
			for range maxPlayers { // the scope's context has told each connection to end
				s.seats <- struct{}{}
			}
		})
		return nil
	}}
}

func (s *server) routes() (http.Handler, error) {
	files, err := fs.Sub(page, "page")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /players", s.listPlayers)
	mux.HandleFunc("GET /play", s.play)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	}), nil
}

// listPlayers reads the mirror, so it never waits for the loop.
func (s *server) listPlayers(w http.ResponseWriter, _ *http.Request) {
	type player struct {
		Key  core.Key `json:"key"`
		Name any      `json:"name"`
	}
	players := []player{}
	for _, key := range s.players.Keys() {
		if name, ok := s.names.Load(key); ok {
			players = append(players, player{key, name})
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(players) // it fails only if the client has gone
}
