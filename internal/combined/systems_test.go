package combined

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

var simulation = app.NewPlugin("simulation",
	app.System("input", func(w *world) app.Logic { return app.Task(w.input) }, app.In(app.Input)),
	app.System("fly", (*world).fly),
	app.System("mend", (*world).mend, app.Every(3)),
	app.System("die", (*world).die),
	app.System("crown", (*world).crown),
	app.System("mourn", (*world).mourn, app.Every(4)),
	app.System("wake", (*world).wake),
	app.System("shoot", (*world).shoot, app.In(app.PostUpdate)),
	app.System("rest", (*world).rest),
	app.System("cheer", (*world).cheer),
	app.System("lose", (*world).lose),
	app.System("rules", (*world).rules),
)

// input depends on the seed and the tick alone, but picks entities by their place
// in the world's order, so any difference in that spreads.
func (w *world) input(step core.Step) {
	dice := rand.New(rand.NewPCG(w.seed, step.Tick))
	for w.Count() < 12 {
		w.spawn(dice)
	}
	if dice.IntN(2) == 0 { // as inside a loop
		w.Hold()
		defer w.Release()
	}
	for range dice.IntN(6) {
		if keys := slices.Collect(w.All()); len(keys) != 0 {
			w.act(dice, keys[dice.IntN(len(keys))], keys[dice.IntN(len(keys))])
		}
	}
}

func somewhere(dice *rand.Rand) vec { return vec{dice.Float64()*20 - 10, dice.Float64()*20 - 10} }

func (w *world) spawn(dice *rand.Rand, more ...database.Value) {
	w.Spawn(append(more, w.health.Of(Health(1+dice.IntN(fullHealth))), w.scars.Of(0),
		w.space.Local().Of(transforms.Transform2D{Position: somewhere(dice), Rotation: dice.Float64()}))...)
}

func (w *world) act(dice *rand.Rand, key, other core.Key) {
	switch now := w.line.Now(); dice.IntN(24) {
	case 0:
		w.spawn(dice, w.tree.Under(key))
	case 1:
		if w.Count() < 24 {
			w.tree.Clone(key)
		}
	case 2:
		w.DestroyMany([]core.Key{key, other})
	case 3:
		w.note("adopt", key, w.tree.SetParent(key, other) == nil)
	case 4:
		w.note("reparent", key, w.space.Reparent(key, other) == nil)
	case 5:
		w.tree.RemoveParent(key)
	case 6, 7:
		w.aims.Link(key, other, Aims{})
	case 8:
		w.asleep.Set(key, Asleep{})
	case 9:
		w.space.Local().Remove(key)
	case 10:
		w.space.Local().Set(key, transforms.Transform2D{Position: somewhere(dice)})
	case 11:
		require.NoError(w.t, w.space.Queue().Push(key, dice.Uint64N(9), transforms.Transform2D{Position: somewhere(dice)}))
		w.space.Queue().Apply()
	case 12, 13, 14:
		w.body.Set(key, Body{timeline.Motion(now, somewhere(dice), somewhere(dice)), timeline.Polynomial(now, 0, 1+dice.Float64())})
	case 15:
		w.note("follow", key, w.charge.Follow(key, w.charge.Of(other), timeline.InRate, 0.5) == nil)
	case 16:
		w.aims.Unlink(key, other)
	case 17:
		w.body.Remove(key)
	case 18:
		w.travel(key)
	case 19:
		w.swarm.Add(transforms.Transform2D{Position: somewhere(dice)})
	case 20:
		for spark, t := range w.swarm.All() {
			if t.Position[0] += 3; t.Position[0] > 10 {
				w.swarm.Remove(spark)
			}
		}
	default:
		w.health.Set(key, Health(dice.IntN(fullHealth)))
	}
}

// travel takes a subtree out of the world and brings it back, under new keys.
func (w *world) travel(root core.Key) {
	if w.Held() {
		return
	}
	parcel, err := w.Export(slices.Collect(w.tree.Subtree(root)))
	require.NoError(w.t, err)
	w.Destroy(root)
	keys, err := w.Import(parcel)
	require.NoError(w.t, err)
	w.note("travel", keys[0], root)
}

func (w *world) hurt(key core.Key) {
	if h, ok := w.health.Ref(key); ok {
		*h--
	}
}

func (w *world) fly() app.Logic {
	flying := batches.New2(w.space.Local(), w.body, batches.ReadOnly(w.body), batches.Without(w.asleep))
	return flying.System(func(_ *batches.Pass, _ core.Key, local *transforms.Transform2D, b *Body) {
		local.Position = b.Path.At(w.line.Now())
	})
}

func (w *world) mend() app.Logic {
	return w.mendAnd(func(key core.Key) { w.note("mend", key) })
}

// mendAnd heals the leaders, and calls then for each that needed it.
func (w *world) mendAnd(then func(core.Key)) app.Logic {
	mending := batches.New1(w.health, batches.With(w.place), batches.Marked(w.health))
	return mending.System(func(_ *batches.Pass, key core.Key, h *Health) {
		if *h < fullHealth {
			*h++
			w.health.Mark(key)
			then(key)
		}
	})
}

func (w *world) die() app.Logic {
	return reactive.ToData(w.living, reactive.Values(w.health), func(key core.Key, h Health) {
		if h <= 0 {
			w.note("die", key)
			w.Destroy(key)
		}
	})
}

func (w *world) crown() app.Logic {
	return reactive.Lifecycle(w.leaders, func(key core.Key) { w.note("crown", key) }, func(key core.Key) { w.note("depose", key) })
}

func (w *world) mourn() app.Logic {
	last := reactive.Keep(w.health)
	return reactive.Teardown(w.worn, func(key core.Key) {
		h, ok := last.Get(key)
		w.note("mourn", key, h, ok)
	}, reactive.Collect(last))
}

func (w *world) wake() app.Logic {
	nap := reactive.PerMember(func(core.Key) reactive.Trigger[int] { return reactive.Interval(7 * tick) })
	return reactive.ToEntity(w.living, nap, func(key core.Key) {
		if w.asleep.Remove(key) {
			w.note("wake", key)
		}
	})
}

func (w *world) shoot() app.Logic {
	return reactive.ToGroup(w.leaders, reactive.Interval(2*tick), func(key core.Key, _ int) {
		from, _ := w.space.Kine(key).Position()
		for _, hit := range w.amongWorn.AppendWithin(nil, from, reach) {
			if hit.Key != key && !w.aims.Has(key, hit.Key) {
				w.note("shoot", hit.Key, key, hit.Distance)
				w.aims.Link(key, hit.Key, Aims{})
				w.hurt(hit.Key)
			}
		}
	})
}

func (w *world) rest() app.Logic {
	return reactive.ToEntity(w.eastern, reactive.Changes(w.space.World(), w.wear).Debounce(3*tick), func(key core.Key) { w.note("rest", key) })
}

func (w *world) cheer() app.Logic {
	return reactive.ToEvent(reactive.On(w.total.Stream()), func(total float64) { w.note("cheer", core.Key{}, total) })
}

func (w *world) lose() app.Logic {
	return reactive.ToEvent(reactive.On(w.aims.Unlinked()), func(e relations.Event[Aims]) { w.note("lose", e.Source, e.Target) })
}

// balance stands for something outside the world, which a rewind must also undo.
func (w *world) balance() app.Logic {
	return reactive.Lifecycle(w.worn, func(key core.Key) {
		assert.False(w.t, w.setUp[key], "a second setup of %v", key)
		w.setUp[key] = true
	}, func(key core.Key) {
		assert.True(w.t, w.setUp[key] && w.health.Has(key), "a teardown of %v with no setup, or no data", key)
		delete(w.setUp, key)
	}, reactive.AllOrigins())
}

func (w *world) rules() app.Logic {
	path := func(c *timeline.Case, member int) timeline.Vector[vec] {
		b, _ := timeline.Read(c, member, w.body)
		return b.Path
	}
	ended := func(what string) func(timeline.Event) {
		return func(e timeline.Event) { w.note(what, e.Key(0), e.Key(1), e.Left) }
	}
	return timeline.System(timeline.Rule{
		Name: "graze", For: timeline.Cases(w.bodies, w.bodies),
		Near: timeline.Grid[vec]{Cell: reach, Body: func(c *timeline.Case) (timeline.Vector[vec], float64) { return path(c, 0), reach / 2 }},
		Predict: func(c *timeline.Case) timeline.Prediction {
			return path(c, 0).Within(path(c, 1), timeline.Constant(reach))
		},
		Begin: func(e timeline.Event) {
			w.note("graze", e.Key(0), e.Key(1))
			w.hurt(e.Key(1))
		},
		End: ended("part"),
	}, timeline.Rule{
		Name: "turn", For: timeline.Cases(w.bodies),
		Predict: func(c *timeline.Case) timeline.Prediction {
			return path(c, 0).Beyond(timeline.Motion(0, vec{}), timeline.Constant(15))
		},
		Begin: func(e timeline.Event) {
			w.note("turn", e.Key(0))
			b, _ := w.body.Ref(e.Key(0))
			b.Path = b.Path.WithRate(e.At, b.Path.At(e.At).Mul(-1))
		},
	}, timeline.Rule{
		Name: "glow", For: timeline.Cases(w.worn, w.leaders),
		Predict: func(c *timeline.Case) timeline.Prediction {
			b, _ := timeline.Read(c, 0, w.body)
			place, _ := timeline.Read(c, 1, w.place)
			return b.Charge.Above(timeline.Constant(float64(place) / 3)).Shift(time.Millisecond)
		},
		Begin: func(e timeline.Event) { w.note("glow", e.Key(0), e.Key(1)) },
		End:   ended("fade"),
	})
}
