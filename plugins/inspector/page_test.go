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
	"github.com/shoal-ecs/shoal/internal/browsertest"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func TestThePage(t *testing.T) {
	browser := browsertest.Start(t)
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"find and edit":  findAndEditAnEntity,
		"pause and step": pauseAndStep,
		"cascade":        readACascade,
		"text only":      showValuesAsText,
		"token":          lookWithAToken,
		"cuts":           seeWhatIsLeftOut,
		"large cascades": readLargeCascades,
		"rewind":         readCascadesAcrossARewind,
		"computeds":      openComputeds,
		"links":          followAndEditLinks,
		"who ran":        seeWhoRan,
		"own names":      findThingsByTheirNames,
		"last writer":    seeWhoWrote,
		"tiny numbers":   readTinyNumbers,
		"silence":        noticeSilenceAndARestart,
		"slips":          slipsChangeNothing,
		"live data":      liveDataDisturbsNothing,
		"undo":           undoEdits,
		"tabs":           returnToATab,
		"slowest":        findTheSlowestSystem,
		"replay":         dragThroughAReplay,
		"phone":          tapARowOnAPhone,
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
	b := browsertest.Open(t, browser, g.url)
	b.Find(".tile", "1,000,302")
	b.Shoot("world")

	b.Click("#to-entities", "")
	b.Enter("#page", "99999") // which is past the last
	b.Find("tr.pick:last-child:nth-child(2)", "")
	b.Choose("#with", "Health")
	b.Find("#total", "302 entities")
	b.Click("#next", "")
	b.Find(`#page[value="2"]`, "")
	b.Choose("#with", "Pilot")
	b.Find("tbody:not(:has(tr:nth-child(3)))", "red")
	b.Click("tr.pick", "blue")
	b.Find("#entity", "Stock")
	b.Shoot("entities")

	// What is being typed outlasts a change to the world.
	const points = `[data-id=Health] input[name=Points]`
	b.Write(points, "55")
	g.do(func() { g.pilot.Set(g.blue, Pilot{"navy"}) })
	b.Find("tr.pick", "navy")
	require.NoError(t, b.Page.Keyboard.Type(input.Enter))
	b.Find("tr.pick", "{55}")
	assert.Equal(t, 55, g.points(g.blue))

	b.Enter(points, "lots")
	b.Find("#notice:not([hidden])", `"lots" is not a valid int`)
	assert.Equal(t, 55, g.points(g.blue))

	b.Choose("#add", "Burning")
	b.Find("#entity", "{Health, Burning}")
	b.Click("[data-id=Burning] button", "Remove")
	b.Find("#add", "Burning")
	g.do(func() { g.db.Destroy(g.blue) })
	b.Find("#entity", "there is no entity")
}

func pauseAndStep(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.db.SpawnMany(100_000, g.position.Of(Position{})) })
	b := browsertest.Open(t, browser, g.url+"#panel=schedule")
	b.Find("#state", "paused")
	g.step(200)
	b.Click("#resume", "")
	b.Find("#state", "running")
	b.Find(".plot rect:nth-child(205)", "")
	b.Click("#pause", "")
	b.Find("#state", "paused")

	now := func() (step core.Step) {
		g.do(func() { step = g.room.Now() })
		return step
	}
	before := now().Tick
	b.Click("#step", "")
	b.Find(`#tick`, b.Eval(fmt.Sprintf(`(%d).toLocaleString("en")`, before+1)))
	assert.Equal(t, before+1, now().Tick)
	assert.Equal(t, "the inbox,fire,drift,death,alarm,wreck,scoreboard,commentary",
		b.Eval(`[...document.querySelectorAll("td .chip")].map((e) => e.textContent)`))
	b.Shoot("schedule")
}

func readACascade(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.db.Edit(g.red, g.burning.Of(Burning{}), g.health.Of(Health{80})) })
	b := browsertest.Open(t, browser, g.url+"#panel=causes")
	b.Click("#record", "")
	b.Find("#progress", "0 of 3")
	b.Click("#step", "")
	b.Find("#progress", "1 of 3")
	b.Click("#step", "")
	red := g.red.String()
	assert.Equal(t, []string{
		"fire ran", "Health was set on " + red, "so death ran", "removed Health from " + red,
		"so " + red + " joined {Pilot, not Health}", "so wreck ran",
	}, causes(t, b, "wreck ran"))
	b.Click("#stop", "")
	b.Find("#progress", "Recorded 2 ticks")
	b.Click(".fold[aria-expanded]", "")
	b.Find(".span", "6 effects")
	b.Shoot("causes")

	b.Enter("#filter", "commentary")
	b.Find(".match", "commentary")
	assert.NotContains(t, b.Eval(`document.querySelector("main").innerText`), "wreck")

	b.Click("#to-reactions", "")
	b.Find(".node.computed", "count of")
	b.Shoot("reactions")
	b.Click(".node.system", "wreck")
	b.Find(".facts li", "{Pilot, not Health} triggers wreck")
	b.Find(".facts li", "wreck wrote Burning")
	b.Find(".edge.write", "")
	b.Shoot("reactions-chosen")

	// Many like cascades take one row, until they are asked for.
	b.Click("#to-causes", "")
	b.Click("#record", "")
	b.Find("#progress", "0 of 3")
	g.do(func() { g.db.SpawnMany(30, g.position.Of(Position{})) })
	b.Click(".span button", "and 29 more like it")
	b.Find(".tree .tree li:nth-child(30)", "spawned")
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
	b := browsertest.Open(t, browser, g.url+"#panel=entities&key="+g.red.String())
	for _, text := range []string{markup, "a cycle", "a func cannot be shown", "not a finite number"} {
		b.Find("#entity", text)
	}
	b.Shoot("oddities")
	const forbidden = `document.querySelector("#injected, #entity input, #destroy, #step:enabled")`
	assert.Equal(t, "null", b.Eval(forbidden))
	for _, panel := range []string{"schedule", "reactions"} {
		b.Click("#to-"+panel, "")
		b.Find("#"+panel, markup)
		assert.Equal(t, "null", b.Eval(forbidden))
	}
}

func lookWithAToken(t *testing.T, browser *rod.Browser) {
	const password = "0123456789abcdef"
	g := newGame(t, inspector.Token(password))
	other := newRoom(t, app.Name("annex"), app.OnDemand())
	require.NoError(t, g.in.Attach(other))
	require.NoError(t, other.Start())
	b := browsertest.Open(t, browser, strings.Replace(g.url, "//", "//anyone:"+password+"@", 1))
	b.Find("#world", "{Pilot, Health}")
	b.Choose("#room", "annex")
	b.Find("#world", "There are no groups")
	require.NoError(t, g.in.Close())
	b.Find(".problem:not([hidden])", "does not answer")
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

	b := browsertest.Open(t, browser, g.url+"#room=lobby")
	b.Find("h2", "56 more are not shown")
	b.Choose("#room", "hasty")
	b.Click("#to-schedule", "")
	b.Find("h2", "earlier ones are not shown")
	b.Click("#to-reactions", "")
	b.Find(".node.system text", strings.Repeat("x", 33)+"…")
}

func readLargeCascades(t *testing.T, browser *rod.Browser) {
	g := newGame(t)
	b := browsertest.Open(t, browser, g.url+"#panel=causes")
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
		b.Find("li > button, .hint", c.note)
		assert.Equal(t, c.rows, b.Eval(`document.querySelectorAll(".span").length`))
	}
	g.do(func() { g.db.SpawnMany(20_000, g.position.Of(Position{})) })
	b.Find("#progress", "before it was full")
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
	b := browsertest.Open(t, browser, g.url+"#panel=causes")
	b.Find("#progress", "before it was stopped")
	assert.Equal(t, "Tick 2,Tick 3,Tick 2", b.Eval(`[...document.querySelectorAll("#causes h2")].map((h) => h.textContent).join()`))
}

// causes returns the sentences that lead to one in the tree, from its root.
func causes(t *testing.T, b browsertest.Tab, sentence string) []string {
	t.Helper()
	result, err := b.Find(".sentence", sentence).Eval(`() => {
		const lines = [];
		for (let item = this.closest("li"); item; item = item.parentElement.closest("li")) lines.unshift(item.querySelector(".sentence").textContent);
		return lines.join("\n");
	}`)
	require.NoError(t, err)
	return strings.Split(result.Value.Str(), "\n")
}
