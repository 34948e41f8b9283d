package database_test

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rule 15: events say where they come from, across the queue and settling.
func TestOriginFollowsAChange(t *testing.T) {
	w := newWorld(t)
	var got journal
	w.Added().Subscribe(func(e database.Event) { w.health.Set(e.Key, 1) })
	w.health.Events().Subscribe(func(e database.ValueEvent[Health]) { got.note("%v %v", e.Type, e.Origin) })
	var key core.Key
	w.inLoop(func() {
		w.WithOrigin(database.Restored, func() { key = w.Spawn() })
		w.Spawn()
	})
	w.WithOrigin(database.Rewound, func() { w.health.Set(key, 2) })
	w.Settle()
	assert.Equal(t, journal{"added restored", "added live", "changed rewound"}, got)
}

// Rule 3: restore and rewind begin a new history, and nothing else does.
func TestEpochCountsHistories(t *testing.T) {
	w := newWorld(t)
	w.WithOrigin(database.Restored, func() { w.Spawn() })
	assert.Zero(t, w.Epoch(), "an origin alone hands out no key twice")

	journal, err := w.NewJournal()
	require.NoError(t, err)
	w.WithOrigin(database.Rewound, func() { require.NoError(t, journal.Rewind(journal.Checkpoint())) })
	assert.EqualValues(t, 1, w.Epoch())
	require.NoError(t, w.Restore(new(database.Image)))
	assert.EqualValues(t, 2, w.Epoch())
}

func TestStatesAreListedByName(t *testing.T) {
	w := newWorld(t)
	list := func() (names []string) {
		for name := range w.States() {
			names = append(names, name)
		}
		return names
	}
	state := new(url.URL) // any binary marshaler will do
	remove, err := w.AddState("b", state)
	require.NoError(t, err)
	_, err = w.AddState("a", state)
	require.NoError(t, err)
	_, err = w.AddState("b", state)
	require.EqualError(t, err, `database: two states are named "b": rename one`)
	assert.Equal(t, []string{"a", "b"}, list())

	remove()
	assert.Equal(t, []string{"a"}, list())
	_, err = w.AddState("b", state)
	require.NoError(t, err)
	remove()
	assert.Equal(t, []string{"a", "b"}, list(), "removing twice spares the successor")
}

type Links struct{ Inside, Named, Stranger core.Key }

// Rules 3 and 15: keys inside components are remapped as they cross to another
// world, where their events are "arrived".
func TestExportAndImport(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	port, captain := core.Entity().Forge("port"), ships.Forge("captain")
	cargo := from.Spawn(from.inventory.Of(Inventory{[]string{"rope"}}))
	links := Links{cargo, from.Spawn(database.Named(port)), from.Spawn()}
	ship := from.Spawn(database.Named(captain), database.Register[Links](from.DB, database.Sparse()).Of(links))
	parcel, err := from.Export([]core.Key{ship, cargo, captain})
	require.NoError(t, err)
	get(t, from.inventory, cargo).Items[0] = "lost"

	to.SpawnMany(5)
	var origins []database.Origin
	to.Added().Subscribe(func(e database.Event) { origins = append(origins, e.Origin) })
	keys, err := to.Import(parcel)
	require.NoError(t, err)
	require.Len(t, keys, 2)

	arrived := database.Register[Links](to.DB)
	assert.True(t, arrived.IsSparse())
	assert.Equal(t, Links{Inside: keys[1], Named: port}, get(t, arrived, captain))
	assert.Equal(t, ships.Number(), keys[0].KindNumber())
	assertOwnRope(t, to, keys[1:])
	assert.Equal(t, []database.Origin{database.Arrived, database.Arrived}, origins)
	assert.Equal(t, 4, from.Count())

	_, err = to.Import(parcel)
	require.ErrorContains(t, err, "an entity here has the name "+captain.String())
	assert.Equal(t, 7, to.Count())
}

func TestExportRefuses(t *testing.T) {
	w := newWorld(t)
	_, err := w.Export([]core.Key{{}})
	require.ErrorContains(t, err, "there is no such entity")
	routed := []core.Key{w.Spawn(w.route.Of(Route{}))}
	_, err = w.Export(routed)
	require.ErrorContains(t, err, "copies would share database_test.Route.Stops")

	parcel, err := w.Export(routed, database.Skip(func(c database.AnyComponent) bool { return c == w.route }))
	require.NoError(t, err)
	assert.Equal(t, []database.Table{{Keys: routed}}, parcel.Tables)
}

func TestImportRefusesAnInconsistentParcel(t *testing.T) {
	w := newWorld(t)
	key, other, name := w.Spawn(), w.Spawn(), ships.Forge("captain")
	table := func(keys ...core.Key) []database.Table { return []database.Table{{Keys: keys}} }
	column := func(c database.Column) []database.Table {
		return []database.Table{{Keys: []core.Key{key}, Columns: []database.Column{c}}}
	}
	for what, parcel := range map[string]database.Parcel{
		"a key twice":       {Tables: table(key, key)},
		"the zero key":      {Tables: table(core.Key{})},
		"a forged key":      {Tables: table(name)},
		"a stranger's name": {Tables: table(key), Names: []database.Binding{{Name: name, Key: other}}},
		"a name twice":      {Tables: table(key, other), Names: []database.Binding{{Name: name, Key: key}, {Name: name, Key: other}}},
		"no name":           {Tables: table(key), Names: []database.Binding{{Name: other, Key: key}}},
		"no component":      {Tables: column(database.Column{})},
		"a short column":    {Tables: column(database.Column{Component: w.inventory, Values: []Inventory{}})},
		"another type":      {Tables: column(database.Column{Component: w.inventory, Values: []int{1}})},
		"an alias":          {Tables: column(database.Column{Component: w.route, Values: []Route{{}}})},
	} {
		_, err := w.Import(&parcel)
		require.ErrorContains(t, err, "database: cannot import", what)
		assert.Equal(t, 2, w.Count(), what)
	}
}

func TestASealEndsRewindingButNotReading(t *testing.T) {
	w := newWorld(t)
	journal, err := w.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Include(w.inventory))
	key := w.Spawn(w.inventory.Of(Inventory{[]string{"rope"}}))
	before := journal.Checkpoint()
	journal.Seal()
	after := journal.Checkpoint()
	w.inventory.Set(key, Inventory{})

	require.ErrorIs(t, journal.Rewind(before), database.ErrUnreachable)
	past, _ := w.inventory.Past(key, before)
	assert.Equal(t, []string{"rope"}, past.Items)
	require.NoError(t, journal.Rewind(after))
	assert.Equal(t, past, get(t, w.inventory, key))
}

func TestAStateNeedsANameAndAValue(t *testing.T) {
	_, err := database.New().AddState("", new(time.Time))
	require.ErrorContains(t, err, "it needs a name")
	_, err = database.New().AddState("score", nil)
	require.ErrorContains(t, err, "must not be nil")
}
