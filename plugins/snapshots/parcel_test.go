package snapshots_test

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func (w *world) saver(options ...snapshots.Option) *snapshots.Saver {
	return snapshots.New(w.DB, snapshots.Dir("unused"), options...)
}

func (w *world) export(t require.TestingT, options ...snapshots.Option) []byte {
	data, err := w.saver(options...).Export(slices.Collect(w.All()))
	require.NoError(t, err)
	return data
}

func TestAParcelOfVersion1Arrives(t *testing.T) {
	from, to := newWorld().populate(), newWorld()
	stored, err := os.ReadFile("testdata/version1.parcel")
	require.NoError(t, err)
	assert.Equal(t, stored, from.export(t))

	to.SpawnMany(9)
	keys, err := to.saver().Import(stored)
	require.NoError(t, err)
	require.Len(t, keys, 3)
	guard, _ := to.guard.Get(ships.Forge("flagship"))
	assert.Equal(t, keys[0], guard.Post)
	sent, _ := from.pack.Get(slices.Collect(from.All())[2])
	clear(sent.Debts)
	sent.Debts[keys[0]] = -3
	arrived, _ := to.pack.Get(keys[2])
	assert.Equal(t, sent, arrived)
	assert.True(t, to.asleep.Has(keys[2]))
}

func TestAParcelLeavesTransientComponentsBehind(t *testing.T) {
	from, to := newWorld(), newWorld()
	from.Spawn(from.pos.Of(Position{X: 1}), database.Register[Hook](from.DB).Of(Hook{}))
	keys, err := to.saver().Import(from.export(t, snapshots.Transient[Hook]()))
	require.NoError(t, err)
	assert.Equal(t, []database.AnyComponent{to.pos}, to.ComponentsOf(keys[0]))
}

func TestAParcelIsNotASnapshot(t *testing.T) {
	from, to := newWorld().populate(), newWorld()
	require.ErrorIs(t, snapshots.Unmarshal(to.DB, from.export(t)), snapshots.ErrCorrupt)
	_, err := to.saver().Import(marshal(t, from.DB))
	require.ErrorContains(t, err, `it does not begin with "shoal parcel"`)

	_, err = snapshots.New(database.New(), snapshots.Dir("unused")).Import(from.export(t))
	require.ErrorContains(t, err, `a component "game.Position" that this program lacks`)
}

func FuzzParcel(f *testing.F) {
	f.Add(unsealed(newWorld().populate().export(f)))
	f.Fuzz(func(t *testing.T, body []byte) {
		w, data := newWorld(), seal(body)
		frugally(t, data, func() {
			keys, _ := w.saver().Import(data)
			require.Len(t, keys, w.Count())
		})
		w.Clear()
		require.Zero(t, w.Count()+w.guard.Count())
	})
}
