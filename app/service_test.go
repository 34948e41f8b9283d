package app_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
)

type board struct{ health *database.Component[Health] }

func TestAServiceIsMadeUnaskedAndFoundByItsRoom(t *testing.T) {
	plugin := app.NewPlugin("game", app.Service(func(health *database.Component[Health]) *board { return &board{health} }))
	for _, r := range []*app.Room{open(t, plugin), open(t, plugin)} {
		b, ok := app.ServiceOf[*board](r)
		require.True(t, ok)
		assert.Same(t, r.DB(), b.health.DB())
	}
	_, ok := app.ServiceOf[*board](newRoom(t))
	assert.False(t, ok)
}

func TestAnyGoroutineFindsTheOneBus(t *testing.T) {
	db := database.New()
	var found [8]*app.Bus[Scored]
	var all sync.WaitGroup
	for i := range found {
		all.Go(func() { found[i] = app.BusOf[Scored](db) })
	}
	all.Wait()
	for _, bus := range found {
		assert.Same(t, app.BusOf[Scored](db), bus)
	}
}

func TestAFailedStartIsExplainedOnce(t *testing.T) {
	boom := errors.New("boom")
	const site = `the function at service_test\.go:\d+`
	for want, option := range map[string]fx.Option{
		`system "s": ` + site + ` asks for \*app_test.board, which nothing provides: list the plugin`: app.System("s", func(*board) app.Logic { return app.Logic{} }),
		`system "s": ` + site + ` asks for context.Context, .*: use Scope.Context`:                    app.System("s", func(context.Context) app.Logic { return app.Logic{} }),
		`system "s": ` + site + ` failed: boom`:                                                       app.System("s", func() (app.Logic, error) { return app.Logic{}, boom }),
		site + ` asks for \*database.Component\[.*: ask for it in app.System`:                         fx.Invoke(func(*database.Component[Health]) {}),
		site + ` failed: boom`: app.Service(func() (*board, error) { return nil, boom }),
	} {
		var log journal
		_, err := app.Open(t.Context(), log.logger(), option)
		require.Error(t, err)
		assert.Regexp(t, "^app: "+want, err.Error())
		assert.Equal(t, want[len(want)-4:] == "boom", errors.Is(err, boom))
		log.expect(t)

		require.Error(t, fx.New(app.New(log.logger(), option)).Start(t.Context()))
		lines := log.take()
		require.Len(t, lines, 1)
		assert.Contains(t, lines[0], `msg="start failed" error="app: `)
	}
}

func TestStopCanWaitForTheScopesGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var workers sync.WaitGroup
		r := open(t, system("pool", app.Logic{Stop: workers.Wait, Start: func(s *app.Scope) error {
			workers.Go(func() { <-s.Context().Done() })
			return nil
		}}))
		require.NoError(t, r.Close())
	})
}

func TestACallThatWaitsLongIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		r := open(t, log.logger())
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		require.ErrorIs(t, r.Do(ctx, func() error { return nil }), context.DeadlineExceeded)
		lines := log.take()
		require.Len(t, lines, 1)
		assert.Contains(t, lines[0], "a manual room that nobody steps")
	})
}
