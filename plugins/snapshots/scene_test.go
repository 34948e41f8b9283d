package snapshots_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func harbour(t require.TestingT) string {
	text, err := os.ReadFile("testdata/harbour.json")
	require.NoError(t, err)
	return string(text)
}

func (w *world) scene(t require.TestingT, text string) *snapshots.Scene {
	scene, err := snapshots.ReadScene(w.DB, strings.NewReader(text))
	require.NoError(t, err)
	return scene
}

func (w *world) stage(t require.TestingT, text string) map[string]core.Key {
	keys, err := w.scene(t, text).Spawn()
	require.NoError(t, err)
	return keys
}

func export(t require.TestingT, db *database.DB, options ...snapshots.Option) string {
	var text strings.Builder
	require.NoError(t, snapshots.WriteScene(&text, db, options...))
	return text.String()
}

func TestASceneSpawnsWhatItSays(t *testing.T) {
	w := newWorld()
	var heard []database.ValueEvent[Guard]
	w.guard.Added().Subscribe(func(e database.ValueEvent[Guard]) { heard = append(heard, e) })
	keys := w.stage(t, harbour(t))
	ada, pier := keys["Ada"], keys["pier"]

	assert.Equal(t, []any{
		ada, ships.Forge("account-7"), map[string]any{"game.Health": Health{10, 500}, "game.Guard": Guard{pier}},
		core.KeyFromBits(2<<57 | 2), core.Key{}, map[string]any{"game.Health": Health{10, 10}, "game.Asleep": Asleep{}, "game.Position": Position{1.5, -2}},
		pier, core.Key{}, map[string]any{"game.Asleep": Asleep{}, "game.Pack": Pack{
			Label: "Café", Items: []string{"rope", "tar"}, Counts: map[string]uint8{"nails": 12}, Debts: map[core.Key]int{ada: 3},
			Wait: 1500 * time.Millisecond, Found: time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC), Cells: map[[2]int8]bool{{1, 2}: true},
		}},
	}, contents(w.DB))
	assert.Equal(t, []database.ValueEvent[Guard]{{Event: database.Event{Key: ada, Type: database.Added}, Value: Guard{pier}}}, heard)
}

// A Tow leads to another tow, and so is the label of its own kind.
type Tow struct{ By core.TypedKey[Tow] }

var tows = core.NewKind[Tow](9, "tow")

func (Tow) KeyKind() core.Kind { return tows.Kind }

func TestASceneChecksTheKindOfATypedKey(t *testing.T) {
	w := newWorld()
	tow := database.Register[Tow](w.DB, database.Name("Tow"))
	require.NoError(t, w.Declare(tows.Kind))
	const text = `{"prefabs": {"tug": {"kind": "tow"}}, "entities": [
		{"id": "barge", "components": {"Tow": {"by": "tug"}}}, {"id": "tug", "prefab": "tug"}]}`
	keys := w.stage(t, text)
	barge, _ := tow.Get(keys["barge"])
	assert.Equal(t, keys["tug"], barge.By.Key())
	w.scene(t, export(t, w.DB))

	_, err := snapshots.ReadScene(w.DB, strings.NewReader(strings.Replace(text, `"by": "tug"`, `"by": "barge"`, 1)))
	require.ErrorContains(t, err, `line 2, column 48: Tow.By: core: a key of kind 1 is not of kind 9, "tow"`)
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestHowASceneIsTypedMakesNoDifference(t *testing.T) {
	text, want := harbour(t), newWorld()
	want.stage(t, text)
	prefabs, entities, _ := strings.Cut(text[1:strings.LastIndex(text, "}")], `,
  "entities"`)
	for name, variant := range map[string]string{
		"byte-order mark": "\ufeff" + text,
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16LE":        inUTF16(text, binary.LittleEndian),
		"UTF-16BE":        inUTF16(text, binary.BigEndian),
		"key order":       `{"entities"` + entities + "," + strings.Replace(prefabs, `"points": 10, "most": 10`, `"most": 10, "points": 10`, 1) + "}",
		"letter case":     regexp.MustCompile(`"(prefabs?|entities|components|id|kind|name|Health|game.Position|most|x|title)":`).ReplaceAllStringFunc(text, strings.ToUpper),
		"comments":        "// A harbour.\n" + strings.NewReplacer(`"tar"]`, `"tar", /* ] " */]`, `"Asleep": null`, "\"Asleep\": null, // {[\"\n").Replace(text) + "// The end",
		"lone CR":         strings.ReplaceAll("// A harbour.\n"+text, "\n", "\r"),
		"time":            strings.Replace(text, "03T04", "03 04", 1),
		"numbers":         strings.NewReplacer(": 500", ": 5e2", ": 12", ": 12.0").Replace(text),
	} {
		require.NotEqual(t, text, variant, name)
		w := newWorld()
		w.stage(t, variant)
		assert.Equal(t, contents(want.DB), contents(w.DB), name)
	}
}

func TestMistakesInASceneNameTheirLine(t *testing.T) {
	text, column := harbour(t), regexp.MustCompile(`, column \d+`)
	for _, c := range []struct{ right, wrong, want string }{
		{`"Guard"`, `"Guart"`, `line 13: unknown component "Guart": the nearest is "Guard"`},
		{`"most": 500`, `"mots": 500`, `line 9: unknown field "mots" of snapshots_test.Health: the nearest is "Most"`},
		{`"entities"`, `"entitys"`, `line 12: unknown field "entitys" of a scene: the nearest is "entities"`},
		{`"name":`, `"nam":`, `line 13: unknown field "nam" of an entity: the nearest is "name"`},
		{`"prefab": "flagship"`, `"prefab": "flag"`, `line 13: unknown prefab "flag": the nearest is "flagship"`},
		{`"post": "pier"`, `"post": "peer"`, `line 13: game.Guard.Post: unknown id "peer": the nearest is "pier"`},
		{`"ship"`, `"shop"`, `line 4: unknown kind "shop": the nearest is "ship"`},
		{`"y": -2`, `"X": -2`, `line 14: field "X" of snapshots_test.Position was given on line 14 already`},
		{`"Asleep": true`, `"game.Pack": {}`, `line 19: component "Pack" was given on line 18 already`},
		{`"id": "pier"`, `"id": "Ada"`, `line 16: the entity on line 13 has the id "Ada" already`},
		{`"flagship": {`, `"boat": {`, `line 7: prefab "boat" was given on line 3 already`},
		{`{"prefab": "boat",`, `{"prefab": "boat", "name": "account-7",`, `line 14: the name "account-7" was given on line 13 already`},
		{`"account-7"`, `"1-x1"`, `line 13: 1-x1 cannot name an entity of kind "ship"`},
		{`"kind": "ship"`, `"prefab": "flagship"`, `line 3: prefabs extend each other in a circle`},
		{`"Asleep": null`, `"Guard": {"post": "Ada"}`, `line 9: game.Guard.Post: a prefab cannot refer to the entity "Ada"`},
		{`12`, `256`, `line 22: game.Pack.Counts wants a whole number that fits in uint8, not 256`},
		{`500`, `1.5`, `line 9: game.Health.Most wants a whole number that fits in int, not 1.5`},
		{`500`, `1e999999999`, `line 9: game.Health.Most wants a whole number`},
		{`500`, `null`, `line 9: game.Health.Most wants a whole number that fits in int, not null`},
		{`1.5,`, `"1,5",`, `line 14: game.Position.X wants a number that fits in float64, not the string "1,5"`},
		{`"1.5s"`, `2`, `line 24: game.Pack.Wait wants a duration with its unit`},
		{`[1, 2]`, `[1]`, `line 26: game.Pack.Cells wants a list of 2, not of 1`},
		{`"nails": 12`, `"nails": 1, "nails": 2`, `line 22: game.Pack.Counts has the key "nails" twice`},
		{`2001-02-03T`, `3 Feb `, `line 25: game.Pack.Found wants a time with its zone`},
		{`06Z`, `06`, `line 25: game.Pack.Found wants a time with its zone`},
		{`-2`, `NaN`, `line 14: NaN is not JSON: write "NaN"`},
		{`"wait"`, `# soon`, `line 24: invalid character '#' at start of value: begin a comment with //`},
		{`"Café"`, `“Café”`, `straight double quotes`},
		{`é`, "\xe9", `line 20: this is not UTF-8`},
		{`["rope", "tar"]`, strings.Repeat("[", 70) + strings.Repeat("]", 70), `line 21: this is nested more than 64 levels deep`},
		{text, " ", "it is empty"},
		{text, "[]", `line 1: a scene wants an object`},
		{text, text + text, `line 32: invalid character '{' after top-level value`},
	} {
		require.Contains(t, text, c.right)
		for _, newline := range []string{"\n", "\r\n"} {
			_, err := snapshots.ReadScene(newWorld().DB, strings.NewReader(strings.ReplaceAll(strings.Replace(text, c.right, c.wrong, 1), "\n", newline)))
			require.Error(t, err, c.want)
			assert.Contains(t, column.ReplaceAllString(err.Error(), ""), c.want)
		}
	}
}

type zeros struct{}

func (zeros) Read(into []byte) (int, error) { return len(into), nil }

func TestAnEndlessSceneIsRefused(t *testing.T) {
	_, err := snapshots.ReadScene(database.New(), zeros{})
	assert.ErrorContains(t, err, "limit of 64 MiB")
}

func TestAShortNameThatTwoComponentsHaveIsRefused(t *testing.T) {
	w := newWorld()
	database.Register[Hook](w.DB, database.Name("other.Health"))
	_, err := snapshots.ReadScene(w.DB, strings.NewReader(camp))
	assert.ErrorContains(t, err, `line 3, column 29: component "Health" may be "game.Health" or "other.Health"`)
}

func TestCopiesOfASceneShareNothing(t *testing.T) {
	w := newWorld()
	scene := w.scene(t, `{"entities": [{"id": "a", "components": {"Guard": {"post": "a"}, "Pack": {"items": ["x"]}}}]}`)
	for range 2 {
		keys, err := scene.Spawn()
		require.NoError(t, err)
		guard, _ := w.guard.Get(keys["a"])
		pack, _ := w.pack.Ref(keys["a"])
		assert.Equal(t, keys["a"], guard.Post)
		assert.Equal(t, []string{"x"}, pack.Items)
		pack.Items[0] = "changed"
	}
}

func TestASceneWithATakenNameSpawnsNothing(t *testing.T) {
	w := newWorld()
	scene := w.scene(t, harbour(t))
	w.Hold()
	w.Spawn(database.Named(ships.Forge("account-7")))
	_, err := scene.Spawn()
	w.Release()
	require.ErrorContains(t, err, "line 13, column 5: an entity in the world has this one's name")
	_, err = scene.Spawn()
	require.ErrorContains(t, err, "line 13")
	assert.Equal(t, 1, w.Count())
}

func TestAScenesPrefabsServeCode(t *testing.T) {
	w := newWorld()
	scene := w.scene(t, harbour(t))
	flagship, err := scene.Prefab("flagship")
	require.NoError(t, err)
	key := w.Spawn(flagship.Value())
	assert.Equal(t, []any{key, core.Key{}, map[string]any{"game.Health": Health{10, 500}}}, contents(w.DB))
	assert.Equal(t, ships.Number(), key.KindNumber())
	_, err = scene.Prefab("bot")
	assert.ErrorContains(t, err, `the nearest is "boat"`)
}

func TestAnExportReadsBackAsAScene(t *testing.T) {
	w := newWorld().populate()
	w.Spawn(w.pos.Of(Position{math.Inf(-1), math.NaN()}), w.guard.Of(Guard{ships.Forge("away")}))
	text := export(t, w.DB)
	assert.Contains(t, text, `"game.Pack": {"title": "süß", "Items": ["rope", ""], "Counts": {"a": 1, "b": 2}, "Debts": {"1-1-0": -3}, `+
		`"Wait": "1.5s", "Found": "1970-01-02T00:00:00Z", "Spot": {"X": 0, "Y": 1}, "Cells": [[[1, -1], true]], "Photo": "AP8=", "Inside": [{`)

	copied := newWorld()
	var renames []string
	for id, key := range copied.stage(t, text) {
		renames = append(renames, fmt.Sprintf("%q", id), fmt.Sprintf("%q", key))
	}
	lines := func(text string) []string { return strings.Split(strings.ReplaceAll(text, ",\n", "\n"), "\n") }
	assert.ElementsMatch(t, lines(strings.NewReplacer(renames...).Replace(text)), lines(export(t, copied.DB)))
}

func TestAKeyOfNoEntityInTheSceneBecomesZero(t *testing.T) {
	w := newWorld().populate()
	key := w.stage(t, `{"entities": [{"id": "a", "components": {"Guard": {"post": "1-1-0"}, "Pack": {"debts": {"1-1-0": 1, "1-9-0": 2}}}}]}`)["a"]
	guard, _ := w.guard.Get(key)
	pack, _ := w.pack.Get(key)
	assert.Zero(t, guard)
	assert.Empty(t, pack.Debts)
}

// A stamp is unexported inside, and has only a binary form.
type stamp struct{ code byte }

func (s stamp) MarshalBinary() ([]byte, error) { return []byte{s.code}, nil }

func (s *stamp) UnmarshalBinary(data []byte) error {
	if len(data) != 1 {
		return io.ErrUnexpectedEOF
	}
	s.code = data[0]
	return nil
}

func TestEmbeddedFieldsAreLiftedUnlessTheyClash(t *testing.T) {
	type odd struct {
		Position
		Health
		time.Time
		Points complex64
		Stamp  stamp
		Ranks  map[int8]bool
		Secret string `json:"-"`
	}
	w := &world{DB: database.New()}
	c := database.Register[odd](w.DB, database.Name("odd"))
	value := odd{Position{1, 2}, Health{3, 4}, time.Unix(0, 0).UTC(), 5i, stamp{6}, map[int8]bool{-7: true}, ""}
	w.Spawn(c.Of(value))
	text := export(t, w.DB)
	assert.Contains(t, text, `{"X": 1, "Y": 2, "Health": {"Points": 3, "Most": 4}, "Time": "1970-01-01T00:00:00Z", `+
		`"Points": [0, 5], "Stamp": "Bg==", "Ranks": {"-7": true}}`)
	back, _ := c.Get(w.stage(t, text)["1-0-0"])
	assert.Equal(t, value, back)
}

func TestAnExportDropsNothingSilently(t *testing.T) {
	w := newWorld()
	w.Spawn(database.Register[Hook](w.DB).Of(Hook{}))
	require.ErrorContains(t, snapshots.WriteScene(io.Discard, w.DB), "Hook.Call")
	assert.Contains(t, export(t, w.DB, snapshots.Transient[Hook]()), `"components": {}`)

	closed, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, errors.Join(err, closed.Close()))
	assert.ErrorIs(t, snapshots.WriteScene(closed, newWorld().DB), os.ErrClosed)
}

func TestASceneMayDropWhatTheProgramNoLongerHas(t *testing.T) {
	const text = `{"entities": [{"components": {"Mana": 3, "game.Luck": {}, "Position": {"x": 4}}}]}`
	w := newWorld()
	_, err := snapshots.ReadScene(w.DB, strings.NewReader(text), snapshots.Drop("game.Mana"))
	require.ErrorContains(t, err, `unknown component "game.Luck"`)
	scene, err := snapshots.ReadScene(w.DB, strings.NewReader(text), snapshots.Drop("game.Mana", "game.Luck", "game.Position"))
	require.NoError(t, err)
	_, err = scene.Spawn()
	require.NoError(t, err)
	assert.Equal(t, 1, w.pos.Count())
}
