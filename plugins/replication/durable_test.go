package replication_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// A fullDisk is the embedded store, on a disk that a test can fill.
type fullDisk struct {
	commits.Store
	commits.Session
	full     atomic.Bool
	refusals atomic.Int64
}

func (d *fullDisk) Open(ctx context.Context, world string) (_ commits.Session, err error) {
	d.Session, err = d.Store.Open(ctx, world)
	return d, err
}

func (d *fullDisk) Write(ctx context.Context, batch commits.Batch) error {
	if d.full.Load() {
		d.refusals.Add(1)
		return errors.New("the disk is full")
	}
	return d.Session.Write(ctx, batch)
}

func newDurableHost(t *testing.T, mode app.Option, setUp func(*host, *commits.Log)) (*host, *fullDisk) {
	room, err := app.NewRoom(mode, app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	h := &host{world: newWorld(room.DB()), t: t, room: room, schema: talking}
	disk := &fullDisk{Store: bolt.File(filepath.Join(t.TempDir(), "worlds.db"))}
	h.Server, err = replication.Attach(room, talking)
	require.NoError(t, err)
	log, err := commits.Attach(room, disk)
	require.NoError(t, err)
	setUp(h, log)
	require.NoError(t, room.Start())
	web := httptest.NewServer(h.Server)
	h.url = web.URL
	t.Cleanup(func() {
		_ = room.Close() // it fails if the test has left the disk full
		web.Close()
	})
	return h, disk
}

func (h *host) sell(replication.From[Buy]) (Receipt, error) {
	return Receipt{Item: h.spawn("sword")}, nil
}

func TestADurableReplyWaitsForTheStore(t *testing.T) {
	h, disk := newDurableHost(t, app.Manual(), func(h *host, log *commits.Log) {
		replication.HandleDurably(h.Server, log, h.sell)
	})
	ann := h.connect()
	disk.full.Store(true)
	result := replication.Begin[Receipt](t.Context(), ann.Client, Buy{})
	h.until(func() bool { h.show(ann); return disk.refusals.Load() > 3 })
	assert.Equal(t, []string{"sword"}, ann.labels())
	assert.Empty(t, result)

	disk.full.Store(false)
	h.until(func() bool { h.show(ann); return len(result) != 0 })
	assert.Equal(t, replication.Result[Receipt]{Reply: Receipt{Item: ann.labelled()["sword"]}}, <-result)
}

func TestNothingIsShownBeforeItIsDurable(t *testing.T) {
	h, disk := newDurableHost(t, app.Manual(), func(h *host, log *commits.Log) { h.ShowOnlyDurable(log) })
	remote, err := h.dialWith(talking)
	require.NoError(t, err)
	listeners := []*listener{remote, h.connect()}
	tickUntil := func(done func(*listener) bool) {
		for _, l := range listeners {
			h.until(func() bool {
				require.NoError(t, h.room.StepBy(period))
				_, _, err := l.Poll()
				require.NoError(t, err)
				return done(l)
			})
		}
	}
	h.spawn("a")
	tickUntil(func(l *listener) bool { return len(l.labels()) == 1 })

	disk.full.Store(true)
	h.spawn("b")
	replication.EmitterOf[Notice](h.Server).ToAll(Notice{"b"})
	tickUntil(func(*listener) bool { return disk.refusals.Load() > 3 })
	for _, l := range listeners {
		assert.Equal(t, []string{"a"}, l.labels())
		assert.Empty(t, l.heard)
	}
	disk.full.Store(false)
	tickUntil(func(l *listener) bool { return len(l.labels()) == 2 && len(l.heard) == 1 })

	disk.full.Store(true)
	h.spawn("c")
	require.ErrorContains(t, h.room.Close(), "the disk is full")
	for _, l := range listeners {
		for err = nil; err == nil; {
			_, err = l.Next(t.Context())
		}
		require.ErrorIs(t, err, replication.ErrStopped)
		assert.Equal(t, []string{"a", "b"}, l.labels())
	}
}

func TestAnOnDemandRoomAnswersDurablyAndShowsItsLastState(t *testing.T) {
	h, _ := newDurableHost(t, app.OnDemand(), func(h *host, log *commits.Log) {
		h.ShowOnlyDurable(log)
		replication.HandleDurably(h.Server, log, h.sell)
		require.NoError(t, h.room.Add("end", app.Task(func(core.Step) { h.spawn("end") }), app.In(app.Shutdown)))
	})
	mirror := newWorld(database.New())
	ann, err := replication.Dial(t.Context(), h.url, talking, mirror.db)
	require.NoError(t, err)
	defer ann.Close()
	receipt, err := replication.Call[Receipt](t.Context(), ann, Buy{})
	require.NoError(t, err)
	assert.True(t, mirror.label.Has(receipt.Item))

	require.NoError(t, h.room.Close())
	for err == nil {
		_, err = ann.Next(t.Context())
	}
	assert.Equal(t, []string{"end", "sword"}, mirror.labels())
}
