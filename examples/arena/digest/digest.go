package digest

import (
	"crypto/sha256"
	"fmt"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// Of returns the SHA-256, in hex, of a world's snapshot: every key and component
// value, and what plugins keep beside them. It fails if the world cannot be saved.
func Of(db *database.DB) (string, error) {
	data, err := snapshots.Marshal(db)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(data)), nil
}
