package cluster

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/shoal-ecs/shoal/app"
)

const (
	// recordVersion is the latest. An entry has version 1 unless it says something that release 1 must not pass over.
	recordVersion = 2
	roomKeys      = "room." // followed by a token
	pulseKey      = "pulse"
)

// A record is a room's entry in the directory. Only a write that names the entry's
// present revision replaces it, which is what fences snapshots: one counts
// once the record lists it.
type record struct {
	Version int    `json:"version"`
	Room    string `json:"room"`
	// ID tells this room from an earlier one of its name that was deleted.
	ID   string `json:"id"`
	Term uint64 `json:"term"`
	// Holder is random, and made for one claim. It is empty while the room has no owner.
	Holder  string        `json:"holder,omitempty"`
	Address string        `json:"address,omitempty"`
	Lease   time.Duration `json:"lease,omitempty"`
	Retired bool          `json:"retired,omitempty"`
	// Snapshots has at most two, newest first.
	Snapshots []object `json:"snapshots,omitempty"`
	// Log says that the room is kept in a commit log, and not in snapshots.
	Log bool `json:"log,omitempty"`
	// Travel says that the room's last owner had commits.Travel.
	Travel bool `json:"travel,omitempty"`
	// Sort and Settings are the room's [app.Recipe].
	Sort     string `json:"sort,omitempty"`
	Settings string `json:"settings,omitempty"`
}

// An object is a snapshot in the object store.
type object struct {
	Name   string `json:"name"`
	NUID   string `json:"nuid"` // the subject of its chunks
	Chunks int    `json:"chunks"`
	Size   int    `json:"size"`
}

func roomKey(room string) string { return roomKeys + token(room) }

func (r *record) needsVersion2() bool { return r.Log || r.Sort != "" }

func (r *record) recipe() app.Recipe { return app.Recipe{Sort: r.Sort, Settings: r.Settings} }

func (r *record) encode() []byte {
	if r.Version = 1; r.needsVersion2() {
		r.Version = recordVersion
	}
	data, _ := json.Marshal(r) // it holds only strings and numbers
	return data
}

func decodeRecord(key string, data []byte) (r record, err error) {
	switch err := json.Unmarshal(data, &r); {
	case r.Version > recordVersion:
		return r, fmt.Errorf("the directory's entry %s has version %d, and this program reads version %d: use a later release", key, r.Version, recordVersion)
	case r.Version == recordVersion && err == nil && !r.needsVersion2():
		return r, fmt.Errorf("the directory's entry %s has version %d for a reason that this program does not know: use a later release", key, r.Version)
	case err != nil:
		return r, fmt.Errorf("the directory's entry %s cannot be read: %w", key, err)
	case r.Version < 1 || r.ID == "" || roomKey(r.Room) != key:
		return r, fmt.Errorf("the directory's entry %s is not a room's", key)
	}
	return r, nil
}
