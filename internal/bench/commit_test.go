package bench

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// An account counts its payments, so that a lost transfer shows.
type account struct{ Gold, Payments int32 }

// A bank is an on-demand room of accounts, with a commit log in a file.
type bank struct {
	room     *app.Room
	log      *commits.Log
	accounts *database.Component[account]
	keys     []core.Key
}

func openBank(b *testing.B, path string, n int) *bank {
	b.Helper()
	room, err := app.NewRoom(app.OnDemand(), app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(b, err)
	db := room.DB()
	k := &bank{room: room, accounts: database.Register[account](db)}
	k.log, err = commits.Attach(room, bolt.File(path))
	require.NoError(b, err)
	require.NoError(b, room.Add("open", app.Task(func(step core.Step) {
		if snapshots.Fresh(db)(step) {
			db.SpawnMany(n, k.accounts.Of(account{}))
		}
		k.keys = slices.Collect(db.All())
	}), app.In(app.Startup)))
	require.NoError(b, room.Start())
	return k
}

func (k *bank) transfer() error {
	from, _ := k.accounts.Ref(k.keys[rand.IntN(len(k.keys))])
	to, _ := k.accounts.Ref(k.keys[rand.IntN(len(k.keys))])
	from.Gold--
	from.Payments++
	to.Gold++
	return nil
}

// benchmarkTransfers makes b.N transfers from some goroutines that each keep some in flight, and checks what the file then has.
func benchmarkTransfers(b *testing.B, n, goroutines, inFlight int) {
	b.Helper()
	path := filepath.Join(b.TempDir(), "bank.db")
	k, ctx := openBank(b, path, n), b.Context()
	var begun atomic.Int64
	var clients sync.WaitGroup
	b.ResetTimer()
	for range goroutines {
		clients.Go(func() {
			transfer, answers := k.transfer, make([]<-chan error, inFlight)
			for i, waiting := 0, 0; ; i = (i + 1) % inFlight {
				if answers[i] != nil {
					if err := <-answers[i]; err != nil {
						b.Error(err)
					}
					answers[i], waiting = nil, waiting-1
				}
				if begun.Add(1) <= int64(b.N) {
					answers[i], waiting = k.log.Begin(ctx, transfer), waiting+1
				} else if waiting == 0 {
					return
				}
			}
		})
	}
	clients.Wait()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")

	k.room.Fail(errCrash) // so that no last snapshot hides a fault in the records
	require.ErrorIs(b, k.room.Close(), errCrash)
	k = openBank(b, path, n)
	var total account
	require.NoError(b, k.room.Do(ctx, func() error {
		for _, key := range k.keys {
			a, _ := k.accounts.Get(key)
			total = account{total.Gold + a.Gold, total.Payments + a.Payments}
		}
		return nil
	}))
	require.NoError(b, k.room.Close())
	require.Equal(b, account{0, int32(b.N)}, total)
}

var errCrash = errors.New("the benchmark is over")

func BenchmarkCommit(b *testing.B) {
	b.Run("transfer/n=100000", func(b *testing.B) { benchmarkTransfers(b, 100_000, 10, 256) })
	b.Run("goroutines/n=100000", func(b *testing.B) { benchmarkTransfers(b, 100_000, 2560, 1) })
	for _, n := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprintf("one/n=%d", n), func(b *testing.B) { benchmarkTransfers(b, n, 1, 1) })
	}
}
