// Package cooldown makes entities wait between the uses of an ability. It is a
// plugin as a third party would write one; docs/plugins.md explains it.
package cooldown

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// Name is the name of the plugin, of its system and of its saved state.
const Name = "cooldown"

// A Slot is one ability of one entity.
type Slot struct {
	Key     core.Key
	Ability string
}

// Cooldowns holds the waits of one room. Its methods are for the room's loop.
type Cooldowns struct {
	config
	room  *app.Room
	waits []wait // soonest first
	ready *core.Source[Slot]
	tell  *database.Deferred[Slot]
}

// A wait is saved, so its fields are exported and keep their names.
type wait struct {
	Slot  Slot
	Until time.Duration // in the room's Elapsed time
}

type config struct{ scale float64 }

// An Option configures [Plugin] or [Attach].
type Option func(*config)

// Scale multiplies every wait by a number above 0 and up to 1,000. The default is 1.
func Scale(by float64) Option { return func(c *config) { c.scale = by } }

// Plugin does what [Attach] does, and provides the *[Cooldowns].
func Plugin(options ...Option) *app.Plugin {
	options = slices.Clone(options)
	attach := func(room *app.Room) (*Cooldowns, error) { return Attach(room, options...) }
	return app.NewPlugin(Name, app.Service(attach))
}

// Attach adds cooldowns to a room that is yet to start.
func Attach(room *app.Room, options ...Option) (*Cooldowns, error) {
	c := &Cooldowns{config: config{scale: 1}, room: room}
	for _, option := range options {
		option(&c.config)
	}
	if valid := 0 < c.scale && c.scale <= 1000; !valid {
		return nil, fmt.Errorf("cooldown: Scale(%v): want above 0 and up to 1000", c.scale)
	}
	db := room.DB()
	c.ready = core.NewSource[Slot](db.Hub(), Name+".ready")
	c.tell = database.NewDeferred(db, Name+".ready", c.ready.Publish)
	remove, err := db.AddState(Name, codec.State(&c.waits))
	if err != nil {
		return nil, fmt.Errorf("cooldown: %w", err)
	}
	if err := room.Add(Name, app.Task(c.expire), app.In(app.Early)); err != nil {
		remove()
		return nil, fmt.Errorf("cooldown: %w", err)
	}
	return c, nil
}

// Ready returns the stream of the slots whose wait has ended. Their keys are
// allocated ones, never names.
func (c *Cooldowns) Ready() *core.Stream[Slot] { return c.ready.Stream() }

// Use starts a wait, and reports true, unless the slot is still waiting or its
// entity is not alive. It takes time in proportion to the number of waits.
func (c *Cooldowns) Use(slot Slot, d time.Duration) bool {
	var alive bool
	slot.Key, alive = c.room.DB().Resolve(slot.Key)
	if !alive || slices.ContainsFunc(c.waits, func(w wait) bool { return w.Slot == slot }) {
		return false
	}
	// A wait of nothing would keep expire going for ever, were it begun anew when ready.
	until := c.room.Now().Elapsed + time.Duration(min(max(float64(d)*c.scale, 1), math.MaxInt64/2))
	place := len(c.waits)
	for place > 0 && c.waits[place-1].Until > until {
		place--
	}
	c.waits = slices.Insert(c.waits, place, wait{slot, until})
	c.room.WakeAt(until)
	return true
}

func (c *Cooldowns) expire(now core.Step) {
	for len(c.waits) > 0 && c.waits[0].Until <= now.Elapsed {
		slot := c.waits[0].Slot
		c.waits = c.waits[1:]
		if c.room.DB().Alive(slot.Key) {
			c.tell.Call(slot)
		}
	}
	if len(c.waits) > 0 {
		c.room.WakeAt(c.waits[0].Until)
	}
}
