package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// eventsPlugin gives the application's HTTP server a stream of the figures, as server-sent events.
var eventsPlugin = app.NewPlugin("events", figuresPlugin,
	fx.Provide(fx.Annotate(newEventsRoute, fx.ResultTags(`group:"routes"`))))

const (
	mostClients  = 64
	writeTimeout = 5 * time.Second
)

func newEventsRoute(room *app.Room, live liveFigures) route {
	clients := make(chan struct{}, mostClients)
	closing, beginClosing := context.WithCancel(context.Background())
	handler := func(w http.ResponseWriter, r *http.Request) {
		select {
		case clients <- struct{}{}:
			defer func() { <-clients }()
		default:
			http.Error(w, "too many clients", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		pipe := core.Pipe(r.Context(), live.Stream(), core.ThrottleLatest(time.Second/10), func(f figures) error {
			return sendEvent(w, f)
		})
		// Finish, unlike a cancellation, lets the client have the last figures. If the room has
		// stopped and refuses the post, the pipeline is finishing already.
		defer context.AfterFunc(closing, func() { _ = room.Post(pipe.Finish) })()
		if err := pipe.Wait(); err != nil {
			room.Logger().Debug("an event stream ended early", "error", err)
		}
	}
	return route{pattern: "GET /", handler: http.HandlerFunc(handler), onShutdown: beginClosing}
}

func sendEvent(w http.ResponseWriter, f figures) error {
	data, err := json.Marshal(f)
	if err != nil {
		return err
	}
	response := http.NewResponseController(w)
	if err := response.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
		return err
	}
	if err := response.Flush(); err != nil {
		return err
	}
	return response.SetWriteDeadline(time.Time{}) // the next event may be minutes away
}
