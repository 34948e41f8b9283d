package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/zones/travel"
	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// onEachBroker runs a benchmark on the embedded server, which syncs every write, and
// on three servers with NATS's defaults, which do not.
func onEachBroker(b *testing.B, run func(b *testing.B, natsFlag string)) {
	b.Run("embedded", func(b *testing.B) { run(b, "-nats=") })
	b.Run("three-servers", func(b *testing.B) { run(b, "-nats="+startNATS(b, 3).url) })
}

// startWith returns once travellers have arrived in every zone.
func startWith(b *testing.B, args ...string) (context.Context, *trial) {
	ctx, r := connectWith(b, args...)
	require.NoError(b, r.start(ctx))
	t := newTrial(r, nil)
	require.NoError(b, t.awaitTravel(ctx, r.Travellers))
	return ctx, t
}

// Four zones in three processes, at 60 ticks a second, with 4,000 travellers who never
// rest. Each has two bags.
func BenchmarkHandOffRate(b *testing.B) {
	onEachBroker(b, func(b *testing.B, natsFlag string) {
		ctx, t := startWith(b, natsFlag, "-travellers=4000", "-stay=0")
		before := t.board.handOffs()
		for b.Loop() {
			require.NoError(b, sleep(ctx, time.Second))
		}
		b.ReportMetric(float64(t.board.handOffs()-before)/b.Elapsed().Seconds(), "hand-offs/s")
		b.ReportMetric(0, "ns/op")
	})
}

// One traveller goes to and fro between two rooms, and leaves each in the tick that it
// arrives in. The rooms share a process, but reach each other only through NATS.
func BenchmarkHandOffLatency(b *testing.B) {
	measure := func(pace fx.Option) func(*testing.B, string) {
		return func(b *testing.B, natsFlag string) {
			ctx, r := connectWith(b, natsFlag, "-zones=2", "-travellers=1", "-stay=0")
			node, err := r.join(ctx)
			require.NoError(b, err)
			defer node.Close()
			arrived, stop := make(chan struct{}), make(chan struct{})
			defer close(stop)
			tell := app.System("tell", func(arrivals *app.Bus[cluster.Arrived]) app.Logic {
				arrivals.Stream().Subscribe(func(cluster.Arrived) {
					select {
					case arrived <- struct{}{}:
					case <-stop:
					}
				})
				return app.Task(func(core.Step) {})
			})
			for _, zone := range []int{1, 0} {
				room, err := r.open(ctx, node, zone, pace, travel.Plugin, populating(r.Plan, zone), tell)
				require.NoError(b, err)
				room.Wake()
			}
			<-arrived
			for b.Loop() {
				<-arrived
			}
			reportMilliseconds(b)
		}
	}
	b.Run("on-demand", func(b *testing.B) { onEachBroker(b, measure(app.OnDemand())) })
	b.Run("60-ticks", func(b *testing.B) { onEachBroker(b, measure(app.TickRate(60))) })
}

// From the moment that a process is killed, or told to stop, until another has reported
// a tick of its zone.
func BenchmarkFailOver(b *testing.B) {
	measure := func(f fault, lease string) func(*testing.B, string) {
		return func(b *testing.B, natsFlag string) {
			ctx, t := startWith(b, natsFlag, "-zones=2", "-lease="+lease)
			for b.Loop() {
				b.StopTimer()
				// The newest process must have watched for a lease before it takes a room.
				require.NoError(b, sleep(ctx, t.leases(1, 1.25)))
				was, at := t.board.zone(0), t.ownerOf(0)
				victim := t.children[at]
				b.StartTimer()
				if f == kill {
					victim.kill()
				} else {
					victim.askToStop()
				}
				for t.board.zone(0).Term == was.Term {
					require.NoError(b, sleep(ctx, time.Millisecond))
				}
				b.StopTimer()
				<-victim.done
				require.NoError(b, t.replace(at))
				b.StartTimer()
			}
			reportMilliseconds(b)
		}
	}
	b.Run("kill-10s-lease", func(b *testing.B) { onEachBroker(b, measure(kill, "10s")) })
	b.Run("kill-1s-lease", func(b *testing.B) { onEachBroker(b, measure(kill, "1s")) })
	b.Run("clean-stop", func(b *testing.B) { onEachBroker(b, measure(stop, "1s")) })
}

func reportMilliseconds(b *testing.B) {
	b.ReportMetric(1000*b.Elapsed().Seconds()/float64(b.N), "ms/op")
	b.ReportMetric(0, "ns/op")
}
