package views_test

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/views"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and so can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

var errFull = errors.New("the stage is full")

type (
	size    int
	visible struct{}
)

type sprite struct {
	id        int
	shows     size
	active    bool
	destroyed bool
}

// A stage is a world, and sprites that check how they are treated.
type stage struct {
	t       require.TestingT
	db      *database.DB
	size    *database.Component[size]
	visible *database.Component[visible]
	things  *groups.Group

	created, alive int
	fails          func() bool
	meddle         func() // runs at the end of each call of the handler
	log            []string
	errs           []error
}

func newStage(t require.TestingT) *stage {
	s := &stage{t: t}
	return s.in(database.New(database.OnError(s.report)))
}

func newRoom(t require.TestingT) (*stage, *app.Room) {
	s := &stage{t: t}
	room, err := app.NewRoom(app.Manual(), app.OnError(s.report), app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	require.NoError(t, room.Start())
	return s.in(room.DB()), room
}

func (s *stage) in(db *database.DB) *stage {
	s.db, s.size, s.visible = db, database.Register[size](db), database.Register[visible](db, database.Sparse())
	s.things = groups.New(db, groups.With(s.size))
	s.fails, s.meddle = func() bool { return false }, func() {}
	return s
}

func (s *stage) report(err error) { s.errs = append(s.errs, err) }

func (s *stage) thing(n size) core.Key { return s.db.Spawn(s.size.Of(n)) }

func (s *stage) did(format string, args ...any) {
	s.log = append(s.log, fmt.Sprintf(format, args...))
	s.meddle()
}

func (s *stage) handler() views.Handler[*sprite] {
	return views.Handler[*sprite]{
		Create: func(core.Key) (*sprite, error) {
			if s.fails() {
				return nil, errFull
			}
			s.created++
			s.alive++
			v := &sprite{id: s.created}
			s.did("create %d", v.id)
			return v, nil
		},
		Update: func(key core.Key, v *sprite) {
			require.False(s.t, v.destroyed, "updated once destroyed")
			require.True(s.t, s.size.Has(key), "updated for no member")
			v.shows, _ = s.size.Get(key)
			s.did("update %d to %d", v.id, v.shows)
		},
		Activate: func(v *sprite, active bool) {
			require.False(s.t, v.destroyed, "activated once destroyed")
			require.NotEqual(s.t, v.active, active, "activation does not alternate")
			v.active = active
			s.did("active %d %v", v.id, active)
		},
		Destroy: func(v *sprite) {
			require.False(s.t, v.destroyed, "destroyed twice")
			require.False(s.t, v.active, "destroyed while active")
			v.destroyed = true
			s.alive--
			s.did("destroy %d", v.id)
		},
	}
}

// expect checks what the handler did since it was last called.
func (s *stage) expect(lines ...string) {
	if t, ok := s.t.(*testing.T); ok {
		t.Helper()
	}
	require.Equal(s.t, lines, s.log)
	s.log = nil
}
