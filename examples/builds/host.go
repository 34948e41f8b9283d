package main

// This file is the ordinary fx application that the room is added to: a logger and an HTTP server.
// It knows nothing of Shoal.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"
)

var logging = fx.Options(
	fx.Provide(func(s settings) *slog.Logger {
		return slog.New(slog.NewTextHandler(s.stderr, &slog.HandlerOptions{Level: s.logLevel}))
	}),
	fx.WithLogger(func(log *slog.Logger) fxevent.Logger {
		events := &fxevent.SlogLogger{Logger: log}
		events.UseLogLevel(slog.LevelDebug)
		events.UseErrorLevel(slog.LevelDebug) // main prints the error itself
		return events
	}),
)

// A route is a part of the HTTP server. Any module may provide one to the group "routes".
type route struct {
	pattern    string
	handler    http.Handler
	onShutdown func() // asks the requests that would go on for ever to end
}

var web = fx.Module("web", fx.Invoke(fx.Annotate(serve, fx.ParamTags(`group:"routes"`))))

func serve(routes []route, lifecycle fx.Lifecycle, s settings, log *slog.Logger) {
	if s.addr == "" {
		return
	}
	mux := http.NewServeMux()
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	for _, r := range routes {
		mux.Handle(r.pattern, r.handler)
		server.RegisterOnShutdown(r.onShutdown)
	}
	lifecycle.Append(fx.StartStopHook(func(ctx context.Context) error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.addr)
		if err != nil {
			return err
		}
		fmt.Fprintf(s.stderr, "builds: listening on http://%s\n", listener.Addr())
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("the HTTP server stopped", "error", err)
			}
		}()
		return nil
	}, server.Shutdown))
}
