package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/zones/travel"
	"github.com/shoal-ecs/shoal/plugins/cluster"
)

const reportEvery = 50 * time.Millisecond

// A report is what a zone says of itself, in its first tick and often after. The next
// makes up for one that is lost, so they go by plain NATS and are not stored.
type report struct {
	Zone, Owner         string
	Term                uint64
	Residents, Arrivals int
}

func reportSubject(namespace string) string { return namespace + ".reports" }

// reporting is the system that sends a zone's reports. It observes them, so that the
// loop never waits for the network.
func reporting(conn *nats.Conn, namespace, owner string) fx.Option {
	send := func(r report) error {
		data, err := json.Marshal(r)
		if err == nil && conn.IsConnected() { // or it would be kept, and sent when it is stale
			_ = conn.Publish(reportSubject(namespace), data)
		}
		return err
	}
	return app.System("report", func(room *app.Room, w *travel.World, gate *cluster.Gate, reports *app.Bus[report]) app.Logic {
		var due time.Duration
		return app.Logic{
			Start: func(s *app.Scope) error {
				core.Consume(s.Context(), reports.Stream().Observe(s.Context()), send)
				return nil
			},
			Run: func(step core.Step) {
				if step.Elapsed >= due {
					due = step.Elapsed + reportEvery
					reports.Publish(report{room.Name(), owner, gate.Term(), w.Residents(), w.Zone().Arrivals})
				}
			},
		}
	}, app.In(app.Output))
}

// A board has the latest report of each zone.
type board struct {
	mu     sync.Mutex
	latest map[string]report
}

// post ignores an owner that has been replaced and has yet to find out.
func (b *board) post(message *nats.Msg) {
	var r report
	if json.Unmarshal(message.Data, &r) != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if last, known := b.latest[r.Zone]; r.Term >= last.Term && (known || len(b.latest) < maxZones) {
		b.latest[r.Zone] = r
	}
}

func (b *board) zone(number int) report {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latest[travel.ZoneName(number)]
}

func (b *board) all() []report {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.SortedFunc(maps.Values(b.latest), func(a, b report) int { return strings.Compare(a.Zone, b.Zone) })
}

func (b *board) handOffs() (total int) {
	for _, r := range b.all() {
		total += r.Arrivals
	}
	return total
}
