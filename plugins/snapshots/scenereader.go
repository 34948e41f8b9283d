package snapshots

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const (
	maxPrefabDepth = 32
	maxExpansion   = 256
)

// The members of an entity. A prefab has those before idMember.
const (
	componentsMember = iota
	prefabMember
	kindMember
	idMember
	nameMember
	memberCount
)

// A sceneReader builds a scene, and finds every mistake that spawning could meet.
type sceneReader struct {
	*Scene
	registered                   []database.AnyComponent
	kinds                        []core.Kind
	componentNames, kindNames    *vocabulary
	prefabMembers, entityMembers *vocabulary
	written                      map[*template]*[memberCount]*jsonNode
}

func newSceneReader(s *Scene, dropped []string) *sceneReader {
	members := []string{"components", "prefab", "kind", "id", "name"}
	r := &sceneReader{
		Scene: s, registered: slices.Collect(s.db.Components()), written: map[*template]*[memberCount]*jsonNode{},
		componentNames: newVocabulary("component", ""), kindNames: newVocabulary("kind", ""),
		prefabMembers: newVocabulary("field", " of a prefab", members[:idMember]...),
		entityMembers: newVocabulary("field", " of an entity", members...),
	}
	for i, c := range r.registered {
		r.componentNames.add(c.Name(), i)
	}
	for i, c := range r.registered {
		if _, short, ok := strings.Cut(c.Name(), "."); ok {
			if _, taken := s.db.Component(short); !taken {
				r.componentNames.add(short, i)
			}
		}
	}
	for i, name := range dropped { // they mean what no registered component does
		_, short, _ := strings.Cut(name, ".")
		for _, spelling := range []string{name, short} {
			if spelling != "" && !slices.Contains(r.componentNames.names, spelling) {
				r.componentNames.add(spelling, len(r.registered)+i)
			}
		}
	}
	for number := range uint8(math.MaxInt8 + 1) {
		if kind, ok := s.db.Kind(number); ok {
			r.kindNames.add(kind.String(), len(r.kinds))
			r.kinds = append(r.kinds, kind)
		}
	}
	return r
}

func (r *sceneReader) read(root *jsonNode) error {
	if !root.isObject() {
		return root.isNot("a scene", `an object with "entities" or "prefabs"`)
	}
	var prefabs []*template
	err := newVocabulary("field", " of a scene", "prefabs", "entities", "$schema").members(root, func(i int, p *jsonNode) (err error) {
		switch {
		case p.token == nil:
		case i == 0:
			prefabs, err = r.listPrefabs(p)
		case i == 1:
			err = r.listEntities(p)
		}
		return err
	})
	if err != nil {
		return err
	}
	all := slices.Concat(prefabs, r.entities)
	for _, t := range all {
		if err := r.link(t); err != nil {
			return err
		}
	}
	names, room := map[core.Key]int{}, maxExpansion*len(root.text)
	for _, t := range all {
		size, err := r.inherit(t)
		if err != nil {
			return err
		}
		if room -= size; room < 0 {
			return t.at.errorf("prefabs make the scene more than %d times as large as its text: spawn them from code", maxExpansion)
		}
		if err := r.name(t, names); err != nil {
			return err
		}
	}
	for i, t := range all { // a typed key needs the kind of an entity further on
		if err := r.checkValues(t, i-len(prefabs)); err != nil {
			return err
		}
	}
	return nil
}

func (r *sceneReader) listPrefabs(p *jsonNode) (prefabs []*template, err error) {
	if !p.isObject() {
		return nil, p.isNot(`"prefabs"`, "an object")
	}
	for _, part := range p.parts {
		if first := r.prefabs[part.name]; first != nil {
			return nil, part.errorf("prefab %.64q was given on line %d already", part.name, first.at.line)
		}
		t, err := r.template(part, "a prefab", r.prefabMembers)
		if err != nil {
			return nil, err
		}
		prefabs, r.prefabs[part.name] = append(prefabs, t), t
	}
	return prefabs, nil
}

func (r *sceneReader) listEntities(p *jsonNode) error {
	if !p.isList() {
		return p.isNot(`"entities"`, "a list")
	}
	for i, part := range p.parts {
		t, err := r.template(part, "an entity", r.entityMembers)
		if err != nil {
			return err
		}
		r.entities = append(r.entities, t)
		if id, p := r.text(t, idMember); p != nil {
			if first, twice := r.ids[id]; twice {
				return p.errorf("the entity on line %d has the id %.64q already", r.entities[first].at.line, id)
			}
			r.ids[id] = i
		}
	}
	return nil
}

// template reads what does not depend on the rest of the scene.
func (r *sceneReader) template(p *jsonNode, what string, members *vocabulary) (*template, error) {
	if !p.isObject() {
		return nil, p.isNot(what, "an object")
	}
	t := &template{at: p}
	r.written[t] = new([memberCount]*jsonNode)
	return t, members.members(p, func(i int, member *jsonNode) error {
		_, isString := member.token.(string)
		switch {
		case member.token == nil:
		case i == componentsMember && member.isObject():
			return r.componentNames.members(member, func(c int, value *jsonNode) error {
				if c < len(r.registered) {
					t.settings = append(t.settings, setting{r.registered[c], value})
				}
				return nil
			})
		case i == componentsMember:
			return member.isNot(`"components"`, "an object")
		case !isString:
			return member.isNot(fmt.Sprintf("%q", members.names[i]), "a string")
		default:
			r.written[t][i] = member
		}
		return nil
	})
}

// text returns a member that is a string. The node is nil if it was not written.
func (r *sceneReader) text(t *template, member int) (text string, p *jsonNode) {
	if p = r.written[t][member]; p != nil {
		text, _ = p.token.(string)
	}
	return text, p
}

func (r *sceneReader) link(t *template) error {
	if name, p := r.text(t, prefabMember); p != nil {
		if t.base = r.prefabs[name]; t.base == nil {
			return p.errorf("%w", r.unknownPrefab(name))
		}
	}
	if name, p := r.text(t, kindMember); p != nil {
		i, err := r.kindNames.find(name)
		if err != nil {
			return p.errorf("%w (a kind must be declared before the scene is read)", err)
		}
		t.kind = r.kinds[i]
	}
	return nil
}

// inherit gives a template its prefabs' kind, and returns the size of their text.
func (r *sceneReader) inherit(t *template) (size int, err error) {
	depth := 0
	for base := t.base; base != nil; base = base.base {
		if depth++; depth > maxPrefabDepth {
			return 0, t.at.errorf("prefabs extend each other in a circle, or more than %d deep", maxPrefabDepth)
		}
		if size += len(base.at.text); t.kind.Number() == 0 {
			t.kind = base.kind
		}
	}
	return size, nil
}

// name forges an entity's name, unless it is written as a forged key.
func (r *sceneReader) name(t *template, lines map[core.Key]int) error {
	identity, p := r.text(t, nameMember)
	if p == nil {
		return nil
	}
	if t.name, _ = outsideKey(identity); t.name.KindNumber() == 0 {
		t.name = cmp.Or(t.kind, core.Entity()).Forge(identity)
	}
	if t.kind.Number() != 0 && t.kind.Number() != t.name.KindNumber() {
		return p.errorf("%v cannot name an entity of kind %q", t.name, t.kind)
	}
	if line, twice := lines[t.name]; twice {
		return p.errorf("the name %.64q was given on line %d already", identity, line)
	}
	lines[t.name] = p.line
	return nil
}

// checkValues fills each value once. A prefab's place is negative.
func (r *sceneReader) checkValues(t *template, place int) error {
	f := filler{notations: r.notations, resolve: func(id string) (core.Key, error) {
		target, ok := r.ids[id]
		switch key, err := outsideKey(id); {
		case ok && place < 0:
			return key, fmt.Errorf("a prefab cannot refer to the entity %.64q: set this where the prefab is used", id)
		case ok:
			r.entities[target].early = r.entities[target].early || target >= place
			return r.entities[target].standIn(target), nil
		case err != nil:
			return key, unknown("id", id, "", slices.Sorted(maps.Keys(r.ids)))
		default:
			return key, nil
		}
	}}
	for _, s := range t.settings {
		if s.value.token != nil {
			if err := f.component(reflect.New(s.component.Type()).Elem(), s); err != nil {
				return err
			}
		}
	}
	return nil
}

// standIn returns a key of the entity's kind, which differs from that of any other place.
func (t *template) standIn(place int) core.Key {
	const kindShift = 57 // see core.Key.Bits
	kind := cmp.Or(t.name.KindNumber(), t.kind.Number(), core.Entity().Number())
	return core.KeyFromBits(uint64(kind)<<kindShift | uint64(place))
}
