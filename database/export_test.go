package database

import "github.com/shoal-ecs/shoal/core"

// AgeToLastGeneration does to a living entity's slot what 16 million reuses
// would, and returns the key that the entity then has.
func (db *DB) AgeToLastGeneration(key core.Key) core.Key {
	r := db.match(key)
	r.stamp |= generationMask
	key = keyOf(r.stamp, key.Slot())
	db.archetypes[r.archetype].keys[r.row] = key
	return key
}

// ForgetTypes has Register take every type for a new one. A test of a thousand
// real types would take many minutes to compile.
func (db *DB) ForgetTypes() { clear(db.byType) }
