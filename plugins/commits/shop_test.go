package commits_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A disk is a store of one world in memory, which can be made slow or full, and copied as a crash would leave it.
type disk struct {
	mu      sync.Mutex
	records []commits.Record
	writes  int
	failure error
	stall   chan struct{} // writes wait until it is closed
}

func (d *disk) Open(context.Context, string) (commits.Session, error) { return d, nil }
func (d *disk) Close() error                                          { return nil }
func (d *disk) Read(context.Context) ([]commits.Record, error)        { return d.crash().records, nil }

func (d *disk) Write(_ context.Context, batch commits.Batch) error {
	d.mu.Lock()
	stall := d.stall
	d.mu.Unlock()
	if stall != nil {
		<-stall
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.writes++; d.failure != nil {
		return d.failure
	}
	for _, r := range batch.Records {
		d.records = append(d.records, commits.Record{Number: r.Number, Data: slices.Clone(r.Data)})
	}
	d.records = slices.DeleteFunc(d.records, func(r commits.Record) bool { return r.Number < batch.TrimBefore })
	return nil
}

func (d *disk) crash() *disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	left := &disk{writes: d.writes}
	for _, r := range d.records {
		left.records = append(left.records, commits.Record{Number: r.Number, Data: slices.Clone(r.Data)})
	}
	return left
}

func (d *disk) fail(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failure = err
}

func (d *disk) slow() (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	stall := make(chan struct{})
	d.stall = stall
	return func() { close(stall) }
}

type (
	Gold     struct{ Coins int }
	Position struct{ X float64 }
)

// A shop is a room with a log, and one entity from the start.
type shop struct {
	*app.Room
	t        testing.TB
	log      *commits.Log
	gold     *database.Component[Gold]
	position *database.Component[Position]
}

var silence = slog.New(slog.DiscardHandler)

func till() core.Key { return core.Entity().Forge("till") }

func tryShop(t testing.TB, options ...fx.Option) (*shop, error) {
	t.Helper()
	s := &shop{t: t}
	var err error
	s.Room, err = app.Open(t.Context(), append(options, app.Logger(silence), app.Component[Gold](database.Name("gold")),
		app.System("stock", func(db *database.DB, gold *database.Component[Gold], position *database.Component[Position]) app.Logic {
			s.gold, s.position = gold, position
			return app.Task(func(core.Step) { db.Spawn(database.Named(till()), gold.Of(Gold{})) }).If(snapshots.Fresh(db))
		}, app.In(app.Startup)))...)
	if err == nil {
		s.log, _ = app.ServiceOf[*commits.Log](s.Room)
		t.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

func openShop(t testing.TB, options ...fx.Option) *shop {
	t.Helper()
	s, err := tryShop(t, options...)
	require.NoError(t, err)
	return s
}

// reopen starts a manual room from what a crash would leave now.
func reopen(t testing.TB, d *disk, options ...commits.Option) *shop {
	t.Helper()
	return openShop(t, app.Manual(), commits.Plugin(d.crash(), options...))
}

func (s *shop) coins() int {
	gold, _ := s.gold.Get(till())
	return gold.Coins
}

func (s *shop) sell() (int, error) {
	s.gold.Set(till(), Gold{s.coins() + 1})
	return s.coins(), nil
}

// tick steps a manual room, and waits until that is durable.
func (s *shop) tick() {
	s.t.Helper()
	require.NoError(s.t, s.Step())
	require.NoError(s.t, s.log.Flush(s.t.Context()))
}

func (s *shop) snapshot() []byte {
	data, err := snapshots.Marshal(s.DB())
	require.NoError(s.t, err)
	return data
}
