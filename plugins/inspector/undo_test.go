package inspector_test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

func TestUndoChangesBackOnlyWhatWasEdited(t *testing.T) {
	g := newGame(t, inspector.Editable())
	red := "key=" + g.red.String()
	g.ok(g.edit("Position", "Y", "9"))
	g.ok("POST api/component?component=Cargo&"+red, "")
	g.ok("DELETE api/component?component=Pilot&"+red, "")
	g.step(4)
	for range 3 {
		g.ok("POST api/undo", "")
	}
	g.refused(http.StatusConflict, "no edit to undo", "POST api/undo", "")
	g.do(func() {
		position, _ := g.position.Get(g.red)
		pilot, _ := g.pilot.Get(g.red)
		assert.Equal(t, Position{2, 2}, position)
		assert.Equal(t, Pilot{"red"}, pilot)
		assert.False(t, g.cargo.Has(g.red))
	})
}

func TestUndoingADestructionBringsBackChildrenAndLinks(t *testing.T) {
	f := newFleet(t)
	f.do(func() { f.aims.Link(f.blue, f.turret, Aims{8}) })
	f.ok("DELETE api/entity?key="+f.red.String(), "")
	f.do(func() { assert.Equal(t, 1, f.db.Count()) })
	var back struct{ Key core.Key }
	f.read("POST api/undo", &back)
	f.do(func() {
		family := slices.Collect(f.tree.Subtree(back.Key))
		if !assert.Len(t, family, 3) {
			return
		}
		cargo, _ := f.cargo.Get(family[1])
		assert.Equal(t, "turret", cargo, "it has no Clone method")
		assert.Equal(t, family[:2], slices.Collect(f.aims.Targets(f.blue)))
		aim, _ := f.aims.Get(f.blue, family[1])
		assert.Equal(t, Aims{8}, aim)
		assert.NoError(t, f.db.Check())
	})
}

func TestUndoDoesNotLinkToTheDead(t *testing.T) {
	f := newFleet(t)
	f.ok("DELETE api/component?component=relations.ChildOf&key="+f.turret.String(), "")
	f.do(func() { f.db.Destroy(f.red) })
	f.refused(http.StatusUnprocessableEntity, "there is no entity", "POST api/undo", "")
	f.do(func() { assert.True(t, f.db.Alive(f.turret)) })
}

func TestUndoIsBoundedAndEndsAtARestore(t *testing.T) {
	g := newGame(t, inspector.Editable())
	for points := range 52 {
		g.ok(g.edit("Health", "Points", strconv.Itoa(200+points)))
	}
	for g.undoable() != "" {
		g.ok("POST api/undo", "")
	}
	assert.Equal(t, 201, g.points(g.red))

	g.ok(g.edit("Health", "Points", "70"))
	g.do(func() {
		var image database.Image
		assert.NoError(t, g.db.Capture(&image, database.Skip(func(c database.AnyComponent) bool { return c.Name() == "Cargo" })))
		assert.NoError(t, g.db.Restore(&image))
	})
	assert.Empty(t, g.undoable())
}

func TestEditsThatWouldBeLostAreRefused(t *testing.T) {
	f := newFleet(t)
	f.do(func() {
		f.db.SetTraits(f.position, database.Traits{Derived: true})
		f.aims.Link(f.blue, f.turret, Aims{})
	})
	line, body := f.edit("Position", "X", "1")
	f.refused(http.StatusUnprocessableEntity, "derived", line, body)
	f.refused(http.StatusUnprocessableEntity, "without a target", "POST api/component?component=Aims&key="+f.red.String(), "")
	f.refused(http.StatusUnprocessableEntity, "already", "PATCH api/component?component=Aims&key="+f.blue.String(),
		`{"path": ["Links", "1", "Target"], "text": "`+f.red.String()+`"}`)
	line, body = f.edit("Health", "Points", "1")
	f.refused(http.StatusConflict, "new world", line+"&world=earlier", body)
	assert.Empty(t, f.undoable())
}
