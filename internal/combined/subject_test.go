package combined

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

type (
	// A Serial tells an entity in the mirror, which never sees the server's keys.
	Serial int
	// Cargo has memory that copies must not share, and a key to be translated.
	Cargo struct {
		Items  []int
		Friend core.Key
	}
)

func (c Cargo) Clone() Cargo {
	cloneProbe.Load().pass(inClone, core.Key{})
	return Cargo{slices.Clone(c.Items), c.Friend}
}

const rememberedTicks = 12

// A subject is the room that is held to a model, with a client that mirrors it.
type subject struct {
	*world
	*mirror
	serial   *database.Component[Serial]
	cargo    *database.Component[Cargo]
	owner    *database.Component[replication.Owner]
	sleepers *groups.Group
	rousable *batches.Batch1[Health]
	census   *batches.Batch2[Serial, Cargo]
	blank    []byte // a snapshot from before the first tick

	onArrival func() // called once, when logic next hears that an entity has arrived
	counter   counter
	journal   *database.Journal // a second one, beside the timeline's; often nil
	shadow    *shadow           // often nil
	late      []lateObject
	likes     *relations.Relation[Likes] // nil until a callback declares it
}

// openSubject leaves it to the dice which components are sparse. The room has run
// for as many ticks as its client took to join.
func openSubject(t *testing.T, dice *rand.Rand, probed bool, input func(core.Step)) *subject {
	storage := func() []database.ComponentOption {
		return []database.ComponentOption{database.Sparse()}[:dice.IntN(3)/2]
	}
	s, aims := new(subject), relations.Stored(storage()...)
	rate := []int{10, 5, 5, 2}[dice.IntN(4)]
	var server *replication.Server
	start(t,
		app.Component[Health](storage()...), app.Component[Wear](storage()...), app.Component[Place](storage()...),
		app.Component[Cargo](storage()...), app.Component[Body](storage()...), app.Component[Asleep](database.Sparse()),
		fx.Invoke(func(db *database.DB) { relations.Many[Aims](db, aims) }),
		replication.Plugin(mirrored, replication.SendRate(rate), replication.Timeout(time.Hour)), fx.Populate(&server),
		app.CascadeLimit(cascadeLimit), fx.Invoke(s.attach), s.systems(input))
	if s.subscribeWitnesses(); probed {
		s.subscribeProbe()
	}
	s.counter.probe = &s.probe
	_, err := s.AddState("counter", &s.counter)
	require.NoError(t, err)
	s.blank, err = snapshots.Marshal(s.DB)
	require.NoError(t, err)
	require.NoError(t, s.line.Remember(rememberedTicks*tick, s.serial, s.health, s.scars, s.space.Local(), s.cargo, s.owner))
	if dice.IntN(3) == 0 { // which need not be remembered, but may be
		require.NoError(t, s.line.Remember(rememberedTicks*tick, s.wear, s.place, s.space.World()))
	}
	if dice.IntN(4) == 0 {
		s.journal = s.newJournal()
	}
	if dice.IntN(2) == 0 {
		s.shadow = s.newShadow()
	}
	s.mirror = openMirror(s.world, server, interests[dice.IntN(len(interests))])
	return s
}

func (s *subject) attach(w *world) {
	s.world = w
	s.serial, s.cargo = database.Register[Serial](w.DB), database.Register[Cargo](w.DB)
	s.owner = database.Register[replication.Owner](w.DB)
	s.sleepers = groups.New(w.DB, groups.With(w.asleep))
	s.rousable = batches.New1(w.health, batches.With(w.asleep), batches.Without(s.cargo))
	s.census = batches.New2(s.serial, s.cargo, batches.Optional(s.cargo), batches.ReadOnly(s.serial, s.cargo))
}

func (s *subject) close() {
	s.leave()
	failure := s.room.Err() // which the trial has judged already
	require.Equal(s.t, fmt.Sprint(failure), fmt.Sprint(s.room.Close()))
	s.checkBalance()
}

// systems are what model.edit, model.settle, model.burn and model.update foretell.
func (s *subject) systems(input func(core.Step)) *app.Plugin {
	system := func(name string, logic func() app.Logic, options ...app.SystemOption) fx.Option {
		return app.System(name, func(*world) app.Logic { return logic() }, options...)
	}
	return app.NewPlugin("subject",
		system("input", func() app.Logic { return app.Task(input) }, app.In(app.Input)),
		system("drift", s.drift),
		system("mend", func() app.Logic { return s.mendAnd(func(core.Key) {}) }, app.Every(mendTicks)),
		system("nap", s.nap),
		system("recover", s.recover),
		system("suffer", s.suffer),
		system("greet", s.greet),
		system("burn", s.burn))
}

func (s *subject) scar(mark Scars) func(core.Key) {
	return func(key core.Key) {
		if scars, ok := s.scars.Ref(key); ok {
			*scars += mark
		}
	}
}

func (s *subject) drift() app.Logic {
	lit := batches.New1(s.space.Local(), batches.With(s.body), batches.Without(s.asleep))
	return lit.System(func(_ *batches.Pass, _ core.Key, local *transforms.Transform2D) { local.Position[0]++ })
}

func (s *subject) nap() app.Logic {
	alarm := reactive.PerMember(func(core.Key) reactive.Trigger[int] { return reactive.Interval(napTicks * tick) })
	return reactive.ToEntity(s.sleepers, alarm, func(key core.Key) { s.asleep.Remove(key) })
}

func (s *subject) recover() app.Logic {
	return reactive.ToEntity(s.living, reactive.Changes(s.health).Debounce(restTicks*tick), s.scar(scarRested))
}

func (s *subject) suffer() app.Logic {
	scar := s.scar(scarWritten)
	return reactive.ToData(s.living, reactive.Values(s.health), func(key core.Key, h Health) {
		if scar(key); h == 0 {
			s.Destroy(key)
		}
	})
}

func (s *subject) greet() app.Logic {
	return reactive.Lifecycle(s.awake, s.scar(scarSetUp), s.scar(scarTornDown))
}

// fuse returns a charge that turns positive in the middle of a tick.
func fuse(due uint64) Body {
	return Body{Charge: timeline.Polynomial(time.Duration(due)*tick-tick/2, 0, 1)}
}

func (s *subject) burn() app.Logic {
	return timeline.System(timeline.Rule{
		Name: "burn", For: timeline.Cases(s.awake),
		Predict: func(c *timeline.Case) timeline.Prediction {
			b, _ := timeline.Read(c, 0, s.body)
			return b.Charge.Above(timeline.Constant(0))
		},
		Begin: func(e timeline.Event) {
			h, _ := s.health.Get(e.Key(0))
			s.Edit(e.Key(0), s.health.Of(h/2), s.body.Without())
		},
	})
}

func (p pose) position() vec { return vec{float64(p.x), float64(p.y)} }

func (p pose) transform() transforms.Transform2D {
	t := transforms.Transform2D{Position: p.position(), Scale: vec{1, 1}}
	if p.mirrored {
		t.Scale[0] = -1
	}
	return t
}
