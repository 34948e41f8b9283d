package inspector_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

func TestDefinedComponentsAreShownAndEditedByName(t *testing.T) {
	g := newGame(t, inspector.Editable())
	g.do(func() {
		for i, name := range []string{"color", "radius"} {
			if stat, err := database.Define[int](g.db, name); assert.NoError(t, err) {
				stat.Set(g.red, i+1)
			}
		}
	})
	g.ok(g.edit("radius", "", "7"))

	var entity struct{ Components []part }
	g.read("GET api/entity?key="+g.red.String(), &entity)
	assert.Subset(t, entity.Components, []part{{Name: "color", Text: "1", Editable: true}, {Name: "radius", Text: "7", Editable: true}})
	found := g.ok("GET api/entities?with=radius", "")
	assert.Contains(t, found, g.red.String())
	assert.NotContains(t, found, g.blue.String())
}
