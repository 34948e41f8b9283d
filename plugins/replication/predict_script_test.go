package replication_test

import (
	"encoding/json"
	"math"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// A scriptedDuel is a duel whose client is the JavaScript one, in node, on the room's clock.
type scriptedDuel struct {
	*duel
	to    *json.Encoder
	from  *json.Decoder
	frame struct {
		Sent                [][]byte
		Entities            []drawn
		Sounds, Corrections int
	}
}

type drawn struct {
	Label    Label
	Position Position
	Owner    replication.Owner
	Bolt     *struct{ X float64 }
}

func newScriptedDuel(t *testing.T, options ...replication.Option) *scriptedDuel {
	node := exec.CommandContext(t.Context(), lookFor(t, "node"), "testdata/predict.mjs")
	in, err := node.StdinPipe()
	require.NoError(t, err)
	out, err := node.StdoutPipe()
	require.NoError(t, err)
	node.Stderr = t.Output()
	require.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() }) // the test's context has ended it

	d := &scriptedDuel{duel: newDuelServer(t, options...), to: json.NewEncoder(in), from: json.NewDecoder(out)}
	d.client, err = d.server.Connect(database.New(), replication.Delayed(oneWay, jitter))
	require.NoError(t, err)
	d.hero = d.spawn("hero", d.pos.Of(Position{}), d.ownedBy(d.client.ID()))
	d.draw(map[string]any{"welcome": d.client.Welcome()})
	d.play(second, Controls{})
	return d
}

func (d *scriptedDuel) draw(frame map[string]any) {
	frame["now"] = (2*oneWay + d.room.Uptime() + d.room.Pace().Delta/2).Seconds() * 1000
	require.NoError(d.t, d.to.Encode(frame))
	d.frame.Sent, d.frame.Entities = nil, nil
	require.NoError(d.t, d.from.Decode(&d.frame))
}

func (d *scriptedDuel) play(ticks int, controls Controls) {
	for range ticks {
		d.tick()
		d.draw(map[string]any{"messages": d.client.Exchange(nil), "controls": controls})
		require.Empty(d.t, d.client.Exchange(d.frame.Sent))
	}
}

func (d *scriptedDuel) shown(label string) Position {
	i := slices.IndexFunc(d.frame.Entities, func(e drawn) bool { return e.Label.Text == label })
	require.GreaterOrEqual(d.t, i, 0)
	return d.frame.Entities[i].Position
}

func (d *scriptedDuel) bolts() (xs []float64) {
	for _, e := range d.frame.Entities {
		if e.Bolt != nil {
			xs = append(xs, e.Bolt.X)
		}
	}
	return xs
}

func TestTheScriptPredictsAndInterpolates(t *testing.T) {
	d := newScriptedDuel(t)
	targets, _ := d.addTarget()
	d.play(3*second, Controls{})
	uneven := 0
	for i := range 5 * second {
		controls, before, target := Controls{X: math.Sin(float64(i)), Y: math.Cos(float64(i))}, d.shown("hero"), d.shown("target")
		d.play(1, controls)
		require.InDelta(t, before.X+controls.X, d.shown("hero").X, 1e-6, "tick %d", i)
		if step := d.shown("target").X - target.X; step < 1.49 || step > 2.21 {
			uneven++
		}
	}
	d.play(second, Controls{})
	assert.LessOrEqual(t, uneven, 2)
	require.Zero(t, d.frame.Corrections)

	p, _ := d.pos.Ref(d.hero)
	want := p.Y + 18
	p.Y = want
	d.play(1, Controls{Fire: true})
	for i := 1; i < second/2; i++ {
		before := d.shown("hero")
		require.Equal(t, []float64{float64(i)}, d.bolts())
		d.play(1, Controls{X: float64(i % 2)})
		require.InDelta(t, before.Y+1, d.shown("hero").Y, 1.02, "a ninth of the error in a tick")
	}
	d.play(second, Controls{})
	assert.InDelta(t, want, d.shown("hero").Y, 0.01)
	assert.Equal(t, []int{1, 1}, []int{d.frame.Sounds, d.frame.Corrections})

	database.Register[Reload](d.db).Set(d.hero, Reload{1000})
	d.play(1, Controls{Fire: true})
	require.Len(t, d.bolts(), 1)
	d.play(second/2-3, Controls{})
	assert.Empty(t, d.bolts(), "the server has refused it")

	past, hits := replication.NewHistory(d.server, targets, d.pos, xy), 0
	app.BusOf[replication.From[Controls]](d.db).Stream().Subscribe(func(e replication.From[Controls]) {
		for range past.Within(e.Client, e.Input.X, 0, 0.1) {
			hits++
		}
	})
	d.play(second, Controls{})
	for range 10 {
		d.play(1, Controls{X: d.shown("target").X})
		d.play(6, Controls{})
	}
	d.play(second, Controls{})
	assert.Equal(t, 10, hits)
}

func FuzzStampedInput(f *testing.F) {
	f.Add([]byte{9, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, []byte{1, 0, 1})
	f.Fuzz(func(t *testing.T, first, next []byte) {
		d, published := newDuelServer(t), 0
		client, err := d.server.Connect(database.New())
		require.NoError(t, err)
		app.BusOf[replication.From[Controls]](d.db).Stream().Subscribe(func(e replication.From[Controls]) {
			published++
			require.InDelta(t, 250e6, d.room.Now().Elapsed-d.server.Seen(e.Client), 250e6)
		})
		client.Exchange([][]byte{append([]byte{0, 2}, first...), append([]byte{0, 2}, next...)})
		for tick := range 12 {
			d.tick()
			require.LessOrEqual(t, published, tick+1)
		}
	})
}

func TestAnInheritedOwnerIsNotPredicted(t *testing.T) {
	check := func(t *testing.T, d *duel, play func(int, Controls), shown func(string) Position) {
		cape := d.spawn("cape", d.pos.Of(Position{X: 3}), relations.HierarchyOf(d.db).Under(d.hero))
		for range 2 {
			play(second, Controls{})
			p, _ := d.pos.Get(cape)
			play(second, Controls{X: 1})
			require.InDelta(t, p.X, shown("cape").X, 0.016)

			play(second, Controls{}) // until no movement is in flight
			d.db.Edit(cape, d.ownedBy(d.client.ID()))
			play(second, Controls{})
			play(1, Controls{X: 1})
			require.InDelta(t, p.X+1, shown("cape").X, 0.016, "with an Owner of its own, it is predicted")
			play(second, Controls{})
			database.Register[replication.Owner](d.db).Remove(cape)
		}
		play(second, Controls{})
	}
	t.Run("Go", func(t *testing.T) {
		d := newDuel(t, replication.InheritOwner())
		check(t, d, d.play, d.shown)
		assert.Zero(t, d.predictor.Corrections())
		owner, _ := database.Register[replication.Owner](d.mirror.db).Get(d.mirror.labelled()["cape"])
		assert.Equal(t, d.client.ID(), owner.Client)
	})
	t.Run("JavaScript", func(t *testing.T) {
		d := newScriptedDuel(t, replication.InheritOwner())
		check(t, d.duel, d.play, d.shown)
		assert.Zero(t, d.frame.Corrections)
		require.Len(t, d.frame.Entities, 2)
		assert.Equal(t, d.client.ID(), d.frame.Entities[1].Owner.Client)
	})
	t.Run("a client that cannot predict", func(t *testing.T) {
		schema := append(replication.Schema{replication.Input[Controls]().EachTick()}, talking...)
		h := newHostOf(t, schema, app.Manual(), nil, replication.InheritOwner(), replication.AlsoAccept(talking))
		ann, err := h.dialWith(talking)
		require.NoError(t, err)
		h.spawn("cape", relations.HierarchyOf(h.db).Under(h.spawn("hero", h.ownedBy(ann.ID()))))
		h.send(ann.guest)
		owner, _ := database.Register[replication.Owner](ann.db).Get(ann.labelled()["cape"])
		assert.Equal(t, ann.ID(), owner.Client)
	})
}
