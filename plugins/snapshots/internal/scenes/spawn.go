package scenes

import (
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

// A builder makes the values of a plan's instances. It makes them anew each time, so that
// no two entities share any.
type builder struct {
	plan       *plan
	keys       []core.Key // by place; nil if nothing is being spawned
	filler     filler
	merger     merger
	mistakes   jsonc.Mistakes // of a type's own unmarshaller, which may fail although it passed the check
	references int            // counts the uses of keys
}

func (s *Scene) newBuilder(p *plan, keys []core.Key) *builder {
	b := &builder{plan: p, keys: keys}
	b.filler = filler{Scene: s, mistakes: &b.mistakes, resolve: func(reference *jsonc.Node, in *scope) (core.Key, error) {
		to, err := s.find(p, reference.Text, in)
		return b.keyOf(to), err
	}}
	return b
}

func (b *builder) keyOf(to referent) core.Key {
	if !to.needsKey() {
		return to.name
	}
	if b.references++; b.keys == nil {
		return core.Key{}
	}
	return b.keys[to.place]
}

// values calls yield with each of an instance's components. internal says whether the value
// refers to an entity of the plan.
func (b *builder) values(place int, yield func(c *component, value database.Value, internal bool)) error {
	in := &b.plan.instances[place]
	for _, p := range b.merger.merge(in) {
		if len(p.layers) != 0 && p.component.Relation == nil {
			before := b.references
			value, err := p.component.OfAny(b.filler.value(p.component.Type(), p.component.title, p.layers))
			if err != nil {
				return err
			}
			yield(p.component, value, b.references != before)
		}
	}
	for _, set := range in.links {
		before, relation := b.references, set.component.Relation
		links := make([]database.Link, len(set.links))
		for i, l := range set.links {
			links[i] = database.Link{Target: b.keyOf(l.target), Order: l.order}
			if l.data != nil {
				links[i].Data = b.filler.value(relation.Data, set.component.title+".data", l.data)
			}
		}
		yield(set.component, relation.Of(links), b.references != before)
	}
	if b.mistakes.Any() {
		return b.mistakes.Err()
	}
	return nil
}

// Spawn spawns the scene's entities as one change, and returns their keys by id.
func (s *Scene) Spawn() (map[string]core.Key, error) {
	for i := range s.plan.instances {
		if t := s.plan.instances[i].template; s.db.Alive(t.name) && !s.db.Doomed(t.name) {
			return nil, t.nameTaken()
		}
	}
	keys, err := s.spawn(s.plan, core.Key{})
	if err != nil {
		return nil, err
	}
	byID := make(map[string]core.Key, len(s.plan.scope.ids))
	for path := range s.plan.paths(s.plan.scope) {
		place, _ := s.plan.lookUp(path, s.plan.scope) // an id may be spelled like a path, and then wins
		byID[path] = keys[place]
	}
	return byID, nil
}

func (t *template) nameTaken() error {
	return fmt.Errorf("%s: an entity in the world has this one's name", t.at.Where())
}

// spawn spawns a plan as one change, or none of it. If root is not zero, it is the
// first instance, and exists already.
func (s *Scene) spawn(p *plan, root core.Key) (keys []core.Key, err error) {
	keys = make([]core.Key, len(p.instances))
	first := 0
	if !root.IsZero() {
		keys[0], first = root, 1
	}
	s.db.Together(func() {
		// A queued spawn may have claimed a name, or a value's own unmarshaller may panic.
		whole := false
		defer func() {
			if !whole {
				s.db.DestroyMany(keys[first:])
			}
		}()
		err = s.newBuilder(p, keys).spawn(s.db, first)
		whole = err == nil
	})
	return keys, err
}

// spawn begins with the entities that are referred to before their turn, as their keys must be
// known. They get their components when that turn comes. The instances before first exist, and get
// only the components that refer to the plan's entities, unless they have them.
func (b *builder) spawn(db *database.DB, first int) error {
	instances := b.plan.instances
	for i := first; i < len(instances); i++ {
		if t := instances[i].template; instances[i].early {
			if b.keys[i] = db.Spawn(t.identity()...); b.keys[i].IsZero() {
				return t.nameTaken()
			}
		}
	}
	var values []database.Value
	for i := range instances {
		values = values[:0]
		err := b.values(i, func(c *component, value database.Value, internal bool) {
			if i >= first || internal && !c.Has(b.keys[i]) {
				values = append(values, value)
			}
		})
		if err != nil {
			return err
		}
		if t := instances[i].template; !b.keys[i].IsZero() {
			db.Edit(b.keys[i], values...)
		} else if b.keys[i] = db.Spawn(append(values, t.identity()...)...); b.keys[i].IsZero() {
			return t.nameTaken()
		}
	}
	return nil
}
