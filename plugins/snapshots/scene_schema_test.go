package snapshots_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tailscale/hujson"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// validator checks a scene against a world's schema, with a library that knows nothing of scenes.
func validator(t require.TestingT, db *database.DB, options ...snapshots.Option) func(text string) error {
	var written bytes.Buffer
	require.NoError(t, snapshots.WriteSceneSchema(&written, db, options...))
	document, err := jsonschema.UnmarshalJSON(&written)
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("scene.schema.json", document))
	schema, err := compiler.Compile("scene.schema.json") // which checks it against the schema of schemas
	require.NoError(t, err)
	return func(text string) error {
		standard, err := hujson.Standardize([]byte(text))
		if err != nil {
			return err
		}
		scene, err := jsonschema.UnmarshalJSON(bytes.NewReader(standard))
		if err != nil {
			return err
		}
		return schema.Validate(scene)
	}
}

func TestTheSchemaAgreesWithTheReader(t *testing.T) {
	d := newDungeon()
	d.withSpells()
	d.populate().stage(t, dungeonText(t))
	validate := validator(t, d.DB, snapshots.Drop("game.Mana"))
	for _, text := range []string{camp, harbour(t), dungeonText(t), export(t, d.DB), `{"$schema": "x", "ENTITIES": [{"Kind": "SHIP"}]}`} {
		require.NoError(t, validate(text))
	}
	for components, valid := range map[string]bool{
		`"HEALTH": {"MOST": 1e2}, "price": null, "Mana": 3`:          true,
		`"Likes": {"links": [{"target": "a", "order": 1}]}`:          true,
		`"Likes": "a", "Needs": [{"target": "a", "data": true}]`:     true,
		`"Spell": {"at": "a", "lasts": ["1h2.5m", 0], "cast": 1}`:    true,
		`"Pack": {"inside": [{"inside": [{"spot": {"x": "NaN"}}]}]}`: true,
		`"Pack": {"inside": [{"inside": [{"spot": {"z": 1}}]}]}`:     false,
		`"Helth": {}`:                                       false,
		`"Health": {"most": 1.5}`:                           false,
		`"Pack": {"counts": {"a": 256}}`:                    false,
		`"Pack": {"cells": [[[1], true]]}`:                  false,
		`"Asleep": false`:                                   false,
		`"Loot": {"respawn": 5}`:                            false,
		`"Spell": {"lasts": ["2d"]}`:                        false,
		`"Wields": ["a"]`:                                   false,
		`"Likes": [{"target": "a", "data": {"much": "x"}}]`: false,
		`"World2D": {}`:                                     false,
	} {
		text := `{"entities": [{"id": "a", "children": [{"components": {` + components + `}}]}]}`
		_, err := snapshots.ReadScene(d.DB, strings.NewReader(text), snapshots.Drop("game.Mana"))
		assert.Equal(t, valid, err == nil, "the reader on %s: %v", components, err)
		err = validate(text)
		assert.Equal(t, valid, err == nil, "the schema on %s: %v", components, err)
	}
}
