package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/zones/travel"
	"github.com/shoal-ecs/shoal/plugins/cluster"
)

const (
	reportSubject = "reports"
	reportEvery   = 50 * time.Millisecond
)

// A report is what a zone says of itself, in its first tick and often after.
type report struct {
	Zone, Owner         string
	Term                uint64
	Residents, Arrivals int
}

// ignoreGaps suits reports, since the next makes up for any that are lost.
var ignoreGaps = cluster.OnGap(func(cluster.Gap) {})

// reporting is the system that publishes a zone's reports to the cluster.
func reporting(owner string) fx.Option {
	newReport := func(room *app.Room, node *cluster.Node, gate *cluster.Gate, w *travel.World, reports *app.Bus[report]) app.Logic {
		var due time.Duration
		return app.Logic{
			Start: func(s *app.Scope) error {
				_, err := cluster.Publish(s.Context(), node, reportSubject, reports.Stream(), ignoreGaps)
				return err
			},
			Run: func(step core.Step) {
				if step.Elapsed >= due {
					due = step.Elapsed + reportEvery
					reports.Publish(report{room.Name(), owner, gate.Term(), w.Residents(), w.Zone().Arrivals})
				}
			},
		}
	}
	return app.System("report", newReport, app.In(app.Output))
}

// A board has the latest report of each zone.
type board struct {
	mu     sync.Mutex
	latest map[string]report
}

// follow keeps the board up to date until ctx ends or the node closes.
func (b *board) follow(ctx context.Context, node *cluster.Node) error {
	reports, err := cluster.Observe[report](ctx, node, reportSubject, ignoreGaps)
	if err == nil {
		core.Consume(ctx, reports, b.post)
	}
	return err
}

// post ignores an owner that has been replaced and has yet to find out.
func (b *board) post(r report) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if last, known := b.latest[r.Zone]; r.Term >= last.Term && (known || len(b.latest) < maxZones) {
		b.latest[r.Zone] = r
	}
	return nil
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
