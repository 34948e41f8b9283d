package main

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// graphPlugin keeps an entity for each package, linked to those that it imports.
var graphPlugin = app.NewPlugin("graph",
	app.Provide(newGraph),
	app.System("graph.load", func(g *graph, l listing) app.Logic {
		return app.Task(func(core.Step) { g.load(l) })
	}, app.In(app.Startup)),
)

type (
	// A source is a package to build.
	source struct {
		Path  string
		Bytes int64
		Stamp string // see listing.stamp
	}
	imports struct{}
	built   struct{}
	failed  struct{}
)

// Transient leaves failures out of saves, so that the next run tries those packages again.
func (failed) Transient() {}

type graph struct {
	db      *database.DB
	source  *database.Component[source]
	built   *database.Component[built]
	failed  *database.Component[failed]
	imports *relations.Relation[imports]

	packages, builtPackages, failedPackages *groups.Group
	// ready has the packages that can be built now, or are being built.
	ready *computeds.Group
}

func newGraph(db *database.DB, s *database.Component[source], b *database.Component[built], f *database.Component[failed]) *graph {
	g := &graph{
		db: db, source: s, built: b, failed: f, imports: relations.Many[imports](db),
		packages:       groups.New(db, groups.With(s)),
		builtPackages:  groups.New(db, groups.With(b)),
		failedPackages: groups.New(db, groups.With(f)),
	}
	unfinished := groups.New(db, groups.With(s), groups.Without(b, f))
	g.ready = computeds.HavingAll(unfinished, g.imports.ToTargets(), g.builtPackages)
	return g
}

func keyOf(path string) core.Key { return core.Entity().Forge(path) }

func (g *graph) sourceOf(key core.Key) source {
	s, _ := g.source.Get(key)
	return s
}

// load makes the world agree with a listing. It keeps a restored package whose stamp is still the
// same. The stamp covers the imports, so all that such a package links to is kept too.
func (g *graph) load(l listing) {
	stamps := map[string]string{}
	for _, p := range l {
		stamps[p.ImportPath] = p.stamp
	}
	for key := range g.packages.All() {
		if s := g.sourceOf(key); s.Stamp != stamps[s.Path] {
			g.db.Destroy(key)
		}
	}
	for _, p := range l {
		if g.db.Alive(keyOf(p.ImportPath)) {
			continue
		}
		values := []database.Value{database.Named(keyOf(p.ImportPath)), g.source.Of(source{p.ImportPath, p.bytes, p.stamp})}
		for _, path := range p.Imports {
			values = append(values, g.imports.To(keyOf(path), imports{}))
		}
		g.db.Spawn(values...)
	}
}
