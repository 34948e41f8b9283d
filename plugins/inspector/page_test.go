package inspector_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func TestThePage(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"find and edit":  findAndEditAnEntity,
		"pause and step": pauseAndStep,
		"cascade":        readACascade,
		"text only":      showValuesAsText,
		"token":          lookWithAToken,
		"cuts":           seeWhatIsLeftOut,
		"large cascades": readLargeCascades,
		"rewind":         readCascadesAcrossARewind,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func findAndEditAnEntity(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	g.do(func() {
		g.db.SpawnMany(1_000_000, g.position.Of(Position{}))
		g.db.SpawnMany(300, g.position.Of(Position{}), g.health.Of(Health{500}))
		g.cargo.Set(g.blue, newCrate())
	})
	b := open(t, browser, g.url)
	b.find(".tile", "1,000,302")
	b.shoot("world")

	b.click("#to-entities", "")
	b.enter("#page", "99999") // which is past the last
	b.find("tr.pick:last-child:nth-child(2)", "")
	b.choose("#with", "Health")
	b.find("#total", "302 entities")
	b.click("#next", "")
	b.find(`#page[value="2"]`, "")
	b.choose("#with", "Pilot")
	b.find("tbody:not(:has(tr:nth-child(3)))", "red")
	b.click("tr.pick", "blue")
	b.find("#entity", "Stock")
	b.shoot("entities")

	// What is being typed outlasts a change to the world.
	const points = `[data-id=Health] input[name=Points]`
	b.write(points, "55")
	g.do(func() { g.pilot.Set(g.blue, Pilot{"navy"}) })
	b.find("tr.pick", "navy")
	require.NoError(t, b.page.Keyboard.Type(input.Enter))
	b.find("tr.pick", "{55}")
	assert.Equal(t, 55, g.points(g.blue))

	b.enter(points, "lots")
	b.find("#notice:not([hidden])", `"lots" is not a valid int`)
	assert.Equal(t, 55, g.points(g.blue))

	b.choose("#add", "Burning")
	b.find("#entity", "{Health, Burning}")
	b.click("[data-id=Burning] button", "Remove")
	b.find("#add", "Burning")
	g.do(func() { g.db.Destroy(g.blue) })
	b.find("#entity", "there is no entity")
}

func pauseAndStep(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.db.SpawnMany(100_000, g.position.Of(Position{})) })
	b := open(t, browser, g.url+"#panel=schedule")
	b.find("#state", "paused")
	g.step(200)
	b.click("#resume", "")
	b.find("#state", "running")
	b.find(".plot rect:nth-child(205)", "")
	b.click("#pause", "")
	b.find("#state", "paused")

	now := func() (step core.Step) {
		g.do(func() { step = g.room.Now() })
		return step
	}
	before := now().Tick
	b.click("#step", "")
	b.find(`#tick`, b.eval(fmt.Sprintf(`(%d).toLocaleString("en")`, before+1)))
	assert.Equal(t, before+1, now().Tick)
	assert.Equal(t, "the inbox,fire,drift,death,alarm,wreck,scoreboard,commentary",
		b.eval(`[...document.querySelectorAll("td .chip")].map((e) => e.textContent)`))
	b.shoot("schedule")
}

func readACascade(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.db.Edit(g.red, g.burning.Of(Burning{}), g.health.Of(Health{80})) })
	b := open(t, browser, g.url+"#panel=causes")
	b.click("#record", "")
	b.find("#progress", "0 of 3")
	b.click("#step", "")
	b.find("#progress", "1 of 3")
	b.click("#step", "")
	red := g.red.String()
	assert.Equal(t, []string{
		"fire ran", "Health was set on " + red, "so death ran", "removed Health from " + red,
		"so " + red + " joined {Pilot, not Health}", "so wreck ran",
	}, b.causes("wreck ran"))
	b.click("#stop", "")
	b.find("#progress", "Recorded 2 ticks")
	b.click(".fold[aria-expanded]", "")
	b.find(".span", "6 effects")
	b.shoot("causes")

	b.enter("#filter", "commentary")
	b.find(".match", "commentary")
	assert.NotContains(t, b.eval(`document.querySelector("main").innerText`), "wreck")

	b.click("#to-reactions", "")
	b.find(".node.computed", "count of")
	b.shoot("reactions")
	b.click(".node.system", "wreck")
	b.find(".facts li", "{Pilot, not Health} triggers wreck")
	b.find(".facts li", "wreck wrote Burning")
	b.find(".edge.write", "")
	b.shoot("reactions-chosen")

	// Many like cascades take one row, until they are asked for.
	b.click("#to-causes", "")
	b.click("#record", "")
	b.find("#progress", "0 of 3")
	g.do(func() { g.db.SpawnMany(30, g.position.Of(Position{})) })
	b.click(".span button", "and 29 more like it")
	b.find(".tree .tree li:nth-child(30)", "spawned")
}

func showValuesAsText(t *testing.T, browser *rod.Browser) {
	const markup = `"><img src=x id=injected>`
	g := newGame(t)
	g.do(func() {
		odd := oddities()
		odd[markup] = markup
		delete(odd, "many")
		delete(odd, "long")
		g.cargo.Set(g.red, odd)
		g.pilot.Set(g.red, Pilot{markup})
		assert.NoError(t, g.room.Add(markup, app.Logic{}))
	})
	b := open(t, browser, g.url+"#panel=entities&key="+g.red.String())
	for _, text := range []string{markup, "a cycle", "a func cannot be shown", "not a finite number"} {
		b.find("#entity", text)
	}
	b.shoot("oddities")
	const forbidden = `document.querySelector("#injected, #entity input, #destroy, #step:enabled")`
	assert.Equal(t, "null", b.eval(forbidden))
	for _, panel := range []string{"schedule", "reactions"} {
		b.click("#to-"+panel, "")
		b.find("#"+panel, markup)
		assert.Equal(t, "null", b.eval(forbidden))
	}
}

func lookWithAToken(t *testing.T, browser *rod.Browser) {
	const password = "0123456789abcdef"
	g := newGame(t, inspector.Token(password))
	other := newRoom(t, app.Name("annex"), app.OnDemand())
	require.NoError(t, g.in.Attach(other))
	require.NoError(t, other.Start())
	b := open(t, browser, strings.Replace(g.url, "//", "//anyone:"+password+"@", 1))
	b.find("#world", "{Pilot, Health}")
	b.choose("#room", "annex")
	b.find("#world", "There are no groups")
	require.NoError(t, g.in.Close())
	b.find(".problem:not([hidden])", "does not answer")
}

func seeWhatIsLeftOut(t *testing.T, browser *rod.Browser) {
	g := newGame(t)
	g.diversify()
	hasty := newRoom(t, app.Name("hasty"), app.TickRate(1000))
	require.NoError(t, hasty.Add(strings.Repeat("x", 35), reactive.ToEvent(reactive.On(app.BusOf[int](hasty.DB()).Stream()), func(int) {})))
	require.NoError(t, hasty.Add("slow", app.Task(func(step core.Step) {
		if time.Sleep(2 * time.Millisecond); step.Tick == 60 {
			assert.NoError(t, hasty.Pause())
		}
	})))
	require.NoError(t, g.in.Attach(hasty))
	require.NoError(t, hasty.Start())

	b := open(t, browser, g.url+"#room=lobby")
	b.find("h2", "56 more are not shown")
	b.choose("#room", "hasty")
	b.click("#to-schedule", "")
	b.find("h2", "earlier ones are not shown")
	b.click("#to-reactions", "")
	b.find(".node.system text", strings.Repeat("x", 33)+"…")
}

func readLargeCascades(t *testing.T, browser *rod.Browser) {
	g := newGame(t)
	b := open(t, browser, g.url+"#panel=causes")
	// Each level has its width, and no two runs are alike.
	runs := 0
	var grow func(widths []int)
	grow = func(widths []int) {
		for i := 0; len(widths) > 0 && i < widths[0]; i++ {
			runs++
			g.db.Hub().NewActor(fmt.Sprint("run ", runs)).Run(func() { grow(widths[1:]) })
		}
	}
	for _, c := range []struct {
		widths     []int
		note, rows string
	}{
		{[]int{53}, "3 more…", "51"}, // with the inbox
		{slices.Repeat([]int{1}, 45), "1 more…", "40"},
		{[]int{2, 40, 40}, "There is more than fits here", "3000"},
	} {
		g.ok("POST api/recording", "")
		g.do(func() { grow(c.widths) })
		b.find("li > button, .hint", c.note)
		assert.Equal(t, c.rows, b.eval(`document.querySelectorAll(".span").length`))
	}
	g.do(func() { g.db.SpawnMany(20_000, g.position.Of(Position{})) })
	b.find("#progress", "before it was full")
}

func readCascadesAcrossARewind(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	var line *timeline.Timeline
	g.do(func() {
		line, _ = timeline.Attach(g.room)
		assert.NoError(t, line.Remember(time.Second))
	})
	stepAndSpawn := func() {
		g.ok("POST api/step", "")
		g.do(func() { g.db.Spawn() })
	}
	g.ok("POST api/step", "")
	g.ok("POST api/recording?ticks=10", "")
	stepAndSpawn()
	stepAndSpawn()
	g.do(func() { assert.NoError(t, line.Rewind(g.room.Pace().Delta)) })
	stepAndSpawn()
	g.ok("DELETE api/recording", "")
	b := open(t, browser, g.url+"#panel=causes")
	b.find("#progress", "before it was stopped")
	assert.Equal(t, "Tick 2,Tick 3,Tick 2", b.eval(`[...document.querySelectorAll("#causes h2")].map((h) => h.textContent).join()`))
}
