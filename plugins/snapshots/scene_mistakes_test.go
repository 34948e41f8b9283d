package snapshots_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type (
	element int
	ticks   time.Duration
	seconds float64
	target  struct{ core.Key }
	spell   struct {
		Element element
		Cast    ticks
		Lasts   []ticks        `snapshots:"duration"`
		Summons map[string]int `snapshots:"prefab"`
		At      target
		Threat  map[target]int
	}
)

func (seconds) SceneDuration() {}

func (e element) String() string { return [...]string{"Earth", "Air", "Fire"}[e] }

func (s spell) Clone() spell {
	s.Lasts, s.Summons, s.Threat = slices.Clone(s.Lasts), maps.Clone(s.Summons), maps.Clone(s.Threat)
	return s
}

func (d *dungeon) withSpells() *database.Component[spell] {
	return database.Register[spell](d.DB, database.Name("Spell"))
}

func (d *dungeon) refusal(t *testing.T, text string) string {
	t.Helper()
	_, err := snapshots.ReadScene(d.DB, strings.NewReader(text))
	require.Error(t, err, text)
	return strings.TrimPrefix(err.Error(), "snapshots: cannot read the scene: ")
}

func TestAMistakeInAValueSaysWhatToWrite(t *testing.T) {
	for components, want := range map[string]string{
		`"Asleep": false`:                                              `wants true or {}, not false: to go without the tag, leave it out`,
		`"Loot": {"respawn": "2d"}`:                                    `so write "48h"`,
		`"Loot": {"respawn": "1w12h"}`:                                 `so write "180h"`,
		`"Loot": {"respawn": 5}`:                                       `wants a duration with its unit, such as "1.5s", not 5`,
		`"Loot": {"respawn": 5s}`:                                      `for a duration, "5s" in quotes`,
		`"Spell": {"cast": "5s"}`:                                      "tag its Go field `snapshots:\"duration\"`",
		`"Spell": {"lasts": [5]}`:                                      `wants a duration with its unit`,
		`"Odd": {"wrong": "5s"}`:                                       `Odd.Wrong is a float64, but its snapshots tag is for a field of kind int64`,
		`"Spell": {"element": "fire"}`:                                 `write 2, or give snapshots_test.element the methods MarshalText and UnmarshalText`,
		`"Spell": {"element": "ice"}`:                                  `write its number, or give`,
		`"Spell": {"summons": {"imq": 1}}`:                             `Spell.Summons: unknown prefab "imq": the nearest is "imp"`,
		`"Loot": {"drops": [{"prefab": "bow"}]}`:                       `Loot.Drops.Prefab: unknown prefab "bow": the choices are "imp"`,
		`"Odd": {"mistyped": 5}`:                                       `has the tag snapshots:"Durration", where snapshots:"duration" seems to be meant`,
		`"Odd": {"seconds": [5]}`:                                      `whose method SceneDuration is for a type of kind int64`,
		`"price": 1,000`:                                               `1,000 is not JSON: write 1000 or, if it is a fraction, 1.000`,
		`"price": 1,200,000`:                                           `write 1200000, with no thousands separators`,
		`"price": 1_000`:                                               `write a number without separators`,
		`"Position": {"x": 0,05 /* m */}`:                              `0,05 is not JSON: write 0.05`,
		`"Transform2D": {"position": [1,05, 2]}`:                       `1,05 is not JSON: write 1.05`,
		`"Position": {"x": 50%}`:                                       `such as 0.5 for 50%`,
		`"Position": {"x": 1.5f}`:                                      `write it without the f`,
		`"Position": {"x" = 1}`:                                        `write a colon`,
		`"Position": {"x": 1,, "y": 2}`:                                `remove this comma`,
		`"Loot": {"respawn": "1,5s"}`:                                  `write a fraction with a point`,
		`"Item": {"title": "C:\maps\", "power": 1}`:                    `is a quote and does not end it`,
		`"ChildOf": "b"`:                                               `parent: unknown id "b"`,
		`"Asleep": True`:                                               `True is not JSON: write true, in lower case`,
		`"Position": {"x": .5}`:                                        `.5 is not JSON: write 0.5`,
		`"Position": {"x": 1,5}`:                                       `1,5 is not JSON: write 1.5`,
		`"Position": {"x": "1,5"}`:                                     `as in 1.5`,
		`"Transform2D": {"position": [1,5, 2]}`:                        `a fraction is written 1.5, not 1,5`,
		`"price": "30"`:                                                `write it without quotes`,
		`"price": 0xFF`:                                                `write 255, in decimal`,
		`"Item": {"title": "C:\maps"}`:                                 `write "C:\\maps", or use /`,
		`"Item": {"title": sword}`:                                     `write "sword" in quotes`,
		`"Item": {title: "sword"}`:                                     `a name needs double quotes: write "title"`,
		`"Item": {"title": "a" "power": 1}`:                            `a comma is missing`,
		"\"Item\": {\"title\": \"a,\n\"power\": 1}":                    `no closing quote`,
		`"Guard": {"post": "imp"}`:                                     `that is a prefab, and this wants an entity`,
		`"parent": "a"`:                                                `put it beside "components"`,
		`"Wields": ["a"]`:                                              `snapshots_test.Wields links to one target`,
		`"Wields": {"data": {}}`:                                       `a link of snapshots_test.Wields has no "target"`,
		`"Wields": {"target": "a", "hand": "l"}`:                       `it is the link's data, so write "data": {"hand": ...}`,
		`"Wields": {"target": "a", "data": {"hnd": ""}}`:               `unknown field "hnd" of snapshots_test.Wields: the nearest is "Hand"`,
		`"Likes": {"links": [{"target": "a", "data": {"much": "x"}}]}`: `snapshots_test.Likes.data.Much wants a whole number`,
		`"Likes": {"target": "a", "order": -1}`:                        `order wants a whole number from 0 to 2^62`,
		`"Likes": [7]`:                                                 `snapshots_test.Likes wants a target's id`,
		`"Likes": ["a", {"target": "Ada"}]`:                            `has the target "Ada" on line 1 already`,
		`"World2D": {}`:                                                `transforms.World2D is computed from transforms.Transform2D, and would vanish`,
		`"weight": 3`:                                                  `weight is computed, and this value would be lost`,
	} {
		d := newDungeon()
		d.withSpells()
		database.Register[struct {
			Wrong    float64 `snapshots:"duration"`
			Mistyped ticks   `snapshots:"Durration"`
			Seconds  []seconds
		}](d.DB, database.Name("Odd"))
		weight, _ := database.Define[int](d.DB, "weight")
		computeds.Derive(weight, computeds.Map(groups.New(d.DB, groups.With(d.item)), d.item, func(i Item) int { return i.Power }))
		got := d.refusal(t, `{"prefabs": {"imp": {}}, "entities": [{"id": "a", "name": "Ada"}, {"components": {`+components+`}}]}`)
		assert.Contains(t, got, want)
		assert.Regexp(t, `^line 1, column \d+: [^\n]*$`, got, "one mistake")
		assert.NotContains(t, got, "relations.")
	}
}

func TestAMistakeInTheStructureIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"entities": [{"id": "a", "parent": "a"}]}`:                                                                                     `line 1, column 37: "a" cannot be its own parent`,
		`{"entities": [{"id": "a", "parent": "b", "children": [{"id": "b"}]}]}`:                                                          `the parents form a cycle: "a" -> "b" -> "a"`,
		`{"prefabs": {"p": {"parent": "n"}}, "entities": [{"name": "n", "prefab": "p"}]}`:                                                `"n" cannot be its own parent`,
		`{"prefabs": {"p": {"parent": "c", "children": [{"id": "c"}]}}}`:                                                                 `the parents form a cycle: "p" -> "c" -> "p"`,
		`{"entities": [{"id": "a", "components": {"Needs": ["c", "b"]}}, {"id": "b", "components": {"Needs": "a"}}, {"id": "c"}]}`:       `snapshots_test.Needs allows no cycle, and this link closes one: "a" -> "b" -> "a"`,
		`{"entities": [{"id": "a"}, {"parent": "a", "components": {"ChildOf": "a"}}]}`:                                                   `the parent was given on line 1 already`,
		`{"entities": [{"id": "a"}, {"children": [{"parent": "a"}]}]}`:                                                                   `has its parent already`,
		`{"entities": [{"children": ["sword"]}]}`:                                                                                        `write {"prefab": "sword"}`,
		`{"prefabs": {"p": {"children": [{"prefab": "q"}]}, "q": {"prefab": "p"}}}`:                                                      `would contain itself`,
		`{"prefabs": {"p": {"children": [{"name": "n"}]}}}`:                                                                              `cannot have a "name"`,
		`{"prefabs": {"p": {"children": [{"id": "c"}, {"id": "c"}]}}}`:                                                                   `has the id "c" already`,
		`{"prefabs": {"p": {"children": [{"id": "c"}]}}, "entities": [{"prefab": "p", "parent": "c"}]}`:                                  `unknown id "c"`,
		`{"prefabs": {"p": {"components": {"Likes": "c"}, "children": [{"id": "c"}]}}, "entities": [{"prefab": "p", "children": null}]}`: `unknown id "c": what extends this on line 1 has dropped that child`,
		`{"prefabs": {"p": {"children": [{"id": "c"}]}}, "entities": [{"id": "a", "prefab": "p", "components": {"Likes": "c"}}]}`:        `so write "a/c"`,
		`{"prefabs": {"p": {"children": [{"id": "c"}]}}, "entities": [{"prefab": "p", "children": [{"id": "C"}]}]}`:                      `an inherited child has the id "c"`,
		`{"prefabs": {"p": {"children": [{}]}}, "entities": [{"prefab": "p", "children": []}]}`:                                          `write null to drop them`,
		`{"prefabs": {"p": {"components": {"Wields": {}}}}, "entities": [{"prefab": "p"}]}`:                                              `column 65: the link of snapshots_test.Wields that this inherits from line 1 has no "target"`,
		`{"prefabs": {"p": {"prefab": "q"}, "q": {"prefab": "p"}}}`:                                                                      `in a circle: "p" -> "q" -> "p"`,
		`{"entities": [{"children": [{"id": "lid"}]}, {"children": [{"id": "lid"}]}]}`:                                                   `only if each has it from a prefab`,
		`{"entities": [{"id": "a"}, {"id": "b"}, {"parent": "a/b"}]}`:                                                                    `unknown id "a/b"`,
		`{"entities": [{"prefab": "orc"}]}`:                                                                                              `"include" the file that does`,
		"{\n<<<<<<< HEAD\n}":                                                                                                             `resolve this merge conflict`,
		`{"entities": [{"name": "n"}, {"name": "n", "kind": "ship"}, {"parent": "n"}]}`:                                                  `refer to one by an id`,
		`{"entities": [{"Health": {}}]}`:                                                                                                 `put it inside "components"`,
		`{"entities": [{"colour": "red"}]}`:                                                                                              `unknown field "colour" of an entity: the choices are "children", `,
		`{"include": ["a.json"]}`:                                                                                                        `read the scene with ReadSceneFS`,
		`{"entities": [{}`:                                                                                                               `line 1, column 17: the file ends too soon`,
	} {
		assert.Contains(t, newDungeon().refusal(t, text), want)
	}
	assert.Equal(t, `line 1, column 31: unknown component "Mana"`, newDungeon().refusal(t, `{"entities": [{"components": {"Mana": 1}}]}`),
		"no name is close")
	_, err := snapshots.ReadScene(newWorld().DB, strings.NewReader(`{"entities": [{"children": [{}]}]}`))
	assert.ErrorContains(t, err, `"children" needs a hierarchy: call relations.HierarchyOf`)
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	assert.Equal(t, `5 mistakes:
line 1, column 48: unknown field "mots" of snapshots_test.Health: the nearest is "Most"
line 2, column 46: True is not JSON: write true, in lower case
line 3, column 34: 1,5 is not JSON: write 1.5, with a decimal point
line 4, column 1: a comma is missing before this
line 4, column 23: unknown prefab "ork": the nearest is "orc"`, newDungeon().refusal(t, `{"prefabs": {"orc": {"components": {"Health": {"mots": 1}}}}, "entities": [
{"prefab": "orc", "components": {"Asleep":   True}}, {"prefab": "orc"},
{"components": {"Position": {"x":1,5, "y": 2}}}
{"id": "é", "prefab": "ork"}]}`))

	for _, faulty := range []string{`{"prefab": "x"}`, `{"id": True}`} {
		got := newDungeon().refusal(t, `{"entities": [`+strings.Repeat(faulty+",", 1000)+`]}`)
		assert.Contains(t, got, "more than 50 mistakes")
		assert.Equal(t, 50, strings.Count(got, "\n"))
	}
}

func TestWhatIsSuspectIsReportedWithoutRefusingTheScene(t *testing.T) {
	for entity, want := range map[string]string{
		`{"parent": "1-1-3"}`:                                                  `line 1, column 43: unknown id "1-1-3": the nearest is "1-1-1"; it has the form of a key, so it is read as null`,
		`{"components": {"Guard": {"post": "1-1-3"}}}`:                         `unknown id "1-1-3"`,
		`{"components": {"Item": {"title": "C:\temp"}}}`:                       `this looks like a path`,
		`{"components": {"Item": {"title": "art\tree.png"}}}`:                  `but \t in it is read as a control character`,
		`{"components": {"Item": {"title": "D:\\My Art\new"}}}`:                `but \n in it`,
		`{"components": {"Transform2D": {}, "World2D": {"position": [1, 2]}}}`: `so this value is ignored`,
	} {
		d := newDungeon()
		d.stage(t, `{"entities": [{"id": "1-1-1"}, `+entity+`]}`)
		assert.Equal(t, 2, d.Count())
		require.Len(t, d.reported, 1, entity)
		assert.ErrorContains(t, d.reported[0], want)
	}
}

func TestAnIDThatCouldMeanAnInheritedChildIsReported(t *testing.T) {
	d := newDungeon()
	keys := d.stage(t, `{"prefabs": {"orc": {"components": {"Likes": "axe"}, "children": [{"id": "axe"}]}}, "entities": [
		{"id": "axe"}, {"id": "a", "prefab": "orc", "components": {"Wields": "a/axe"}},
		{"id": "b", "prefab": "orc", "components": {"Wields": "axe"}}]}`)
	assert.True(t, d.wields.Has(keys["b"], keys["axe"]))
	require.Len(t, d.reported, 1)
	assert.ErrorContains(t, d.reported[0], `meant: line 3, column 57: "axe" is read as another entity`)
}

func TestTextWithEscapesIsNotTakenForAPath(t *testing.T) {
	for _, title := range []string{`Q:\nWho?`, `one\ntwo`, `Thanks for playing!\nsee example.com`, `art\\tree.png`, `C:\\new\\town`, `a\u0009b.png`} {
		d := newDungeon()
		d.stage(t, `{"entities": [{"components": {"Item": {"title": "`+title+`"}}}]}`)
		assert.Empty(t, d.reported, title)
	}
}

func TestMarkedFieldsAndEmbeddedKeysAreReadAndWritten(t *testing.T) {
	d := newDungeon()
	spells := d.withSpells()
	keys := d.stage(t, `{"prefabs": {"imp": {}}, "entities": [
		{"id": "a", "components": {"Spell": {"cast": 5, "lasts": ["5s"], "summons": {"imp": 2}, "at": "Bo", "threat": {"b": 1}}}},
		{"id": "b", "name": "Bo", "components": {"Spell": {"at": {"key": "a"}, "threat": [[{"key": "a"}, 2]]}}}]}`)
	a, _ := spells.Get(keys["a"])
	b, _ := spells.Get(keys["b"])
	assert.Equal(t, spell{
		Cast: 5, Lasts: []ticks{ticks(5 * time.Second)}, Summons: map[string]int{"imp": 2}, At: target{keys["b"]}, Threat: map[target]int{{keys["b"]}: 1},
	}, a)
	assert.Equal(t, spell{At: target{keys["a"]}, Threat: map[target]int{{keys["a"]}: 2}}, b)
	assert.Contains(t, export(t, d.DB), `"Cast": 5, "Lasts": ["5s"], "Summons": {"imp": 2}`)
}

func TestPrefabsCannotMultiplyWithoutLimit(t *testing.T) {
	var text strings.Builder
	for i := range 8 {
		fmt.Fprintf(&text, `"p%d": {"children": [%s]},`, i, strings.Repeat(fmt.Sprintf(`{"prefab": "p%d"},`, i+1), 100))
	}
	assert.Contains(t, newDungeon().refusal(t, `{"prefabs": {`+text.String()+`"p8": {}}}`), "the children of prefabs add more than 1048576 entities")
}
