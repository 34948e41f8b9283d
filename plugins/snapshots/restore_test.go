package snapshots_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// seal adds a checksum, as the docs describe it.
func seal(body []byte) []byte {
	return binary.BigEndian.AppendUint32(append(slices.Clone(body), 0x44), crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

func unsealed(file []byte) []byte { return slices.Clone(file[:len(file)-5]) }

// change makes a random change, and returns the key that it spawned, if any.
func (w *world) change(what, pick int) (spawned core.Key) {
	var key core.Key
	if keys := slices.Collect(w.All()); len(keys) > 0 {
		key = keys[pick%len(keys)]
	}
	values := []database.Value{
		w.pos.Of(Position{X: float64(pick)}), w.health.Of(Health{Points: pick}), w.guard.Of(Guard{key}), w.asleep.Of(Asleep{}),
		w.pack.Of(Pack{Debts: map[core.Key]int{key: pick}}), w.pos.Without(), w.guard.Without(),
	}
	switch what {
	case 0:
		return w.Spawn(values[pick%5])
	case 1:
		return w.Spawn(database.Named(ships.Forge(string(rune(pick % 9)))))
	case 2:
		w.Destroy(key)
	default:
		w.Edit(key, values[pick/3%len(values)])
	}
	return core.Key{}
}

func TestARestoredWorldGoesOnAsTheSavedOneDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		changes := rapid.SliceOfN(rapid.IntRange(0, 1<<16), 20, 80)
		original, restored := newWorld(), newWorld().populate()
		for _, n := range changes.Draw(t, "before") {
			original.change(n%5, n/5)
		}
		require.NoError(t, snapshots.Unmarshal(restored.DB, marshal(t, original.DB)))
		for _, n := range changes.Draw(t, "after") {
			require.Equal(t, original.change(n%5, n/5), restored.change(n%5, n/5))
		}
		require.Equal(t, contents(original.DB), contents(restored.DB))
		require.Equal(t, marshal(t, original.DB), marshal(t, restored.DB))
	})
}

// Every release must open this file as it is.
func TestVersion1Opens(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.shoal")
	require.NoError(t, err)
	room := newRoom(t)
	w, want := worldIn(room.DB()), newWorld().populate()
	require.NoError(t, snapshots.Unmarshal(w.DB, file))
	assert.Equal(t, contents(want.DB), contents(w.DB))
	assert.Equal(t, uint64(3), room.Now().Tick)
	assert.Equal(t, []string{"1-4-1", "1-3-1", "1-5-0"}, []string{w.Spawn().String(), w.Spawn().String(), w.Spawn().String()})
}

func TestRetiredSlotsStayRetired(t *testing.T) {
	w, restored := newWorld(), newWorld()
	require.NoError(t, w.Restore(&database.Image{Retired: []uint32{0}}))
	require.NoError(t, snapshots.Unmarshal(restored.DB, marshal(t, w.DB)))
	assert.Equal(t, uint32(1), restored.Spawn().Slot())
}

func TestAFileIsASequenceOfCBORItems(t *testing.T) {
	w := newWorld()
	w.Spawn(w.pos.Of(Position{X: 1}))
	file, want := marshal(t, w.DB), []string{
		`"shoal snapshot"`, "1",
		`{"components": [["game.Position", 1, "{X float64,Y float64}"]], ` +
			`"tables": [[h'0000000000000002', [[0, h'000000000000f03f0000000000000000']]]], ` +
			`"sparse": [], "free": h'', "retired": h'', "names": h'', "states": []}`,
	}
	assert.Equal(t, seal(unsealed(file)), file)
	for _, item := range want {
		text, rest, err := cbor.DiagnoseFirst(file)
		require.NoError(t, err)
		assert.Equal(t, item, text)
		file = rest
	}
}

// refuses checks that a load fails, and that the world knows nothing of it.
func refuses(t *testing.T, db *database.DB, file []byte, options ...snapshots.Option) error {
	t.Helper()
	before, epoch := marshal(t, db), db.Epoch()
	defer db.Events().Subscribe(func(e database.AnyEvent) { t.Errorf("a failed load caused %v", e) })()
	err := snapshots.Unmarshal(db, file, options...)
	require.Error(t, err)
	require.Equal(t, before, marshal(t, db))
	require.Equal(t, epoch, db.Epoch())
	require.True(t, snapshots.Fresh(db)(core.Step{}))
	return err
}

func TestAnyCutOrFlippedByteIsCorrupt(t *testing.T) {
	w := newWorld().populate()
	file := marshal(t, w.DB)
	for i := range file {
		require.ErrorIs(t, refuses(t, w.DB, file[:i]), snapshots.ErrCorrupt)
		flipped := slices.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		require.ErrorIs(t, refuses(t, w.DB, flipped), snapshots.ErrCorrupt)
	}
}

func TestALaterFormatIsNotTakenForDamage(t *testing.T) {
	err := refuses(t, database.New(), seal([]byte("\x6eshoal snapshot\x02anything")))
	require.ErrorContains(t, err, "format version 2")
	assert.NotErrorIs(t, err, snapshots.ErrCorrupt)
}

func TestAnUnknownComponentIsRefusedUnlessDropped(t *testing.T) {
	file := marshal(t, newWorld().populate().DB)
	db := database.New()
	pos := database.Register[Position](db, database.Name("game.Position"))
	err := refuses(t, db, file, snapshots.Drop("game.Pack", "game.Asleep"))
	require.ErrorContains(t, err, `"game.Health"`)
	require.ErrorContains(t, err, `"game.Guard"`)
	require.NotErrorIs(t, err, snapshots.ErrCorrupt)

	require.NoError(t, snapshots.Unmarshal(db, file, snapshots.Drop("game.Pack", "game.Asleep", "game.Health", "game.Guard", "game.Position")))
	assert.Equal(t, 3, db.Count())
	assert.Equal(t, 2, pos.Count(), "a component that the program has is never dropped")
}

type cursor struct{ Show func() }

func (cursor) Transient() {}

func TestTransientComponentsAreLeftOut(t *testing.T) {
	w := newWorld()
	hook, cur := database.Register[Hook](w.DB), database.Register[cursor](w.DB, database.Sparse())
	key := w.Spawn(w.pos.Of(Position{X: 1}), hook.Of(Hook{}), cur.Of(cursor{}), w.health.Of(Health{}))
	_, err := snapshots.Marshal(w.DB)
	require.ErrorContains(t, err, "Hook.Call (func()) cannot be saved")

	file := marshal(t, w.DB, snapshots.Transient[Hook]())
	require.NoError(t, snapshots.Unmarshal(w.DB, file, snapshots.Transient[Hook](), snapshots.Transient[Health]()))
	assert.Equal(t, []database.AnyComponent{w.pos}, w.ComponentsOf(key))
}

func TestComponentsMayBecomeSparseOrDense(t *testing.T) {
	w := newWorld().populate()
	w.Spawn(w.pos.Of(Position{X: 9}), w.health.Of(Health{Points: 9}))
	db := database.New()
	database.Register[Pack](db, database.Name("game.Pack"))
	database.Register[Guard](db, database.Name("game.Guard"))
	database.Register[Asleep](db, database.Name("game.Asleep"), database.Sparse())
	database.Register[Health](db, database.Name("game.Health"))
	database.Register[Position](db, database.Name("game.Position"), database.Sparse())
	require.NoError(t, snapshots.Unmarshal(db, marshal(t, w.DB)))
	assert.ElementsMatch(t, slices.Collect(slices.Chunk(contents(w.DB), 3)), slices.Collect(slices.Chunk(contents(db), 3)))
}

func TestMigrations(t *testing.T) {
	type (
		v1 struct{ X, Y float64 }
		v2 struct{ Points int }
	)
	first := snapshots.Migrate(1, func(old v1) (v2, error) { return v2{int(old.X)}, nil })
	second := snapshots.Migrate(2, func(old v2) (Health, error) { return Health{old.Points, 100}, nil })
	third := snapshots.Migrate(3, func(old Health) (Health, error) { return Health{old.Points * 10, old.Most * 10}, nil })
	old := database.New()
	key := old.Spawn(database.Register[Position](old, database.Name("game.Health")).Of(Position{X: 7}))
	file, w := marshal(t, old), newWorld()

	require.ErrorContains(t, refuses(t, w.DB, file), `a field "X", which it no longer has: say how to read version 1`)
	require.ErrorContains(t, refuses(t, w.DB, file, second), "version 1 of component game.Health")
	require.ErrorContains(t, refuses(t, w.DB, file, first), "leads to no component")
	require.ErrorContains(t, refuses(t, w.DB, file, second, snapshots.Migrate(2, func(v1) (Health, error) { return Health{}, nil })), "two migrations")
	require.ErrorContains(t, refuses(t, w.DB, file, snapshots.Migrate(1, func(Hook) (Health, error) { return Health{}, nil })), "Hook.Call")
	for _, cause := range []error{assert.AnError, codec.ErrMalformed} {
		err := refuses(t, w.DB, file, snapshots.Migrate(1, func(v1) (Health, error) { return Health{}, cause }))
		require.ErrorIs(t, err, cause)
		require.NotErrorIs(t, err, snapshots.ErrCorrupt, "or a load would pass over it to an older save")
	}

	for range 2 { // the second time it is up to date
		require.NoError(t, snapshots.Unmarshal(w.DB, file, third, first, second))
		health, _ := w.health.Get(key)
		assert.Equal(t, Health{70, 1000}, health)
		file = marshal(t, w.DB, first, second, third)
	}
	require.ErrorContains(t, refuses(t, newWorld().DB, file, first, second), "version 4 of component game.Health, and this program has only version 3")
}

// A motto is a state that takes the text that it is given before it refuses it.
type motto struct{ text string }

func (m *motto) MarshalBinary() ([]byte, error) { return []byte(m.text), nil }

func (m *motto) UnmarshalBinary(data []byte) error {
	if m.text = string(data); m.text == "rude" {
		return errors.New("that is rude")
	}
	return nil
}

func withMottoes(t *testing.T, texts ...string) (*world, []*motto) {
	w, mottoes := newWorld(), []*motto{}
	for i, text := range texts {
		mottoes = append(mottoes, &motto{text})
		_, err := w.AddState(string(rune('a'+i)), mottoes[i])
		require.NoError(t, err)
	}
	return w, mottoes
}

func TestAStateThatIsRefusedOrUnclaimedStopsTheLoad(t *testing.T) {
	saved, _ := withMottoes(t, "kind", "rude", "spare", "")
	file := marshal(t, saved.populate().DB)
	w, mottoes := withMottoes(t, "one", "two")
	require.ErrorContains(t, refuses(t, w.DB, file), `state "c" that nothing`)
	require.ErrorContains(t, refuses(t, w.DB, file, snapshots.Drop("c")), `state "b": that is rude`)

	require.NoError(t, snapshots.Unmarshal(w.DB, file, snapshots.Drop("a", "b", "c")))
	assert.Equal(t, []*motto{{"kind"}, {"two"}}, mottoes)
}
