package attributes

// This file is all that a table does with the type of its values. It is compiled again for each
// type, so it is small. Everywhere else a value is a cell: a *T in an interface.

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// typed is a table's operations on cells.
type typed struct {
	assign func(to, from any)                   // a nil from is the zero value
	call   func(update, cell any)               // update is a func(*T)
	emit   func(event database.Event, cell any) // to the stream of its type, and to Events
	record func(key core.Key, old any)          // has a rewind put back a clone of old, which may be nil
	pack   func(cell any) database.Value        // for the carrier
	unpack func(arrival core.Key, cell any)     // from the carrier

	// These convert all the values, as a map[core.Key]T.
	marshal   func(values any) ([]byte, error)
	unmarshal func(data []byte) (values any, err error)
}

// carried is the component in which an entity's value crosses to another world.
type carried[T any] struct{ Value T }

// oldValue is what a key had before a change.
type oldValue[T any] struct {
	key     core.Key
	present bool
	value   T
}

//go:noinline
func bind[T any](a *Attribute[T]) error {
	t := a.table
	carrier, err := database.Define[carried[T]](t.db, t.name+carrierSuffix, database.Sparse())
	if err != nil {
		return err
	}
	t.db.SetTraits(carrier, database.Traits{Derived: true}) // so that scenes neither offer it nor accept it
	var emitters [streamCount]*database.Emitter[database.ValueEvent[T]]
	for i := range emitters {
		emitters[i] = database.NewEmitter[database.ValueEvent[T]](t.db, t.streamName(i))
		a.streams[i], t.sources[i] = emitters[i].Stream(), emitters[i].Source()
	}
	undo := database.NewUndo(t.db, func(old oldValue[T]) {
		if cell, ok := t.replace(old.key, old.present).(*T); ok {
			*cell = old.value
		}
	})
	clone, _ := core.Cloner[T]() // a T that would alias was refused
	t.carrier, t.typed = carrier, typed{
		assign: func(to, from any) {
			var value T
			if from != nil {
				value = *from.(*T)
			}
			*to.(*T) = value
		},
		call: func(update, cell any) { update.(func(*T))(cell.(*T)) },
		emit: func(event database.Event, cell any) {
			e := database.ValueEvent[T]{Event: event, Value: *cell.(*T)}
			emitters[event.Type].Publish(e)
			emitters[allEvents].Publish(e)
		},
		record: func(key core.Key, cell any) {
			old := oldValue[T]{key: key, present: cell != nil}
			if old.present {
				if old.value = *cell.(*T); clone != nil {
					old.value = clone(old.value)
				}
			}
			undo.Record(old)
		},
		pack: func(cell any) database.Value { return carrier.Of(carried[T]{*cell.(*T)}) },
		unpack: func(arrival core.Key, cell any) {
			brought, _ := carrier.Get(arrival)
			*cell.(*T) = brought.Value
		},
		marshal:   func(values any) ([]byte, error) { return codec.Marshal(values.(map[core.Key]T)) },
		unmarshal: func(data []byte) (any, error) { return codec.Unmarshal[map[core.Key]T](data) },
	}
	return nil
}
