package blink

import (
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/attributes"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// An Ability is how one thing blinks.
type Ability struct {
	Range   float64
	Wait    time.Duration // after each use
	ReadyAt time.Duration
}

// A Table says who can blink, by keys of any kind. It is for the loop's goroutine.
type Table struct {
	*attributes.Attribute[Ability]
	plane *transforms.Space2D
	line  *timeline.Timeline
}

func newTable(db *database.DB, plane *transforms.Space2D, line *timeline.Timeline) (*Table, error) {
	abilities, err := attributes.New[Ability](db, "arena.blink")
	return &Table{abilities, plane, line}, err
}

// Use blinks whatever is behind a key, if it has the ability and that is ready.
func (t *Table) Use(key core.Key) {
	ability, ok := t.Get(key)
	if !ok || t.line.Now() < ability.ReadyAt {
		return
	}
	kine := t.plane.Kine(key)
	if from, ok := kine.Transform(); ok {
		kine.SetPosition(from.Position.Add(space.Scale(from.Direction(), ability.Range)))
		ability.ReadyAt = t.line.Now() + ability.Wait
		t.Set(key, ability)
	}
}
