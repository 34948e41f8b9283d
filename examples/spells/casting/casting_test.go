package casting_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/spells/casting"
	"github.com/shoal-ecs/shoal/examples/spells/cooldown"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestAWaitOutlastsARestart(t *testing.T) {
	game := app.NewPlugin("game", casting.Plugin, cooldown.Plugin(), snapshots.Plugin(snapshots.Dir(t.TempDir())))
	room := apptest.Start(t, game)
	caster := database.Register[casting.Caster](room.DB())
	wizard := room.DB().Spawn(caster.Of(casting.Caster{Spell: "fireball", Period: 5 * time.Second}))
	room.Pass(3 * time.Second)
	require.NoError(t, room.Close())

	room = apptest.Start(t, game)
	casts := apptest.Record(t, app.BusOf[casting.Cast](room.DB()).Stream())
	room.Pass(time.Second)
	casts.Expect()
	room.Pass(time.Second)
	casts.Expect(casting.Cast{Key: wizard, Ability: "fireball"})
}

func TestTheProgramMustListCooldown(t *testing.T) {
	_, err := app.Open(t.Context(), casting.Plugin)
	require.ErrorContains(t, err, `plugin "casting" needs plugin "cooldown"`)
}
