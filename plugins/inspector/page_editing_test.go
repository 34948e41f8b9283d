package inspector_test

import (
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

const pointsBox = `[data-id=Health] input[name=Points]`

type Aims struct{ Weight int }

// A fleet is a game in which red has a turret, which has a barrel, and blue aims at red.
type fleet struct {
	*game
	tree           *relations.Hierarchy
	aims           *relations.Relation[Aims]
	turret, barrel core.Key
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{game: newGame(t, inspector.Editable())}
	f.do(func() {
		f.tree, f.aims = relations.HierarchyOf(f.db), relations.Many[Aims](f.db, relations.Stored(database.Name("Aims")))
		f.turret = f.db.Spawn(f.tree.Under(f.red), f.cargo.Of("turret"))
		f.barrel = f.db.Spawn(f.tree.Under(f.turret))
		f.aims.Link(f.blue, f.red, Aims{7})
	})
	return f
}

func (g *game) undoable() string {
	var status struct{ Undo string }
	g.read("GET api/status", &status)
	return status.Undo
}

func followAndEditLinks(t *testing.T, browser *rod.Browser) {
	f := newFleet(t)
	b := f.open(t, browser, f.red)
	b.Find(`[data-id="Linked from Aims"] a`, f.blue.String())
	b.Click(`[data-id^=Children] a`, f.turret.String())
	b.Find(`[data-id^=Parent] a`, f.red.String())
	for target, refusal := range map[string]string{"1-999-0": "there is no entity", f.barrel.String(): "cycle", f.turret.String(): "cycle", "0-0-0": "needs a target"} {
		b.Enter("input[name=Target]", target)
		b.Find("#notice:not([hidden])", refusal)
		f.do(func() {
			parent, _ := f.tree.Parent(f.turret)
			assert.Equal(t, f.red, parent)
		})
	}
	b.Enter("input[name=Target]", f.blue.String()+" ")
	b.Find(`[data-id^=Parent] a`, f.blue.String())
}

func slipsChangeNothing(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	b := g.open(t, browser, g.red)

	b.Click(pointsBox, "")
	g.do(func() { g.health.Set(g.red, Health{60}) })
	b.Press(input.Enter)
	require.NoError(t, b.Find("#add", "").Focus())
	b.Press(input.ArrowDown, input.KeyC)
	assert.Equal(t, "Cargo", b.Eval(`document.querySelector("#add").value`))
	b.Find(pointsBox+`[value="60"]`, "")
	assert.Empty(t, g.undoable())
	b.Press(input.Enter)
	b.Find("[data-id=Cargo]", "")

	// The second click lands on the next component's button.
	g.do(func() { g.db.Edit(g.red, g.position.Without()) })
	b.Await(`!document.querySelector("[data-id=Position]")`)
	b.Click("[data-id=Pilot] button", "Remove")
	b.Await(`!document.querySelector("[data-id=Pilot]")`)
	require.NoError(t, b.Page.Mouse.Click(proto.InputMouseButtonLeft, 2))
	b.Find("[data-id=Health] h3 button:hover", "Remove")
	b.Enter(pointsBox, "61") // which would be refused had Health gone
	b.Find("#undo[title*=Points]", "")
	assert.Equal(t, 61, g.points(g.red))
}

func liveDataDisturbsNothing(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	b := g.open(t, browser, g.red)
	const typing, yBox = `document.activeElement.name + " " + document.activeElement.value`, "input[name=Y]"

	b.Write("input[name=X]", "0 ")
	g.do(func() { g.pilot.Remove(g.red) }) // which lies above it
	b.Await(`!document.querySelector("[data-id=Pilot]")`)
	assert.Equal(t, "X 0 ", b.Eval(typing))
	g.do(func() { g.db.Edit(g.red, g.pilot.Of(Pilot{"back"}), g.position.Without()) })
	b.Find("[data-id=Position].gone", "")
	g.do(func() { g.position.Set(g.red, Position{5, 6}) })
	b.Find(yBox+`[value="6"]`, "")
	assert.Equal(t, "X 0 ", b.Eval(typing))

	b.Press(input.Tab)
	b.Find("tr.chosen", "{0, 6}")
	assert.Equal(t, "Y 6", b.Eval(typing))
	b.Write(yBox, "9")
	b.Press(input.Escape)

	b.Click("#add", "")
	b.Await(`document.querySelector("#add:open")`)
	g.do(func() { g.db.Edit(g.red, g.cargo.Of("new"), g.pilot.Without()) })
	b.Find("[data-id=Cargo]", "")
	assert.Equal(t, "true", b.Eval(`!!document.querySelector("#add:open")`))
	assert.Contains(t, g.undoable(), "Position.X", "Escape gave up")
}

func undoEdits(t *testing.T, browser *rod.Browser) {
	g := newGame(t, inspector.Editable())
	b := g.open(t, browser, g.red)
	b.Find("#undo:disabled", "")
	b.Enter(pointsBox, "70")
	b.Find(`#undo[title*="edit of Health.Points"]`, "")
	g.ok("DELETE api/entity?key="+g.red.String(), "")
	b.Click("#undo[title*=destroying]", "")
	b.Find("#notice", "The entity is back")
	b.Find(pointsBox+`[value="70"]`, "")
	b.Click("#undo[title*=Points]", "")
	b.Find(pointsBox+`[value="100"]`, "")
	b.Find("#undo:disabled", "")

	b.Enter(pointsBox, "0")
	b.Find("#notice", "a reaction to it removed Health")
}
