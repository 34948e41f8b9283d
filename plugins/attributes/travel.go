package attributes

// An entity's value goes with it to another world. DB.Export gives the copy a component that holds
// the value. The attribute of the same name in the other world takes the value as the entity
// arrives, before any logic hears of that, and removes the component:
//
//	keys, err := to.Import(parcel) // each has the component "game.charge.travelling" for a moment

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const carrierSuffix = ".travelling"

func (t *table) followTravel() {
	t.db.OnExport(func(key core.Key) database.Value {
		if e, ok := t.entries[key]; ok {
			return t.pack(e.cell)
		}
		return database.Value{}
	})
	database.Presence(t.carrier).Subscribe(func(e database.Event) {
		if e.Type != database.Added {
			return
		}
		if t.announceReplaced(); t.entries[e.Key].cell == nil {
			t.recordUndo(e.Key, nil)
			cell := t.insert(e.Key)
			t.unpack(e.Key, cell)
			t.publish(e.Key, database.Added, cell)
		}
		t.carrier.Remove(e.Key)
	}, core.Derived())
}
