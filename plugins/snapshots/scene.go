package snapshots

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Scene is prefabs and entities that were read from JSON, and checked against one
// world's components. It belongs to the goroutine that owns that world.
type Scene struct {
	db        *database.DB
	notations notations
	prefabs   map[string]*template
	entities  []*template
	ids       map[string]int // places among the entities
}

// A template is a prefab or an entity as it was written.
type template struct {
	at       *jsonNode
	base     *template // its prefab
	kind     core.Kind // zero unless it or a prefab gives one
	name     core.Key
	settings []setting
	early    bool // something refers to it before it has spawned
	prefab   *database.Prefab
}

// A setting is a component's value or, if that is null, its absence.
type setting struct {
	component database.AnyComponent
	value     *jsonNode
}

// ReadScene reads a scene, whose components must have been registered and whose
// kinds declared. It changes nothing in the world. An error names the line and, for
// an unknown name, the nearest valid one.
//
//	{
//	  "prefabs": {"orc": {"components": {"Health": {"points": 10, "most": 10}}}},
//	  "entities": [
//	    {"id": "gate", "components": {"Position": {"x": 4}}},
//	    {"prefab": "orc", "components": {"Guard": {"post": "gate"}}}
//	  ]
//	}
//
// A file has at most 64 MiB, 64 levels and 4,194,304 values. Prefabs extend each other
// at most 32 deep, and may make the scene at most 256 times as large as its text.
//
// Of the options, it heeds [Drop].
func ReadScene(db *database.DB, r io.Reader, options ...Option) (*Scene, error) {
	c := configure(options)
	root, err := readJSON(r)
	s := &Scene{db: db, notations: notations{}, prefabs: map[string]*template{}, ids: map[string]int{}}
	if err = errors.Join(c.err, err); err == nil {
		err = newSceneReader(s, c.dropped).read(root)
	}
	if err != nil {
		return nil, fmt.Errorf("snapshots: cannot read the scene: %w", err)
	}
	return s, nil
}

// Prefab returns one of the scene's prefabs. It fails if there is none of that name,
// or as [database.DB.NewPrefab] does.
func (s *Scene) Prefab(name string) (*database.Prefab, error) {
	t := s.prefabs[name]
	if t == nil {
		return nil, fmt.Errorf("snapshots: %w", s.unknownPrefab(name))
	}
	if t.prefab == nil {
		values, err := s.components(t, outsideKey)
		if err == nil {
			t.prefab, err = s.db.NewPrefab(append(values, t.identity()...)...)
		}
		if err != nil {
			return nil, fmt.Errorf("snapshots: prefab %q: %w", name, err)
		}
	}
	return t.prefab, nil
}

func (s *Scene) unknownPrefab(name string) error {
	return unknown("prefab", name, "", slices.Sorted(maps.Keys(s.prefabs)))
}

// Spawn spawns the scene's entities as one live change, and returns the keys of those
// that have ids. All of them are in place before any subscriber runs. It may be called
// again for another copy. If a name is taken, it fails, and nobody hears of any entity.
func (s *Scene) Spawn() (map[string]core.Key, error) {
	for _, t := range s.entities {
		if s.db.Alive(t.name) && !s.db.Doomed(t.name) {
			return nil, t.nameTaken()
		}
	}
	var err error
	keys := make([]core.Key, len(s.entities))
	s.db.Together(func() {
		// A queued spawn may have claimed a name, or a value's own unmarshaller may panic.
		whole := false
		defer func() {
			if !whole {
				s.db.DestroyMany(keys)
			}
		}()
		err = s.spawn(keys)
		whole = err == nil
	})
	if err != nil {
		return nil, err
	}
	byID := make(map[string]core.Key, len(s.ids))
	for id, i := range s.ids {
		byID[id] = keys[i]
	}
	return byID, nil
}

func (t *template) nameTaken() error {
	return fmt.Errorf("snapshots: cannot spawn the scene: %w", t.at.errorf("an entity in the world has this one's name"))
}

// spawn begins with the entities that are referred to before their turn, as their keys
// must be known. They get their components when that turn comes.
func (s *Scene) spawn(keys []core.Key) error {
	for i, t := range s.entities {
		if t.early {
			if keys[i] = s.db.Spawn(t.identity()...); keys[i].IsZero() {
				return t.nameTaken()
			}
		}
	}
	resolve := func(id string) (core.Key, error) {
		if i, ok := s.ids[id]; ok {
			return keys[i], nil
		}
		return outsideKey(id)
	}
	for i, t := range s.entities {
		values, err := s.components(t, resolve)
		if err != nil {
			return fmt.Errorf("snapshots: cannot spawn the scene: %w", err)
		}
		if t.early {
			s.db.Edit(keys[i], values...)
		} else if keys[i] = s.db.Spawn(append(values, t.identity()...)...); keys[i].IsZero() {
			return t.nameTaken()
		}
	}
	return nil
}

// outsideKey reads a key that is not an id. As with a [database.Parcel], a forged
// one means the same in every world, and an allocated one means nothing here.
func outsideKey(text string) (core.Key, error) {
	key, err := core.ParseKey(text)
	if !key.IsForged() {
		key = core.Key{}
	}
	return key, err
}

func (t *template) identity() (values []database.Value) {
	if t.kind.Number() != 0 {
		values = append(values, database.OfKind(t.kind))
	}
	if !t.name.IsZero() {
		values = append(values, database.Named(t.name))
	}
	return values
}

// components makes a template's values anew, so that no two entities share any.
func (s *Scene) components(t *template, resolve func(string) (core.Key, error)) ([]database.Value, error) {
	var chain []*template
	for ; t != nil; t = t.base {
		chain = append(chain, t)
	}
	var order []database.AnyComponent
	filled, f := map[database.AnyComponent]reflect.Value{}, filler{notations: s.notations, resolve: resolve}
	for _, t := range slices.Backward(chain) {
		for _, setting := range t.settings {
			c := setting.component
			v, seen := filled[c]
			if !seen {
				order = append(order, c)
			}
			if !v.IsValid() {
				v = reflect.New(c.Type()).Elem()
			}
			if filled[c] = v; setting.value.token == nil {
				filled[c] = reflect.Value{}
			} else if err := f.component(v, setting); err != nil {
				return nil, err
			}
		}
	}
	values := make([]database.Value, 0, len(order))
	for _, c := range order {
		if v := filled[c]; v.IsValid() {
			value, err := c.OfAny(v.Interface())
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
	}
	return values, nil
}

// component lets true stand for a tag.
func (f *filler) component(v reflect.Value, s setting) error {
	if isTrue, _ := s.value.token.(bool); isTrue && v.Type().Size() == 0 {
		return nil
	}
	f.path = append(f.path[:0], s.component.Name())
	return f.fill(v, s.value)
}
