package snapshots_test

import (
	"flag"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestMain(m *testing.M) {
	if folder := os.Getenv(childFolder); folder != "" {
		saveUntilKilled(folder)
	}
	if folder := os.Getenv(holderFolder); folder != "" {
		holdUntilKilled(folder)
	}
	// The command line is parsed later, and so can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

type (
	Asleep struct{}
	// A Pack has a bit of everything that is not pointer-free.
	Pack struct {
		Label  string `json:"title"`
		Items  []string
		Counts map[string]uint8
		Debts  map[core.Key]int
		Wait   time.Duration
		Found  time.Time
		Spot   *Position
		Cells  map[[2]int8]bool
		Photo  []byte
		Inside []Pack
	}
	// Hook cannot be saved.
	Hook struct{ Call func() }
)

func (p Pack) Clone() Pack {
	p.Items, p.Photo, p.Inside = slices.Clone(p.Items), slices.Clone(p.Photo), slices.Clone(p.Inside)
	p.Counts, p.Debts, p.Cells = maps.Clone(p.Counts), maps.Clone(p.Debts), maps.Clone(p.Cells)
	if p.Spot != nil {
		p.Spot = new(*p.Spot)
	}
	for i, inner := range p.Inside {
		p.Inside[i] = inner.Clone()
	}
	return p
}

var ships = core.NewKind[struct{}](2, "ship")

type world struct {
	*database.DB
	pos    *database.Component[Position]
	health *database.Component[Health]
	guard  *database.Component[Guard]
	asleep *database.Component[Asleep]
	pack   *database.Component[Pack]
}

func newWorld() *world { return worldIn(database.New()) }

func worldIn(db *database.DB) *world {
	check(db.Declare(ships.Kind))
	return &world{
		db, database.Register[Position](db, database.Name("game.Position")), database.Register[Health](db, database.Name("game.Health")),
		database.Register[Guard](db, database.Name("game.Guard"), database.Sparse()),
		database.Register[Asleep](db, database.Name("game.Asleep")), database.Register[Pack](db, database.Name("game.Pack")),
	}
}

// populate is also what the fixture holds, and so must not change.
func (w *world) populate() *world {
	gone, gate := w.Spawn(w.health.Of(Health{})), w.Spawn(w.pos.Of(Position{4, -0.5}))
	w.Destroy(gone)
	w.Spawn(database.Named(ships.Forge("flagship")), w.pos.Of(Position{1, 2}), w.health.Of(Health{7, 10}), w.guard.Of(Guard{gate}))
	w.Spawn(w.asleep.Of(Asleep{}), w.pack.Of(Pack{
		Label: "süß", Items: []string{"rope", ""}, Counts: map[string]uint8{"b": 2, "a": 1}, Debts: map[core.Key]int{gate: -3},
		Wait: 1500 * time.Millisecond, Found: time.Unix(86400, 0).UTC(), Spot: &Position{Y: 1},
		Cells: map[[2]int8]bool{{1, -1}: true}, Photo: []byte{0, 255}, Inside: []Pack{{Items: []string{}}},
	}))
	first, second := w.Spawn(), w.Spawn()
	w.Destroy(first)
	w.Destroy(second)
	return w
}

func marshal(t require.TestingT, db *database.DB, options ...snapshots.Option) []byte {
	data, err := snapshots.Marshal(db, options...)
	require.NoError(t, err)
	return data
}

// contents describes a world without the help of this package.
func contents(db *database.DB) (all []any) {
	for key := range db.All() {
		name, _ := db.NameOf(key)
		values := map[string]any{}
		for _, c := range db.ComponentsOf(key) {
			values[c.Name()], _ = c.GetAny(key)
		}
		all = append(all, key, name, values)
	}
	return all
}

func silent() app.Option { return app.Logger(slog.New(slog.DiscardHandler)) }

func newRoom(t require.TestingT, options ...app.Option) *app.Room {
	room, err := app.NewRoom(append([]app.Option{app.Manual(), app.TickRate(10), silent()}, options...)...)
	require.NoError(t, err)
	return room
}

func step(t require.TestingT, room *app.Room, ticks int) {
	for range ticks {
		require.NoError(t, room.Step())
	}
}
