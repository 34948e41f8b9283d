package historytest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

type (
	point  struct{ X, Y int64 }
	bag    struct{ Items []int }
	charge int32
	extra  int16
	tag    struct{}
	flag   struct{}
)

func (b bag) Clone() bag { return bag{slices.Clone(b.Items)} }

// A world has a component of each sort, and subscribers that keep a copy of it.
type world struct {
	*database.DB
	*run
	point  *database.Component[point]
	bag    *database.Component[bag]
	charge *database.Component[charge]
	tag    *database.Component[tag]
	flag   *database.Component[flag]
	extra  *database.Component[extra] // nil unless a test registers it
	states *states                    // nil unless a test adds them
	groups []*groups.Group
	checks []func()
}

func newWorld(t *testing.T, followed bool) *world { return (&run{t: t}).newWorld(followed) }

func (r *run) newWorld(followed bool) *world {
	db := database.New(database.Debug(r.debug))
	w := &world{
		DB: db, run: r,
		point: database.Register[point](db), bag: database.Register[bag](db), tag: database.Register[tag](db),
		charge: database.Register[charge](db, database.Sparse()), flag: database.Register[flag](db, database.Sparse()),
	}
	w.groups = []*groups.Group{
		groups.New(db),
		groups.New(db, groups.With(w.point), groups.Without(w.tag)),
		groups.New(db, groups.With(w.charge), groups.WithAny(w.flag, w.bag)),
	}
	if followed {
		followValues(w, w.point)
		followValues(w, w.bag)
		followValues(w, w.charge)
		followValues(w, w.tag)
		followValues(w, w.flag)
		for _, g := range w.groups {
			w.followMembers(g)
		}
	}
	return w
}

func (w *world) journalOf(components ...database.AnyComponent) *database.Journal {
	journal, err := w.NewJournal()
	require.NoError(w.t, err)
	require.NoError(w.t, journal.Include(components...))
	return journal
}

func (w *world) startJournal() *database.Journal { return w.journalOf(w.point, w.bag, w.charge) }

// hear notes an event, and checks that added, removing and removed alternate.
func (w *world) hear(types map[core.Key]database.EventType, of string, e database.Event, present bool) {
	w.transcript = append(w.transcript, of+" "+e.Key.String()+" "+e.Type.String()+" "+e.Origin.String())
	if present != (e.Type != database.Removed) {
		w.t.Fatalf("%s: at %v, being present is %t", of, e, present)
	}
	if e.Type == database.Changed {
		return
	}
	if types[e.Key]+1 != e.Type {
		w.t.Fatalf("%s: %v follows %v", of, e, types[e.Key])
	}
	if types[e.Key] = e.Type; e.Type == database.Removed {
		delete(types, e.Key)
	}
}

func followValues[T any](w *world, c *database.Component[T]) {
	types, seen := map[core.Key]database.EventType{}, map[core.Key]string{}
	text := func(value T) string { return fmt.Sprint(value) }
	c.Events().Subscribe(func(e database.ValueEvent[T]) {
		w.hear(types, c.Name(), e.Event, c.Has(e.Key))
		if seen[e.Key] = text(e.Value); e.Type == database.Removed {
			delete(seen, e.Key)
		}
	})
	w.checks = append(w.checks, func() {
		if want := valuesOf(w, c, text); !maps.Equal(want, seen) {
			require.Equal(w.t, want, seen, c.Name())
		}
	})
}

func valuesOf[T, V any](w *world, c *database.Component[T], read func(T) V) map[core.Key]V {
	values := map[core.Key]V{}
	for key := range w.All() {
		if value, ok := c.Get(key); ok {
			values[key] = read(value)
		}
	}
	return values
}

func (w *world) followMembers(g *groups.Group) {
	types := map[core.Key]database.EventType{}
	g.Events().Subscribe(func(e database.Event) { w.hear(types, g.Name(), e, g.Contains(e.Key)) })
	w.checks = append(w.checks, func() {
		require.Len(w.t, types, g.Count())
		for key := range g.All() {
			if types[key] != database.Added {
				w.t.Fatalf("%s: the last that was heard of member %v is %v", g.Name(), key, types[key])
			}
		}
	})
}

// describe settles, checks the subscribers, and returns all of the world's state.
func (w *world) describe() string {
	w.Settle()
	require.NoError(w.t, w.Check())
	for _, check := range w.checks {
		check()
	}
	var image database.Image
	require.NoError(w.t, w.Capture(&image))
	text := fmt.Sprintln(w.Count(), image.Free, image.Retired, image.Names)
	for _, table := range slices.Concat(image.Tables, image.Sparse) {
		text += fmt.Sprintln(table.Keys)
		for _, column := range table.Columns {
			text += fmt.Sprintln(" ", column.Component.Name(), column.Values)
		}
	}
	for _, g := range w.groups {
		text += fmt.Sprintln(g.Count(), slices.Collect(g.All()))
	}
	if w.states != nil {
		text += w.states.String()
	}
	w.transcript = append(w.transcript, text)
	return text
}
