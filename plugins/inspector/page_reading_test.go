package inspector_test

import (
	"context"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/internal/browsertest"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

// texts returns the text of each element that a selector finds.
func texts(b browsertest.Tab, selector string) []string {
	return strings.Split(b.Eval("[...document.querySelectorAll('"+selector+"')].map((e) => e.textContent).join('\\n')"), "\n")
}

func (g *game) open(t *testing.T, browser *rod.Browser, key core.Key) browsertest.Tab {
	b := browsertest.Open(t, browser, g.url+"#panel=entities&key="+key.String())
	b.Find("#entity h2", key.String())
	return b
}

func openComputeds(t *testing.T, browser *rod.Browser) {
	g := newGame(t)
	var kept []any
	g.do(func() {
		alive := groups.New(g.db, groups.With(g.pilot, g.health))
		points := computeds.Map(alive, g.health, func(h Health) int { return h.Points }, computeds.Name("points"))
		kept = append(kept, computeds.Top(points, 5, computeds.Ascending, computeds.Name("weakest")), computeds.Sum(points, computeds.Name("total")),
			computeds.New(g.db, func() int { panic("no luck") }, computeds.Name("broken")))
		g.health.Set(g.blue, Health{30})
	})
	red, blue := g.red.String(), g.blue.String()
	b := browsertest.Open(t, browser, g.url+"#room=lobby&panel=reactions")
	for name, want := range map[string]string{
		"points":                              red + "100" + blue + "30",
		"weakest":                             "0" + blue + "301" + red + "100",
		"total":                               "value130",
		"filter of Health of {Pilot, Health}": "Member" + blue,
		"broken":                              "no luck",
	} {
		b.Eval(`location.hash = "room=lobby&panel=reactions&node=` + url.QueryEscape("computed "+name) + `"`)
		b.Find("#contents", want)
	}
	g.do(func() { assert.Len(t, kept, 3) })
}

func seeWhoRan(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	g.do(func() {
		kills := app.BusOf[int](g.db)
		ranOut := reactive.Values(g.health).Filter(func(h Health) bool { return h.Points == 1 })
		assert.NoError(t, g.room.Add("die", reactive.ToEntity(groups.New(g.db, groups.With(g.pilot)), ranOut, func(core.Key) {
			kills.Publish(1)
			kills.Publish(2)
		})))
		assert.NoError(t, g.room.Add("tally", reactive.ToEvent(reactive.On(kills.Stream()), func(int) {})))
		assert.NoError(t, g.room.Add("cheer", reactive.ToEvent(reactive.On(kills.Stream()).Filter(func(n int) bool { return n == 2 }), func(int) {})))
	})
	g.ok("POST api/recording", "")
	g.ok(g.edit("Health", "Points", "3"))
	b := browsertest.Open(t, browser, g.url+"#panel=causes")
	b.Find(".sentence", "so die was told, and did not run")
	assert.NotContains(t, texts(b, ".sentence"), "so die ran")
	assert.Contains(t, texts(b, ".sentence"), "so death ran", "it has no filter")

	g.ok(g.edit("Health", "Points", "1"))
	b.Find(".sentence", "so die ran")
	assert.Contains(t, strings.Join(texts(b, ".sentence"), "; "),
		"so die ran; event int fired; so tally ran; so cheer was told, and did not run; event int fired; so tally ran; so cheer ran")
}

func findThingsByTheirNames(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	var kept any
	g.do(func() {
		ablaze := groups.New(g.db, groups.With(g.burning))
		assert.NoError(t, g.room.Add("announce", app.Logic{Start: func(s *app.Scope) error {
			app.Pipe(s, g.burning.Added(), nil, func(database.ValueEvent[Burning]) error { return nil })
			return nil
		}}))
		assert.NoError(t, g.room.Add("relay", reactive.ToEvent(reactive.Through[database.Event](ablaze.Added(), nil), func(database.Event) {})))
		assert.NoError(t, g.room.Add("strike", timeline.System(timeline.Rule{
			Name: "scorch", For: timeline.Cases(ablaze),
			Predict: func(*timeline.Case) timeline.Prediction { return timeline.Constant(1).Above(timeline.Constant(0)) },
			Begin:   func(e timeline.Event) { g.cargo.Set(e.Key(0), "soot") },
		})))
		kept = computeds.Map(ablaze, g.position, func(p Position) float64 { return p.Y }, computeds.Name("heights"))
	})
	g.step(1)
	g.ok("POST api/recording", "")
	g.ok("POST api/component?component=Burning&key="+g.red.String(), "")
	g.step(2)
	g.ok("DELETE api/recording", "")

	b := browsertest.Open(t, browser, g.url+"#panel=reactions")
	for _, name := range []string{"announce", "relay", "strike", "heights"} {
		b.Find(".picture .node", name)
	}
	b.Enter("#find", "strike")
	b.Click("#found a", "strike")
	b.Find(".facts li", "{Burning} triggers strike")
	b.Find(".facts li", "strike wrote Cargo")
	b.Click("#to-causes", "")
	for name, want := range map[string]string{"announce": "was told", "relay": "was told", "strike": "ran", "heights": "was brought up to date"} {
		b.Enter("#filter", name)
		b.Find(".match", name+" "+want)
	}
	g.do(func() { assert.NotNil(t, kept) })
}

func seeWhoWrote(t *testing.T, browser *rod.Browser) {
	g := newGame(t)
	g.do(func() {
		g.burning.Set(g.red, Burning{})
		wounded := reactive.Values(g.health)
		assert.NoError(t, g.room.Add("rename", reactive.ToEntity(groups.New(g.db, groups.With(g.pilot)), wounded, func(key core.Key) { g.pilot.Set(key, Pilot{"toast"}) })))
	})
	b := g.open(t, browser, g.red)
	b.Find("[data-id=Position] .writer", "No write seen")
	g.step(1)
	b.Find("[data-id=Position] .writer", "Written by drift in tick 1") // in a loop over columns, with no subscriber
	b.Click("[data-id=Pilot] .writer button", "Why?")
	b.Find(".why", "")
	assert.Equal(t, []string{"fire ran", "Health was set on " + g.red.String(), "so rename ran", "wrote Pilot"}, texts(b, ".why li"))
	b.Shoot("writer")
}

func readTinyNumbers(t *testing.T, browser *rod.Browser) {
	type Metres float64
	const tiny, cut = 6.130745678012345e-10, `[...document.querySelectorAll("#entity input, #entity code")].filter((e) => e.scrollWidth > e.clientWidth + 1).length`
	g := newGame(t, inspector.Editable())
	g.do(func() { g.cargo.Set(g.red, [4]Metres{tiny, -tiny * 1e-200, 1.2345678901234567e25, 0.5}) })
	b := g.open(t, browser, g.red)
	const values = `[...document.querySelectorAll("[data-id=Cargo] input")].map((e) => e.value).join(" ")`
	assert.Equal(t, "6.131e-10 -6.131e-210 1.235e+25 0.5", b.Eval(values))
	assert.Equal(t, "0", b.Eval(cut))
	b.Click("#digits", "")
	assert.Contains(t, b.Eval(values), "6.130745678012345e-10 ")
	assert.Equal(t, "0", b.Eval(cut))
}

func noticeSilenceAndARestart(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.db.SpawnMany(100, g.position.Of(Position{})) })
	g.room.Resume()
	b := g.open(t, browser, g.red)
	require.NoError(t, b.Page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: 1200, Height: 400}))
	b.Await(`(scrollTo(0, 9999), scrollY > 300)`)
	const warned = `document.elementFromPoint(20, document.querySelector("#top").offsetHeight - 5).matches(".problem")`

	suspended, resume := context.WithCancel(t.Context())
	defer resume()
	require.NoError(t, g.room.Post(func() { <-suspended.Done() }))
	b.Find(".problem", "The program does not answer") // the page's own words, which come before the server gives up
	b.Await(warned)
	b.Find("#state", "unknown")
	b.Shoot("silence")
	resume()
	b.Find("#state", "running")
	b.Await(`!document.querySelector("#warnings p")`)

	require.NoError(t, g.in.Close())
	b.Await(warned)
	b.Enter("[data-id=Health] input", "7")
	b.Find("#notice:not([hidden])", "did not answer")
	again, err := inspector.Listen(strings.Trim(strings.TrimPrefix(g.url, "http:"), "/"))
	require.NoError(t, err)
	defer again.Close()
	room := newRoom(t, app.Name("lobby"), app.OnDemand())
	require.NoError(t, again.Attach(room))
	require.NoError(t, room.Start())
	b.Find(".renewed", "This is a new world")
	b.Await(`!document.querySelector(".problem, #notice:not([hidden])")`)
	b.Click(".renewed button", "Dismiss")
	b.Await(`!document.querySelector("#warnings p")`)
}

func returnToATab(t *testing.T, browser *rod.Browser) {
	g := newGame(t)
	b := g.open(t, browser, g.blue)
	b.Choose("#with", "Health")
	b.Find(".filter", "with Health")
	b.Click("#to-world", "")
	b.Find("#world", "")
	b.Click("#to-entities", "")
	b.Find(".filter", "with Health")
	b.Find("#entity h2", g.blue.String())
}

func findTheSlowestSystem(t *testing.T, browser *rod.Browser) {
	g := newGame(t)
	g.do(func() {
		assert.NoError(t, g.room.Add("sluggard", app.Task(func(core.Step) { time.Sleep(20 * time.Millisecond) })))
	})
	b := browsertest.Open(t, browser, g.url+"#panel=schedule")
	b.Find("#by-mean", "µs")
	g.step(3)
	b.Click("#by-mean", "")
	b.Find("th[aria-sort=descending]", "Mean")
	b.Find("[data-id=sluggard] .number", ",")
	const means = `[...document.querySelectorAll("tr[data-id] td:nth-child(4)")].map((e) => e.textContent === "–" ? 0 : Number(e.textContent.replaceAll(",", "")))`
	assert.Equal(t, "true", b.Eval(means+`.every((mean, i, all) => mean <= (all[i - 1] ?? Infinity))`), b.Eval(means))
	b.Click("#by-order", "")
	b.Find("tbody tr:first-child", "the inbox")
}

func tapARowOnAPhone(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.db.SpawnMany(100, g.position.Of(Position{})) })
	b := browsertest.Open(t, browser, g.url+"#panel=entities")
	require.NoError(t, b.Page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: 375, Height: 600}))
	b.Click("tr.pick:last-child a", "")
	b.Find("#entity h2", b.Eval(`document.querySelector("tr.pick:last-child a").textContent`))
	assert.Equal(t, "true", b.Eval(`scrollY > 200 && !!document.elementFromPoint(100, document.querySelector("#entity h2").getBoundingClientRect().top + 10).closest("#entity h2")`))
	b.Shoot("phone")
	b.Click(".close", "")
	b.Await(`!document.querySelector("#entity").checkVisibility()`)
	for _, panel := range []string{"world", "entities", "schedule", "reactions", "causes"} {
		b.Click("#to-"+panel, "")
		b.Find("#"+panel, "")
		assert.Equal(t, "true", b.Eval(`document.documentElement.scrollWidth <= innerWidth`), panel)
	}
}
