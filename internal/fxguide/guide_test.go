package fxguide

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"
	"go.uber.org/fx/fxtest"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type Config struct {
	Addr, Saves string
	TickRate    int
}

type Route struct {
	Pattern string
	Handler http.HandlerFunc
}

var Logging = fx.Options(
	fx.Provide(slog.Default),
	fx.WithLogger(func(log *slog.Logger) fxevent.Logger { return &fxevent.SlogLogger{Logger: log} }),
)

var HTTP = fx.Module("http",
	fx.Provide(fx.Annotate(newServer, fx.ParamTags("", "", `group:"routes"`))),
	fx.Invoke(func(*http.Server) {}),
)

func newServer(lifecycle fx.Lifecycle, c Config, routes []Route) *http.Server {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(route.Pattern, route.Handler)
	}
	server := &http.Server{Handler: mux}
	lifecycle.Append(fx.StartStopHook(func(ctx context.Context) error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Addr)
		if err == nil {
			server.Addr = listener.Addr().String()
			go func() { _ = server.Serve(listener) }()
		}
		return err
	}, server.Shutdown))
	return server
}

type (
	Order  struct{ Item string }
	Placed struct{ Item string }
)

var Shop = app.NewPlugin("shop",
	app.System("announce", newAnnounce),
	app.Provide(fx.Annotate(newOrderRoute, fx.ResultTags(`group:"routes"`))),
)

func newOrderRoute(room *app.Room, orders *database.Component[Order]) Route {
	return Route{"POST /orders/{item}", func(w http.ResponseWriter, r *http.Request) {
		count, err := app.Call(r.Context(), room, func() (int, error) {
			room.DB().Spawn(orders.Of(Order{r.PathValue("item")}))
			return room.DB().Count(), nil
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, count)
	}}
}

func newAnnounce(orders *database.Component[Order], placed *app.Bus[Placed]) app.Logic {
	return app.Logic{Start: func(s *app.Scope) error {
		app.Subscribe(s, orders.Added(), func(e database.ValueEvent[Order]) {
			if e.Origin == database.Live {
				placed.Publish(Placed(e.Value))
			}
		})
		return nil
	}}
}

var Audit = fx.Module("audit", fx.Invoke(func(placed *app.Bus[Placed], log *slog.Logger) {
	core.Pipe(context.Background(), placed.Stream(), nil, func(e Placed) error {
		log.Info("order placed", "item", e.Item)
		return nil
	})
}))

func application(config Config) fx.Option {
	return fx.Options(
		fx.Supply(config), Logging, HTTP, Audit,
		app.New(
			Shop,
			app.Configure(app.Logger),
			app.Configure(func(c Config) app.Option { return app.TickRate(c.TickRate) }),
			snapshots.PluginFrom(func(c Config) snapshots.Store { return snapshots.Dir(c.Saves) }),
		),
	)
}

func TestOrdersSurviveARestart(t *testing.T) {
	config := Config{Addr: "127.0.0.1:0", Saves: t.TempDir(), TickRate: 100}
	require.NoError(t, fx.ValidateApp(application(config)))
	for _, want := range []string{"1", "2"} {
		var server *http.Server
		program := fxtest.New(t, application(config), fx.Populate(&server), fx.Replace(slog.New(slog.DiscardHandler))).RequireStart()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+server.Addr+"/orders/tea", nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, want, string(body))
		program.RequireStop()
	}
}

type Owner string

func TestAHostIsValid(t *testing.T) {
	shop := app.NewPlugin("owned shop", Shop, fx.Invoke(func(Owner) {}))
	host := app.Host(
		app.Share[*slog.Logger](), app.Share[Config](),
		app.Configure(app.Logger),
		snapshots.PluginFrom(func(c Config) snapshots.Store { return snapshots.Dir(c.Saves) }),
		shop,
		app.ValidateWith(fx.Supply(Owner("example"))), // the program passes the real one to Rooms.Open
	)
	require.NoError(t, fx.ValidateApp(fx.Supply(Config{}), Logging, host))
	require.ErrorContains(t, fx.ValidateApp(Logging, host), "fxguide.Config")
}
