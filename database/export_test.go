package database

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// AgeToLastGeneration does to a living entity's slot what 16 million reuses
// would, and returns the key that the entity then has.
func (db *DB) AgeToLastGeneration(key core.Key) core.Key {
	r := db.store.Match(key)
	r.Stamp |= slots.GenerationMask
	key = slots.KeyOf(r.Stamp, key.Slot())
	db.store.Tables[r.Table].Keys[r.Row] = key
	return key
}

// ForgetTypes has Register take every type for a new one. A test of a thousand
// real types would take many minutes to compile.
func (db *DB) ForgetTypes() { clear(db.registry.byType) }

// InTheMiddleOfACall runs fn as if another goroutine were inside one of the world's methods.
func (db *DB) InTheMiddleOfACall(fn func()) {
	defer db.enter().leave()
	fn()
}
