package combined

import (
	"maps"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// A shadow is a copy of the world that is kept only from what a reader reports, as
// replication keeps a client's. It must equal the world after every read.
type shadow struct {
	db      *database.DB
	reader  *database.Reader
	alive   map[core.Key]bool
	columns map[database.AnyComponent]*shadowColumn
}

type shadowColumn struct {
	get    func(core.Key) (reading, bool) // from the world
	values map[core.Key]reading
}

// A reading is a value of any of the components that a shadow follows.
type reading struct {
	number int
	key    core.Key
	at     vec
}

func shadowOf[T any](s *shadow, c *database.Component[T], read func(T) reading) database.AnyComponent {
	s.columns[c] = &shadowColumn{values: map[core.Key]reading{}, get: func(key core.Key) (reading, bool) {
		if value, ok := c.Get(key); ok {
			return read(value), true
		}
		return reading{}, false
	}}
	return c
}

// newShadow starts empty, because the first read reports the whole world.
func (s *subject) newShadow() *shadow {
	sh := &shadow{db: s.DB, alive: map[core.Key]bool{}, columns: map[database.AnyComponent]*shadowColumn{}}
	sh.reader = s.NewReader(
		shadowOf(sh, s.health, func(h Health) reading { return reading{number: int(h)} }),
		shadowOf(sh, s.asleep, func(Asleep) reading { return reading{} }),
		shadowOf(sh, s.cargo, func(c Cargo) reading { return reading{number: c.Items[0], key: c.Friend} }),
		shadowOf(sh, s.space.Local(), func(l local) reading { return reading{at: l.Position} }),
		shadowOf(sh, s.space.World(), func(w transforms.World2D) reading { return reading{at: w.Position} }),
		shadowOf(sh, s.place, func(p Place) reading { return reading{number: int(p)} }))
	return sh
}

func (s *shadow) read() {
	changes := s.reader.Read()
	for _, key := range changes.Destroyed {
		expect("a reader's knowing of what is destroyed", key, s.alive[key], true)
		delete(s.alive, key)
		for _, column := range s.columns {
			delete(column.values, key)
		}
	}
	for _, key := range changes.Spawned {
		expect("a reader's knowing of what is spawned", key, s.alive[key], false)
		s.alive[key] = true
	}
	for _, c := range changes.Components {
		column := s.columns[c.Component]
		for _, key := range c.Removed {
			delete(column.values, key)
		}
		for _, key := range c.Added {
			column.copy(key)
		}
		for _, rows := range c.Written {
			for _, key := range rows.Keys() {
				column.copy(key)
			}
		}
	}
}

func (c *shadowColumn) copy(key core.Key) {
	value, ok := c.get(key)
	expect("having what a reader reports", key, ok, true)
	c.values[key] = value
}

// verify needs no settled world.
func (s *shadow) verify() {
	s.read()
	expect("the shadow's count", core.Key{}, len(s.alive), s.db.Count())
	for key := range maps.Keys(s.alive) {
		expect("an entity of the shadow being alive", key, s.db.Alive(key), true)
	}
	for component, column := range s.columns {
		if len(column.values) != component.Count() {
			differs("the shadow's count of "+component.Name(), core.Key{}, len(column.values), component.Count())
		}
		for key, got := range column.values {
			if want, ok := column.get(key); !ok || got != want {
				differs("the shadow's "+component.Name(), key, got, want)
			}
		}
	}
}
