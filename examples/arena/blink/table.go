package blink

import (
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// An Ability is how one thing blinks.
type Ability struct {
	Range   float64
	Wait    time.Duration // after each use
	ReadyAt time.Duration
}

// A Table says who can blink, by keys of any kind. It is saved with the world, and
// is for the loop's goroutine.
type Table struct {
	plane     *transforms.Space2D
	line      *timeline.Timeline
	abilities map[core.Key]Ability
}

func newTable(db *database.DB, plane *transforms.Space2D, line *timeline.Timeline) (*Table, error) {
	t := &Table{plane, line, map[core.Key]Ability{}}
	_, err := db.AddState("arena.blink", codec.State(&t.abilities))
	return t, err
}

// Attach gives the ability to whatever is behind a key.
func (t *Table) Attach(key core.Key, ability Ability) { t.abilities[key] = ability }

// Detach takes it away.
func (t *Table) Detach(key core.Key) { delete(t.abilities, key) }

// Get returns a key's ability.
func (t *Table) Get(key core.Key) (Ability, bool) {
	ability, ok := t.abilities[key]
	return ability, ok
}

// Use blinks whatever is behind a key, if it has the ability and that is ready.
func (t *Table) Use(key core.Key) {
	ability, ok := t.abilities[key]
	if !ok || t.line.Now() < ability.ReadyAt {
		return
	}
	kine := t.plane.Kine(key)
	if from, ok := kine.Transform(); ok {
		kine.SetPosition(from.Position.Add(from.Direction().Mul(ability.Range)))
		ability.ReadyAt = t.line.Now() + ability.Wait
		t.abilities[key] = ability
	}
}
