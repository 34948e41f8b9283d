package combined

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

var mirrored = replication.Schema{
	replication.Public[Serial](),
	replication.Public[Health](),
	replication.Public[Asleep](),
	replication.Public[Cargo](),
	replication.Public[Place](),
	replication.Public[transforms.World2D](),
	replication.OwnerOnly[Scars](),
}

// An interest is what a client is shown, and what the model says that is.
type interest struct {
	of    func(*world) replication.Interest
	picks func(*entity) bool
}

var interests = []interest{
	{func(*world) replication.Interest { return replication.Everything() }, func(*entity) bool { return true }},
	{func(w *world) replication.Interest { return replication.Among(w.awake) }, (*entity).awake},
	{func(w *world) replication.Interest { return replication.Among(w.worn) }, (*entity).worn},
}

// A mirror is a client on a real socket.
type mirror struct {
	client   *replication.Client
	leave    func()
	interest interest
	awaited  int // updates that the server has composed, and the client has not applied
}

func openMirror(w *world, server *replication.Server, shown interest) *mirror {
	m := &mirror{interest: shown}
	// A server skips a client that is behind, and asks its interests only if it does not.
	server.Show(shown.of(w), replication.Chosen(func(replication.ID, func(core.Key)) { m.awaited++ }))
	m.client, m.leave = join(w.t, w.room, server, mirrored)
	m.awaited--

	// From a tick with an update, the later ones fall alike in every run.
	for _, err := m.catchUp(w.t.Context()); m.awaited == 0; err = w.room.Step() {
		require.NoError(w.t, err)
	}
	_, err := m.catchUp(w.t.Context())
	require.NoError(w.t, err)
	return m
}

// catchUp returns the last of the updates that were on their way.
func (m *mirror) catchUp(ctx context.Context) (last replication.Update, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; m.awaited > 0 && err == nil; m.awaited-- {
		last, err = m.client.Next(ctx)
	}
	return last, err
}

// checkMirror holds the client's world to the model, if it was sent an update in
// this tick.
func (tr *trial) checkMirror() {
	if tr.awaited == 0 {
		return
	}
	update, err := tr.catchUp(tr.t.Context())
	must(err)
	tr.tally.updates++
	m, db, me := tr.model, tr.client.DB(), uint64(tr.client.ID())
	expect("the mirror's tick", core.Key{}, update.Tick, m.tick)

	serial, cargo := database.Register[Serial](db), database.Register[Cargo](db)
	health, asleep, scars := database.Register[Health](db), database.Register[Asleep](db), database.Register[Scars](db)
	place, placed := database.Register[Place](db), database.Register[transforms.World2D](db)
	images := tr.images
	clear(images)
	for key := range db.All() {
		number, _ := serial.Get(key)
		images[number] = key
	}
	leaders, shown := m.leaders(), 0
	for i := range m.entities {
		e := &m.entities[i]
		owned := e.is(withOwner) && e.owner == me
		image, seen := images[e.serial]
		if expect("being in the mirror", e.key, seen, owned || tr.interest.picks(e)); !seen {
			continue
		}
		shown++
		var friend core.Key
		if f := m.find(e.friend); f != nil {
			friend = images[f.serial]
		}
		expectValue(health, image, e.health, e.is(withHealth))
		expectValue(asleep, image, Asleep{}, e.is(withAsleep))
		expectValue(scars, image, e.scars, owned)
		expectCargo(cargo, image, e, friend)
		expectPlace(place, image, placeAmong(leaders, e.key))
		expectPose(placed, image, m.placed(e.key), e.is(withLocal))
	}
	expect("the mirror's count", core.Key{}, db.Count(), shown)
}
