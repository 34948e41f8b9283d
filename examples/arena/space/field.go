package space

import (
	"math"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// A Field is the plugin's settings. It is saved with the world, and loading one
// replaces it, so read it where it is used.
type Field struct {
	Seed   uint64
	Bodies int
}

// Radius grows with the number of bodies, so that they lie equally thick.
func (f *Field) Radius() float64 { return max(1200, 105*math.Sqrt(float64(f.Bodies))) }

func saveField(db *database.DB, field *Field) error {
	_, err := db.AddState("arena.field", codec.State(field))
	return err
}
