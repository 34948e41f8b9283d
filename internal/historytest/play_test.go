package historytest

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// play makes the changes that follow from a seed and the world's state.
func (w *world) play(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	acts := func(choices ...func(*rand.Rand)) {
		for range 1 + random.IntN(8) {
			if choices[random.IntN(len(choices))](random); !w.Held() {
				require.NoError(w.t, w.Check())
			}
		}
	}
	switch random.IntN(8) {
	case 0, 1:
		w.Hold()
		acts(w.change, w.change, w.write, w.writeColumns)
		w.Release()
	case 2:
		w.Together(func() { acts(w.change, w.change, w.write) })
	default:
		acts(w.change, w.change, w.write, w.writeColumns)
	}
	require.NoError(w.t, w.Check())
}

// someKey returns a living entity or a name, which may be free.
func (w *world) someKey(random *rand.Rand) core.Key {
	keys := append(slices.Collect(w.All()), someName(random))
	return keys[random.IntN(len(keys))]
}

func someName(random *rand.Rand) core.Key { return core.Entity().Forge(fmt.Sprint(random.IntN(4))) }

func (w *world) someValues(random *rand.Rand) (values []database.Value) {
	n := random.IntN(1000)
	for _, choice := range [][2]database.Value{
		{w.point.Of(point{X: int64(n)}), w.point.Without()}, {w.bag.Of(bag{[]int{n}}), w.bag.Without()},
		{w.charge.Of(charge(n)), w.charge.Without()}, {w.tag.Of(tag{}), w.tag.Without()}, {w.flag.Of(flag{}), w.flag.Without()},
	} {
		if pick := random.IntN(4); pick < len(choice) {
			values = append(values, choice[pick])
		}
	}
	return values
}

// change makes a structural change.
func (w *world) change(random *rand.Rand) {
	key, values, group := w.someKey(random), w.someValues(random), w.groups[random.IntN(len(w.groups))]
	switch random.IntN(13) {
	case 0, 1:
		w.Spawn(values...)
	case 2:
		w.Spawn(append(values, database.Named(someName(random)))...)
	case 3:
		w.SpawnMany(random.IntN(5), values...)
	case 4, 5:
		w.Edit(key, values...)
	case 6, 7:
		w.Destroy(key)
	case 8:
		group.EditMembers(values...)
	case 9:
		if random.IntN(8) == 0 {
			group.DestroyMembers()
		}
	case 10:
		w.Bind(someName(random), key)
	case 11:
		w.GetOrSpawn(someName(random), values...)
	default:
		w.charge.Remove(key)
		w.Clone(key)
	}
}

// write changes single values.
func (w *world) write(random *rand.Rand) {
	key, n := w.someKey(random), random.IntN(1000)
	switch random.IntN(5) {
	case 0:
		w.point.Set(key, point{Y: int64(n)})
		w.charge.Set(key, charge(n))
	case 1:
		if b, ok := w.bag.Ref(key); ok {
			b.Items[0]++
		}
	case 2:
		w.point.Update(key, func(p *point) { p.X += int64(n) })
	case 3:
		if w.states != nil {
			w.states.change(key, n)
		}
	default:
		if w.extra != nil {
			w.extra.Set(key, extra(n))
		}
	}
}

// writeColumns changes values in a loop, which a journal records as runs of rows.
func (w *world) writeColumns(random *rand.Rand) {
	switch random.IntN(7) {
	case 0:
		for p := range batches.New1(w.point).All() {
			p.Y++
		}
	case 1:
		batches.New1(w.point, batches.Marked(w.point)).Each(func(key core.Key, p *point) {
			if random.IntN(4) == 0 {
				p.X++
				w.point.Mark(key)
			}
		})
	case 2:
		writeAll(w.bag, random, func(b *bag) { b.Items[0]++ })
	case 3:
		writeAll(w.charge, random, func(c *charge) { *c++ })
	case 4: // a sparse term splits the columns into short runs
		batches.New2(w.point, w.bag, batches.Without(w.flag)).Each(func(_ core.Key, p *point, b *bag) {
			p.X, b.Items[0] = int64(b.Items[0]), int(p.X)
		})
	case 5: // the rows that were written move as soon as the loop ends
		batches.New1(w.point).Each(func(key core.Key, p *point) {
			if p.X--; random.IntN(8) == 0 {
				w.Edit(key, w.someValues(random)...)
			}
		})
	default:
		w.writeSomeRows(random)
	}
}

// writeAll now and then leaves its loop early.
func writeAll[T any](c *database.Component[T], random *rand.Rand, write func(*T)) {
	for _, values := range c.Columns() {
		for i := range values {
			write(&values[i])
		}
		if random.IntN(8) == 0 {
			break
		}
	}
}

// writeSomeRows writes a part of each column, so runs overlap and straddle blocks.
func (w *world) writeSomeRows(random *rand.Rand) {
	for chunk := range batches.New1(w.point, batches.ReadOnly(w.point)).Chunks() {
		rows := chunk.Rows
		rows.From += random.IntN(rows.Count())
		rows.To -= random.IntN(rows.Count())
		column := w.point.Column(rows)
		for i := range column {
			column[i].Y--
		}
	}
}
