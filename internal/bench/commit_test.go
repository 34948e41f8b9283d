package bench

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/bots"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// An account counts its payments, so that a lost transfer shows.
type account struct{ Gold, Payments int32 }

// A bank is an on-demand room of accounts, with a commit log in a file.
type bank struct {
	room     *app.Room
	log      *commits.Log
	gate     *commits.Gate
	accounts *database.Component[account]
	keys     []core.Key
}

// openBank gives the room a gate if it has a name.
func openBank(b *testing.B, store *bolt.Store, name string, n int) *bank {
	b.Helper()
	room, err := app.NewRoom(app.Name(cmp.Or(name, "bank")), app.OnDemand(), app.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(b, err)
	db := room.DB()
	k := &bank{room: room, accounts: database.Register[account](db)}
	k.log, err = commits.Attach(room, store)
	require.NoError(b, err)
	if name != "" {
		k.gate, err = commits.NewGate(k.log)
		require.NoError(b, err)
	}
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
	store := bolt.File(filepath.Join(b.TempDir(), "bank.db"))
	k, ctx := openBank(b, store, "", n), b.Context()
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
	k = openBank(b, store, "", n)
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
	for _, size := range []struct{ bodies, bots int }{{160, 6}, {10_000, 50}, {100_000, 500}} {
		b.Run(fmt.Sprintf("arena/n=%d", size.bodies), func(b *testing.B) { benchmarkLoggedArena(b, size.bodies, size.bots, 0) })
	}
	for _, players := range []int{32, 300} { // in a field as large as that of examples/arena/load
		b.Run(fmt.Sprintf("arenaPlayers/n=%d", players), func(b *testing.B) { benchmarkLoggedArena(b, 10*players, 0, players) })
	}
}

// benchmarkLoggedArena steps the same game with and without a log, in turn, and reports how much longer a tick takes with it.
func benchmarkLoggedArena(b *testing.B, bodies, botCount, players int) {
	b.Helper()
	logging := commits.Plugin(bolt.File(filepath.Join(b.TempDir(), "arena.db")),
		commits.SnapshotOnly[space.Position](), commits.SnapshotOnly[transforms.Transform2D]())
	var rooms [2]*app.Room
	var clients [2][]*replication.Client
	for i, plugin := range []fx.Option{fx.Options(), logging} {
		var err error
		var server *replication.Server
		rooms[i], err = app.Open(b.Context(), app.Manual(), app.Logger(slog.New(slog.DiscardHandler)), plugin, bots.Plugin, online.Plugin, fx.Populate(&server),
			fx.Supply(&space.Field{Seed: 1, Bodies: bodies}, bots.Count(botCount), online.Seats(players+1)))
		require.NoError(b, err)
		for range players {
			client, err := server.Connect(database.New(), replication.Credentials("player"))
			require.NoError(b, err)
			clients[i] = append(clients[i], client)
		}
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, room := range rooms {
			began := time.Now()
			if err := room.Step(); err != nil {
				b.Fatal(err)
			}
			took[i] += time.Since(began)
			flyAll(b, clients[i], room.Now().Tick)
		}
	}
	b.ReportMetric(float64(took[0])/float64(b.N), "ns/tick")
	b.ReportMetric(100*float64(took[1]-took[0])/float64(took[0]), "%added")
	require.Equal(b, rooms[0].DB().Count(), rooms[1].DB().Count())
	require.NoError(b, errors.Join(rooms[0].Close(), rooms[1].Close()))
}

// flyAll applies the clients' updates, and has each give a new order ten times a second.
func flyAll(b *testing.B, clients []*replication.Client, tick uint64) {
	for i, client := range clients {
		_, _, err := client.Poll()
		if turn := tick + uint64(i); err == nil && turn%6 == 0 {
			err = replication.Send(b.Context(), client, ships.Helm{Course: float64(turn * turn % 7), Thrust: true, Fire: turn%12 == 0})
		}
		require.NoError(b, err)
	}
}

// An operation is one entity's whole way from one room to another, each of n entities, until it is durable there.
func BenchmarkHandOff(b *testing.B) {
	for _, n := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprintf("room/n=%d", n), func(b *testing.B) {
			store, ctx, name := bolt.File(filepath.Join(b.TempDir(), "bank.db")), b.Context(), core.Entity().Forge("traveller")
			from, to := openBank(b, store, "north", n), openBank(b, store, "south", n)
			_, err := from.gate.Bring(ctx, name, func() error {
				from.room.DB().Spawn(database.Named(name), from.accounts.Of(account{}))
				return nil
			})
			require.NoError(b, err)
			for b.Loop() {
				require.NoError(b, from.log.Do(ctx, func() error {
					from.accounts.Update(name, func(a *account) { a.Payments++ })
					return from.gate.Send(name, to.room.Name())
				}))
				_, err := to.gate.Bring(ctx, name, nil)
				require.NoError(b, err)
				from, to = to, from
			}
			require.NoError(b, errors.Join(from.room.Close(), to.room.Close()))
			arrived, _ := from.accounts.Get(name)
			require.Equal(b, []int{b.N, n + 1, n}, []int{int(arrived.Payments), from.room.DB().Count(), to.room.DB().Count()})
		})
	}
}
