package scenes

// This file says which entity a string refers to. In order, it may be:
//
//	"gate", "chief/sword"   an id, or a path of ids from a parent to its child
//	"orc"                   inside that prefab, the entity that is made from it
//	"1-x3fa85f6457174b"     a forged key, which means the same in every world
//	"account-7"             the name of an entity in the scene, which may begin a path too
//	"1-42-0"                an allocated key, which means nothing here, and becomes null

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
)

// A referent is what a string refers to. It has a place, a forged key, both, or neither.
type referent struct {
	place int      // in the plan, or nowhere
	name  core.Key // if it is not zero, it is what a field holds
	dead  bool     // the string is an allocated key that is no id
}

// needsKey reports whether the referent stands for the allocated key of an instance.
func (t referent) needsKey() bool { return t.place != nowhere && t.name.IsZero() }

func (t referent) isNull() bool { return t.place == nowhere && t.name.IsZero() }

func (s *Scene) find(p *plan, text string, in *scope) (referent, error) {
	if place, ok := p.lookUp(text, in); ok {
		return referent{place: place}, nil
	}
	for t := in.prefab; t != nil; t = t.base {
		if t.prefab == text {
			return referent{place: in.root}, nil
		}
	}
	key, notKey := core.ParseKey(text)
	named := s.named[text]
	if _, isID := s.plan.lookUp(text, s.plan.scope); isID && named == nil { // so this is inside a prefab
		return referent{place: nowhere}, fmt.Errorf(`a prefab cannot refer to the entity %.64q: set this where the prefab is used, or refer to the entity by a "name"`, text)
	}
	switch {
	case key.IsForged():
		return p.byForgedKey(key), nil
	case len(named) > 1:
		return referent{place: nowhere}, fmt.Errorf("entities of the kinds %q and %q have the name %.64q: refer to one by an id", named[0].kindOrDefault(), named[1].kindOrDefault(), text)
	case len(named) == 1 && in.prefab != nil:
		return p.byForgedKey(named[0].name), nil
	case len(named) == 1:
		return referent{place: p.byName[named[0].name]}, nil
	case notKey == nil:
		return referent{place: nowhere, dead: !key.IsZero()}, nil
	}
	if name, path, isPath := strings.Cut(text, "/"); isPath && in.prefab == nil && len(s.named[name]) == 1 {
		if place, ok := p.descend(p.byName[s.named[name][0].name], path); ok {
			return referent{place: place}, nil
		}
	}
	return referent{place: nowhere}, s.unknownID(p, text, in)
}

func (p *plan) byForgedKey(name core.Key) referent {
	if place, ok := p.byName[name]; ok {
		return referent{place: place, name: name}
	}
	return referent{place: nowhere, name: name}
}

// lookUp finds an id, or a path of them.
func (p *plan) lookUp(path string, in *scope) (place int, ok bool) {
	if place, ok = in.ids[path]; ok {
		return place, true
	}
	id, rest, _ := strings.Cut(path, "/")
	if place, ok = in.ids[id]; !ok {
		return nowhere, false
	}
	return p.descend(place, rest)
}

// descend follows a path of ids down from an instance.
func (p *plan) descend(place int, path string) (int, bool) {
	for {
		if found, ok := p.below(place, path); ok {
			return found, true
		}
		id, rest, isPath := strings.Cut(path, "/")
		next, ok := p.below(place, id)
		if !ok || !isPath {
			return nowhere, false
		}
		place, path = next, rest
	}
}

// below finds an id among those of an instance's prefab, or else among its own children.
func (p *plan) below(place int, id string) (found int, ok bool) {
	if inner := p.instances[place].inner; inner != nil {
		if found, ok = inner.ids[id]; ok {
			return found, true
		}
	}
	found, ok = p.byParent[childID{place, id}]
	return found, ok
}

// paths yields a scope's ids and the paths that begin with them, with their places.
func (p *plan) paths(in *scope) iter.Seq2[string, int] {
	const longestPath = 256 // each path is a new string, so their total size needs a bound
	var visit func(in *scope, prefix string, yield func(string, int) bool) bool
	visit = func(in *scope, prefix string, yield func(string, int) bool) bool {
		for id, place := range in.ids {
			if prefix != "" && len(prefix)+len(id) > longestPath {
				continue
			}
			inner := p.instances[place].inner
			if inner != nil && len(inner.ids) != 0 && !strings.Contains(id, "/") && !visit(inner, prefix+id+"/", yield) || !yield(prefix+id, place) {
				return false
			}
		}
		return true
	}
	return func(yield func(string, int) bool) { visit(in, "", yield) }
}

func (s *Scene) unknownID(p *plan, text string, in *scope) error {
	e := unknownName{sort: "id", name: text, valid: func(yield func(string) bool) {
		valid := slices.Collect(maps.Keys(s.named))
		for path := range p.paths(in) {
			valid = append(valid, path)
		}
		if in.prefab != nil {
			valid = append(valid, in.prefab.prefab)
		}
		slices.Values(valid)(yield)
	}}
	if s.prefabs[text] != nil {
		e.advice = "that is a prefab, and this wants an entity"
	}
	return e
}

func (t *template) kindOrDefault() core.Kind { return cmp.Or(t.kind, core.Entity()) }

// standIn returns a key of the entity's kind, which differs from that of any other place.
func (p *plan) standIn(place int) core.Key {
	const kindShift = 57 // see core.Key.Bits
	t := p.instances[place].template
	return core.KeyFromBits(uint64(cmp.Or(t.name.KindNumber(), t.kindOrDefault().Number()))<<kindShift | uint64(place))
}
