package inspector_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

type part struct {
	Name, Text, Note string
	Editable         bool
	Parts            []part
}

// cargoParts returns the parts of red's cargo, by path.
func (g *game) cargoParts() map[string]part {
	var entity struct{ Components []part }
	g.read("GET api/entity?key="+g.red.String(), &entity)
	parts := map[string]part{}
	var add func(string, part)
	add = func(path string, p part) {
		parts[path] = part{Text: p.Text, Note: p.Note, Editable: p.Editable}
		for _, inner := range p.Parts {
			add(strings.TrimPrefix(path+"."+inner.Name, "."), inner)
		}
	}
	add("", entity.Components[len(entity.Components)-1])
	return parts
}

func (g *game) edit(component, path, text string) (line, body string) {
	data, err := json.Marshal(map[string]any{"path": strings.FieldsFunc(path, func(r rune) bool { return r == '.' }), "text": text})
	require.NoError(g.t, err)
	return fmt.Sprintf("PATCH api/component?key=%v&component=%s", g.red, component), string(data)
}

type (
	ring    struct{ Next *ring }
	touchy  struct{}
	guarded struct {
		Open int
		_    sync.Mutex
	}
	crate struct {
		Small  int8
		Huge   uint64
		Ratio  float32
		Sealed bool
		Label  string
		Fuse   time.Duration
		Owner  core.Key
		Route  []Position
		Stock  map[int]Health
		Spare  *Health
		Lock   *guarded
		Boxed  any
		secret int
	}
)

func (touchy) MarshalText() ([]byte, error) { panic("do not touch") }

func newCrate() crate {
	return crate{
		Route: []Position{{1, 2}}, Stock: map[int]Health{7: {1}}, Spare: &Health{2}, Lock: &guarded{Open: 3}, Boxed: Health{4}, secret: 5,
	}
}

// oddities has one of each value that cannot simply be shown.
func oddities() map[string]any {
	loop := &ring{}
	loop.Next = loop
	var deep any
	for range 100 {
		deep = []any{deep}
	}
	all := map[string]any{
		"cycle": loop, "func": func() {}, "chan": make(chan int), "nan": math.NaN(), "touchy": touchy{}, "deep": deep,
		"bytes": "\xff", "long": strings.Repeat("x", 5000), "many": make([]byte, 1<<20), "nil": nil,
	}
	all["self"] = all
	return all
}

func TestOddValuesGetNotes(t *testing.T) {
	g := newGame(t)
	g.do(func() { g.cargo.Set(g.red, oddities()) })
	parts := g.cargoParts()
	for path, note := range map[string]string{
		"cycle.Next": "a cycle", "self": "a cycle", "func": "a func cannot be shown", "chan": "a chan cannot be shown",
		"nan": "not a finite number", "touchy": "do not touch", "bytes": "not UTF-8", "long": "904 more bytes",
		"many": "1048476 more not shown", "deep.0.0.0.0.0": "too deeply",
	} {
		assert.Contains(t, parts[path].Note, note, path)
	}
	assert.Equal(t, "NaN", parts["nan"].Text)
	assert.Equal(t, "nil", parts["nil"].Text)
	assert.False(t, parts["long"].Editable, "saving what is shown would cut it")
	assert.Less(t, len(g.ok("GET api/entities?with=Cargo", "")), 1000)
}

func TestADenseGraphIsNotWalkedWithoutEnd(t *testing.T) {
	type vertex struct{ Edges map[*vertex]bool }
	edges := map[*vertex]bool{}
	for range 50 {
		edges[&vertex{}] = true
	}
	for v := range edges {
		v.Edges = maps.Clone(edges)
	}
	g := newGame(t)
	g.do(func() { g.cargo.Set(g.red, edges) })
	assert.Equal(t, 50, strings.Count(g.ok("GET api/entity?key="+g.red.String(), ""), `"text":"true"`))
}

func TestEveryKindOfPartCanBeEditedOnACopy(t *testing.T) {
	g := newGame(t, inspector.Editable())
	shared := newCrate()
	g.do(func() { g.cargo.Set(g.red, shared) })
	edits := map[string]string{
		"Small": "-128", "Huge": "18446744073709551615", "Ratio": "0.1", "Sealed": "true", "Label": "<b>é</b>", "Fuse": "1m30s",
		"Owner": g.blue.String(), "Route.0.Y": "1e+100", "Stock.7.Points": "8", "Spare.Points": "9", "Boxed.Points": "10",
	}
	for path, text := range edits {
		g.ok(g.edit("Cargo", path, text))
	}
	parts := g.cargoParts()
	for path, p := range parts {
		if text, edited := edits[path]; edited {
			assert.Equal(t, part{Text: text, Editable: true}, p, path)
		}
	}
	assert.Equal(t, part{Text: "5"}, parts["secret"])
	assert.Equal(t, part{Text: "3"}, parts["Lock.Open"])
	g.do(func() {
		got, _ := g.cargo.Get(g.red)
		assert.Equal(t, crate{
			-128, math.MaxUint64, 0.1, true, "<b>é</b>", 90 * time.Second, g.blue,
			[]Position{{1, 1e100}}, map[int]Health{7: {8}}, &Health{9}, shared.Lock, Health{10}, 5,
		}, got)
	})
	assert.Equal(t, newCrate(), shared)
}

func TestInvalidEditsChangeNothing(t *testing.T) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.cargo.Set(g.red, newCrate()) })
	for _, c := range [][3]string{
		{"Small", "128", "out of range for int8"}, {"Small", "1.5", "not a valid int8"}, {"Huge", "-1", "not a valid uint64"},
		{"Ratio", "NaN", "out of range"}, {"Ratio", "1e39", "out of range"}, {"Sealed", "maybe", "not a valid bool"},
		{"Fuse", "5", "not a valid time.Duration"}, {"Owner", "red", "not a key"}, {"secret", "1", "no part"},
		{"Missing", "1", "no part"}, {"Small.X", "1", "no part"}, {"Route.1.X", "1", "no part"}, {"Route.-1.X", "1", "no part"},
		{"Route", "1", "as a whole"}, {"Stock.8.Points", "1", "no part"}, {"Stock.7.Points", "x", "not a valid int"},
		{"Lock.Open", "1", "unexported fields"},
	} {
		line, body := g.edit("Cargo", c[0], c[1])
		g.refused(http.StatusUnprocessableEntity, c[2], line, body)
	}
	line, _ := g.edit("Cargo", "", "")
	g.refused(http.StatusBadRequest, "JSON", line, "{")
	g.refused(http.StatusBadRequest, `no "text"`, line, `{"path": ["Label"]}`)
	g.refused(http.StatusBadRequest, "65536 bytes", line, strings.Repeat(" ", 70_000))
	g.do(func() {
		got, _ := g.cargo.Get(g.red)
		assert.Equal(t, newCrate(), got)
	})
}

func TestEditsFireTheUsualEvents(t *testing.T) {
	g := newGame(t, inspector.Editable())
	var events []string
	g.do(func() {
		g.position.Events().Subscribe(func(e database.ValueEvent[Position]) { events = append(events, fmt.Sprint(e.Type, e.Value)) })
	})
	target := fmt.Sprintf(" api/component?key=%v&component=Position", g.red)
	g.ok(g.edit("Position", "X", "5"))
	g.refused(http.StatusConflict, "already", "POST"+target, "")
	g.ok("DELETE"+target, "")
	g.refused(http.StatusNotFound, "has no Position", "DELETE"+target, "")
	g.ok("POST"+target, "")
	g.ok("DELETE api/entity?key="+g.red.String(), "")
	g.do(func() {
		assert.Equal(t, []string{"changed {5 2}", "removing {5 2}", "removed {5 2}", "added {0 0}", "removing {0 0}", "removed {0 0}"}, events)
	})
}

func TestAReactionThatPanicsAtAnEditLeavesTheRoomRunning(t *testing.T) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.position.ChangedKeys().Subscribe(func(database.Event) { panic("off the map") }) })
	line, body := g.edit("Position", "X", "-1")
	g.refused(http.StatusUnprocessableEntity, "off the map", line, body)
	g.ok(g.edit("Health", "Points", "7"))
	assert.Equal(t, 7, g.points(g.red))
}
