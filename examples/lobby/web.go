package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

// patience is how long a client may take to send a request, or to read a line.
const patience = 10 * time.Second

// NewServer returns the lobby's HTTP server. It takes a player's name on trust.
func NewServer(l *Lobby) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("POST /tables", handler(l.create))
	mux.Handle("POST /tables/{id}/{player}", handler(l.join))
	mux.Handle("POST /tables/{id}/{player}/take/{n}", handler(l.take))
	mux.Handle("GET /tables/{id}", handler(l.watch))
	return &http.Server{
		Handler:        http.NewCrossOriginProtection().Handler(mux),
		ReadTimeout:    patience,
		WriteTimeout:   patience,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 8 << 10,
	}
}

// A handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch err := h(w, r); {
	case err == nil, r.Context().Err() != nil:
	case errors.Is(err, ErrRefused):
		http.Error(w, err.Error(), http.StatusConflict)
	case errors.Is(err, ErrNoTable):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, ErrBusy), errors.Is(err, app.ErrInboxFull):
		http.Error(w, ErrBusy.Error(), http.StatusServiceUnavailable)
	case errors.Is(err, commits.ErrUnavailable):
		http.Error(w, "the lobby cannot save: try again later", http.StatusServiceUnavailable)
	default:
		slog.Error("request failed", "error", err)
		http.Error(w, "the lobby failed: see its log", http.StatusInternalServerError)
	}
}

func (l *Lobby) create(w http.ResponseWriter, r *http.Request) error {
	id, err := l.NewTable(r.Context())
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintln(w, id) // if the client has left, the table expires
	return nil
}

func (l *Lobby) join(_ http.ResponseWriter, r *http.Request) error {
	return l.At(r.Context(), r.PathValue("id"), func(g *Game) error { return g.Join(r.PathValue("player")) })
}

func (l *Lobby) take(_ http.ResponseWriter, r *http.Request) error {
	n, err := strconv.Atoi(r.PathValue("n"))
	if err != nil {
		return fmt.Errorf("%w: %.20q is not a number of sticks", ErrRefused, r.PathValue("n"))
	}
	return l.At(r.Context(), r.PathValue("id"), func(g *Game) error { return g.Take(r.PathValue("player"), n) })
}

// watch sends a line of JSON for each piece of news, until the table closes or the
// spectator leaves.
func (l *Lobby) watch(w http.ResponseWriter, r *http.Request) error {
	select {
	case l.audience <- struct{}{}:
		defer func() { <-l.audience }()
	default:
		return ErrBusy
	}
	var recap []News
	var later rxgo.Observable
	err := l.At(r.Context(), r.PathValue("id"), func(g *Game) error {
		recap, later = g.Recap(), g.news.Stream().Observe(r.Context())
		return nil
	})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	if err = send(w, recap...); err == nil {
		err = core.Consume(r.Context(), later, func(news News) error { return send(w, news) }).Wait()
	}
	if err == nil {
		err = send(w) // gives the end of the response a fresh deadline
	}
	if err != nil {
		slog.Debug("a spectator left", "error", err)
	}
	return nil
}

// send renews the write deadline, since a stream outlives the server's WriteTimeout.
func send(w http.ResponseWriter, news ...News) error {
	out := http.NewResponseController(w)
	if err := out.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	for _, line := range news {
		if err := json.NewEncoder(w).Encode(line); err != nil {
			return err
		}
	}
	return out.Flush()
}
