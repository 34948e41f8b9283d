package web

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/feed"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// Plugin serves on the [net.Listener] that is provided, and closes it.
var Plugin = app.NewPlugin("web",
	News,
	app.System("serve", serve),
)

// News shows players the feed. It is all that [Plugin] does to the world.
var News = app.NewPlugin("news", feed.Plugin, online.Plugin, app.System("post-news", postNews))

// The limits on a request.
const (
	maxHeaderBytes = 16 << 10
	patience       = 10 * time.Second
)

//go:embed page
var page embed.FS

func serve(listener net.Listener, game *replication.Server, pilot *database.Component[ships.Pilot], owner *database.Component[replication.Owner]) app.Logic {
	return app.Logic{Start: func(scope *app.Scope) error {
		files, err := fs.Sub(page, "page")
		if err != nil {
			return err
		}
		mux := http.NewServeMux()
		mux.Handle("GET /", http.FileServerFS(files))
		mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
		mux.Handle("GET /players", newPlayerList(scope, pilot, owner))
		mux.Handle("GET /play", game)
		serveDuring(scope, listener, guarded(mux))
		return nil
	}}
}

// guarded has browsers run nothing but the server's own scripts.
func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}

// serveDuring serves for as long as a system runs.
func serveDuring(scope *app.Scope, listener net.Listener, handler http.Handler) {
	room := scope.Room()
	server := &http.Server{
		Handler:        handler,
		ErrorLog:       slog.NewLogLogger(room.Logger().Handler(), slog.LevelWarn),
		ReadTimeout:    patience,
		WriteTimeout:   patience,
		MaxHeaderBytes: maxHeaderBytes,
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			room.Fail(fmt.Errorf("web: %w", err))
		}
	})
	scope.Defer(func() {
		server.Close()
		serving.Wait()
	})
}

// postNews brings the feed's lines back onto the loop, for the players to see.
func postNews(source *feed.Feed, news *database.Component[online.News]) app.Logic {
	return app.Task(func(core.Step) { news.Set(online.Board, online.News{Lines: source.Latest()}) })
}
