package historytest

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

type (
	point  struct{ X, Y int64 }
	bag    struct{ Items []int }
	charge int32
	tag    struct{}
	flag   struct{}
)

func (b bag) Clone() bag { return bag{slices.Clone(b.Items)} }

// A world has a component of each sort, and subscribers that keep a copy of it.
type world struct {
	*database.DB
	t      require.TestingT
	point  *database.Component[point]
	bag    *database.Component[bag]
	charge *database.Component[charge]
	tag    *database.Component[tag]
	flag   *database.Component[flag]
	groups []*groups.Group
	checks []func()
}

func newWorld(t require.TestingT, followed bool) *world {
	db := database.New()
	w := &world{
		DB: db, t: t,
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

// advance holds that added, removing and removed alternate.
func advance(t require.TestingT, types map[core.Key]database.EventType, e database.Event) {
	require.Equal(t, types[e.Key]+1, e.Type, "%v", e)
	if types[e.Key] = e.Type; e.Type == database.Removed {
		delete(types, e.Key)
	}
}

func followValues[T any](w *world, c *database.Component[T]) {
	types, seen := map[core.Key]database.EventType{}, map[core.Key]string{}
	c.Events().Subscribe(func(e database.ValueEvent[T]) {
		if e.Type != database.Changed {
			advance(w.t, types, e.Event)
		}
		require.Equal(w.t, e.Type != database.Removed, c.Has(e.Key))
		if seen[e.Key] = fmt.Sprint(e.Value); e.Type == database.Removed {
			delete(seen, e.Key)
		}
	})
	w.checks = append(w.checks, func() { require.Equal(w.t, valuesOf(w, c.Get), seen, c.Name()) })
}

func valuesOf[T any](w *world, get func(core.Key) (T, bool)) map[core.Key]string {
	values := map[core.Key]string{}
	for key := range w.All() {
		if value, ok := get(key); ok {
			values[key] = fmt.Sprint(value)
		}
	}
	return values
}

func (w *world) followMembers(g *groups.Group) {
	types := map[core.Key]database.EventType{}
	g.Events().Subscribe(func(e database.Event) {
		advance(w.t, types, e)
		require.Equal(w.t, e.Type != database.Removed, g.Contains(e.Key))
	})
	w.checks = append(w.checks, func() {
		require.Len(w.t, types, g.Count())
		for key := range g.All() {
			require.Contains(w.t, types, key)
		}
	})
}

// describe settles, checks the subscribers, and returns all of the world's state.
func (w *world) describe() string {
	w.Settle()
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
	return text
}

// play makes the changes that follow from a seed and the world's state.
func (w *world) play(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	held := random.IntN(3) == 0
	if held {
		w.Hold()
	}
	for range 1 + random.IntN(8) {
		w.act(random)
	}
	if held {
		w.Release()
	}
}

func (w *world) act(random *rand.Rand) {
	n := random.IntN(1000)
	var values []database.Value
	for _, choice := range [][2]database.Value{
		{w.point.Of(point{X: int64(n)}), w.point.Without()}, {w.bag.Of(bag{[]int{n}}), w.bag.Without()},
		{w.charge.Of(charge(n)), w.charge.Without()}, {w.tag.Of(tag{}), w.tag.Without()}, {w.flag.Of(flag{}), w.flag.Without()},
	} {
		if pick := random.IntN(4); pick < len(choice) {
			values = append(values, choice[pick])
		}
	}
	name := core.Entity().Forge(fmt.Sprint(n % 4))
	keys := append(slices.Collect(w.All()), name)
	key, group := keys[random.IntN(len(keys))], w.groups[random.IntN(len(w.groups))]
	switch random.IntN(16) {
	case 0, 1:
		w.Spawn(values...)
	case 2:
		w.Spawn(append(values, database.Named(name))...)
	case 3:
		w.SpawnMany(n%5, values...)
	case 4, 5:
		w.Edit(key, values...)
	case 6, 7:
		w.Destroy(key)
	case 8:
		group.EditMembers(values...)
	case 9:
		if n%8 == 0 {
			group.DestroyMembers()
		}
	case 10:
		w.Bind(name, key)
	case 11:
		w.point.Set(key, point{Y: int64(n)})
		w.charge.Set(key, charge(n))
	case 12:
		if b, ok := w.bag.Ref(key); ok {
			b.Items[0]++
		}
	case 13:
		for p := range batches.New1(w.point).All() {
			p.Y++
		}
	case 14:
		batches.New1(w.point, batches.Marked(w.point)).Each(func(key core.Key, p *point) {
			p.X++
			w.point.Mark(key)
		})
	default:
		w.charge.Remove(key)
		w.Clone(key)
	}
}
