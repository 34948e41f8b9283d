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

// plainField has no methods, so a codec packs its fields.
type plainField Field

// MarshalBinary implements [database.State].
func (f *Field) MarshalBinary() ([]byte, error) { return codec.Marshal(plainField(*f)) }

// UnmarshalBinary implements [database.State].
func (f *Field) UnmarshalBinary(data []byte) error {
	saved, err := codec.Unmarshal[plainField](data)
	if err == nil {
		*f = Field(saved)
	}
	return err
}

func saveField(db *database.DB, field *Field) error {
	_, err := db.AddState("arena.field", field)
	return err
}
