// Package casting has casters cast again as soon as their cooldown allows. It is a
// plugin that depends on another.
package casting

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/spells/cooldown"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// A Caster casts its spell once a period.
type Caster struct {
	Spell  string
	Period time.Duration
}

// Cast is published on the room's bus.
type Cast cooldown.Slot

// Plugin needs [cooldown.Plugin], which the program lists with its own options.
var Plugin = app.NewPlugin("casting",
	reactive.Plugin,
	app.Needs(cooldown.Name),
	app.Provide(newBook),
	app.System("casting.first", (*book).first),
	app.System("casting.again", (*book).again),
)

// A book is what the systems share.
type book struct {
	cooldowns *cooldown.Cooldowns
	caster    *database.Component[Caster]
	casters   *groups.Group
	casts     *app.Bus[Cast]
}

func newBook(db *database.DB, c *cooldown.Cooldowns, caster *database.Component[Caster], casts *app.Bus[Cast]) *book {
	return &book{c, caster, groups.New(db, groups.With(caster)), casts}
}

// first does not run for a restored caster, whose wait is restored with it.
func (b *book) first() app.Logic { return reactive.Setup(b.casters, b.cast) }

func (b *book) again() app.Logic {
	ready := reactive.On(b.cooldowns.Ready()).For(func(s cooldown.Slot) core.Key { return s.Key })
	return reactive.ToEntity(b.casters, ready, b.cast)
}

func (b *book) cast(key core.Key) {
	c, _ := b.caster.Get(key)
	if slot := (cooldown.Slot{Key: key, Ability: c.Spell}); b.cooldowns.Use(slot, c.Period) {
		b.casts.Publish(Cast(slot))
	}
}
