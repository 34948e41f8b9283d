package inspector_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

func TestWorldCountsAndMeasures(t *testing.T) {
	g := newGame(t)
	var columns, sparse int
	g.do(func() {
		g.db.SpawnMany(1000, g.position.Of(Position{}))
		g.burning.Set(g.red, Burning{})
		for a := range g.db.Archetypes() {
			columns += a.Bytes()
		}
		sparse = g.burning.Bytes()
	})
	type item struct {
		Name         string
		Components   []string
		Count, Bytes int
	}
	var world struct {
		Entities, Bytes                int
		Components, Archetypes, Groups []item
	}
	g.read("GET api/world", &world)
	assert.Equal(t, 1002, world.Entities)
	assert.Equal(t, columns+sparse, world.Bytes)
	assert.Equal(t, []string{"Position"}, world.Archetypes[0].Components)
	assert.Equal(t, 1000, world.Archetypes[0].Count)
	assert.GreaterOrEqual(t, world.Archetypes[0].Bytes, 1000*(8+16))
	ships := world.Archetypes[1].Bytes
	assert.Equal(t, []item{
		{Name: "{Pilot, Health}", Count: 2, Bytes: ships},
		{Name: "{Pilot, not Health}"},
		{Name: "{Health, Burning}", Count: 1, Bytes: ships / 2},
	}, world.Groups)
	assert.Equal(t, item{Name: "Burning", Count: 1, Bytes: sparse}, world.Components[3])
}

func (g *game) search(query string) (keys []core.Key, total int) {
	g.t.Helper()
	var found struct {
		Total    int
		Entities []struct{ Key core.Key }
	}
	g.read("GET api/entities?"+query, &found)
	for _, e := range found.Entities {
		keys = append(keys, e.Key)
	}
	return keys, found.Total
}

func TestPagesOfASearchHoldEachMatchOnce(t *testing.T) {
	g := newGame(t)
	g.do(func() {
		for i := range 60 {
			key := g.db.Spawn(g.position.Of(Position{}))
			if i%2 == 0 {
				g.health.Set(key, Health{1})
			}
			if i%3 == 0 {
				g.burning.Set(key, Burning{})
			}
		}
	})
	for query, matches := range map[string]func(core.Key) bool{
		"":                            g.db.Alive,
		"with=Health":                 g.health.Has,
		"with=Burning":                g.burning.Has,
		"with=Cargo":                  g.cargo.Has,
		"archetype=0":                 g.pilot.Has,
		"with=Health&without=Burning": func(k core.Key) bool { return g.health.Has(k) && !g.burning.Has(k) },
		"with=Burning&without=Health": func(k core.Key) bool { return !g.health.Has(k) && g.burning.Has(k) },
		"group=" + url.QueryEscape("{Health, Burning}"): func(k core.Key) bool { return g.health.Has(k) && g.burning.Has(k) },
	} {
		var want, got []core.Key
		g.do(func() {
			want = slices.DeleteFunc(slices.Collect(g.db.All()), func(k core.Key) bool { return !matches(k) })
		})
		for offset := 0; offset <= len(want); offset += 7 {
			keys, total := g.search(fmt.Sprintf("%s&limit=7&offset=%d", query, offset))
			require.Equal(t, len(want), total, query)
			got = append(got, keys...)
		}
		assert.ElementsMatch(t, want, got, query)
	}
}

func TestTheLastPageOfAMillion(t *testing.T) {
	g := newGame(t)
	spawned := make([]core.Key, 1_000_000)
	g.do(func() { g.db.SpawnInto(spawned, g.position.Of(Position{})) })
	keys, total := g.search("without=Pilot&offset=999997")
	assert.Equal(t, len(spawned), total)
	assert.Equal(t, spawned[999_997:], keys)
}

func TestBadRequestsGetMessages(t *testing.T) {
	g := newGame(t)
	g.refused(http.StatusBadRequest, "from 1 to 200", "GET api/entities?limit=201", "")
	g.refused(http.StatusBadRequest, "offset", "GET api/entities?offset=-1", "")
	g.refused(http.StatusBadRequest, "archetype", "GET api/entities?archetype=99", "")
	g.refused(http.StatusBadRequest, "not both", "GET api/entities?archetype=0&group=x", "")
	g.refused(http.StatusBadRequest, "not a key", "GET api/entity?key=red", "")
	g.refused(http.StatusBadRequest, "from 1 to 100", "POST api/recording?ticks=0", "")
	g.refused(http.StatusNotFound, "no component", "GET api/entities?with=Mana", "")
	g.refused(http.StatusNotFound, "no group", "GET api/entities?group=x", "")
	g.refused(http.StatusNotFound, "no entity", "GET api/entity?key=1-999-0", "")
	g.refused(http.StatusNotFound, "nothing has been recorded", "GET api/recording", "")
	status, _, _ := g.send("GET page/..%2Fapi.go", "")
	assert.Equal(t, http.StatusNotFound, status)
}
