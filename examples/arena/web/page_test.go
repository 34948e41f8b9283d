package web

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/scores"
	"github.com/shoal-ecs/shoal/internal/browsertest"
)

func TestNamesOfAnyScriptAreAdmitted(t *testing.T) {
	a := open(t, 0, 0)
	for _, name := range []string{"星\u3000海", "Ada\u00a0B", "a\u202fb", "می\u200cروم", "👩\u200d🚀"} {
		a.join(name)
		assert.NotZero(t, a.shipOf(name), "%q", name)
	}
	for _, name := range []string{"\u3000", "\u200d", "\u200d \u200d", "a\u2028b"} {
		_, err := a.dial(name)
		assert.Error(t, err, "%q", name)
	}
}

// The tab fails the test if the page throws.
func TestThePage(t *testing.T) {
	const name = "星\u3000海"
	browser := browsertest.Start(t)
	a := open(t, 20, 1, app.TickRate(60))
	b := browsertest.Open(t, browser, a.url)
	b.Enter("#name", name)
	b.Find("#leaders .you", name)

	require.NoError(t, a.room.Pause())
	b.Find("#banner", "paused")
	b.Shoot("arena-paused")
	a.room.Resume()
	b.Await(`document.querySelector("#banner").textContent === ""`)

	// Everything loses one component after another, and the page goes on showing updates.
	db, ship := a.room.DB(), a.shipOf(name)
	for i, lost := range []string{"combat.Health", "combat.Shield", "ships.Helm", "online.Gauge", "online.Arena"} {
		require.NoError(t, a.room.Post(func() {
			c, _ := db.Component(lost)
			for key := range db.All() {
				c.Remove(key)
			}
			database.Register[scores.Score](db).Set(ship, scores.Score{Points: 100 * (i + 1)})
		}))
		b.Find("#leaders .you", strconv.Itoa(100*(i+1)))
	}

	require.NoError(t, a.room.Post(func() { a.c.Pilot.Remove(ship) }))
	b.Find("#banner", "out of sight")

	require.NoError(t, b.Page.Reload())
	b.Await(`!document.querySelector("form").hidden && document.querySelector("#name").value === "` + name + `"`)
}
