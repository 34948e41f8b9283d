package scenes

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

const (
	maxPrefabDepth = 32
	maxExpansion   = 256
)

// The members of a file, as fileMembers lists them.
const (
	prefabsMember = iota
	entitiesMember
	includeMember
	externalPrefabsMember
	schemaMember
)

// The members of an entity, as entityMembers lists them. A prefab has those before idMember,
// and a child in a prefab those before nameMember.
const (
	componentsMember = iota
	childrenMember
	parentMember
	prefabMember
	kindMember
	idMember
	nameMember
	memberCount
)

var (
	fileMembers   = []string{"prefabs", "entities", "include", "externalPrefabs", "$schema"}
	entityMembers = []string{"components", "children", "parent", "prefab", "kind", "id", "name"}
)

// Options are the settings of [Read].
type Options struct {
	Dropped []string // components to ignore
	Log     *slog.Logger
}

// A reader builds a scene, and finds every mistake that spawning could meet.
type reader struct {
	*Scene
	Options
	mistakes, warnings jsonc.Mistakes

	components                             []*component
	kinds                                  []core.Kind
	componentNames, kindNames              *vocabulary
	fileFields, prefabFields, entityFields *vocabulary

	templates   []*template // all of them, in the order of the files
	prefabOrder []*prefab
	entities    []*template // those that are not written as children
	budget      budget
	merger      merger
	names       map[core.Key]*jsonc.Node // where each forged name was given
	linkFields  map[*component]*vocabulary
	warned      map[*component]bool // the derived components that have had their warning
}

// Read checks files against a world, which it does not change. What is suspect but allowed
// goes to the world's error handler.
func Read(db *database.DB, files *Files, options Options) (*Scene, error) {
	r := newReader(db, files, options)
	if !files.incomplete {
		r.read(files.roots)
	}
	if r.mistakes.Any() {
		return nil, r.mistakes.Err()
	}
	if r.warnings.Any() {
		db.Report(fmt.Errorf("snapshots: the scene was read, but may not do what was meant: %w", r.warnings.Err()))
	}
	return r.Scene, nil
}

func newReader(db *database.DB, files *Files, options Options) *reader {
	r := &reader{
		Scene: &Scene{
			db: db, notations: notations{}, prefabs: map[string]*prefab{}, externalPrefabs: map[string]bool{}, named: map[string][]*template{},
		},
		Options: options, mistakes: files.mistakes.Clone(), warnings: files.parser.Warnings.Clone(), warned: map[*component]bool{},
		names:        map[core.Key]*jsonc.Node{},
		linkFields:   map[*component]*vocabulary{},
		fileFields:   newVocabulary("field", " of a scene", fileMembers...),
		prefabFields: newVocabulary("field", " of a prefab", entityMembers[:idMember]...),
		entityFields: newVocabulary("field", " of an entity", entityMembers...),
	}
	r.components, r.componentNames = componentsOf(db, options.Dropped)
	r.kinds, r.kindNames = kindsOf(db)
	for _, c := range r.components {
		if c.Relation != nil && c.Relation.Hierarchy {
			r.hierarchy = c
		}
	}
	misplaced := func(name string) string {
		if r.componentNames.has(name) {
			return `it is a component, so put it inside "components"`
		}
		return ""
	}
	r.prefabFields.advise, r.entityFields.advise = misplaced, misplaced
	r.componentNames.advise = func(name string) string {
		if r.entityFields.has(name) {
			return `if it is the entity's field, put it beside "components", not inside`
		}
		return ""
	}
	return r
}

func (r *reader) read(roots []*jsonc.Node) {
	size := 0
	for _, root := range roots {
		size += root.Size()
		r.file(root)
	}
	for _, t := range r.templates {
		r.link(t)
	}
	room := maxExpansion * size
	for _, t := range r.templates {
		if room -= r.inherit(t); room < 0 {
			r.mistakes.Add(t.at, "prefabs make the scene more than %d times as large as its text: spawn them from code", maxExpansion)
			return
		}
	}
	if !r.makePlans() {
		return
	}
	for _, p := range r.prefabOrder {
		r.check(p.plan)
	}
	r.check(r.plan)
}

// is reports whether p is of a kind, and records a mistake if it is not.
func (r *reader) is(p *jsonc.Node, kind jsonc.Kind, place, want string) bool {
	if p.Kind != kind {
		r.mistakes.Mismatch(p, place, want)
	}
	return p.Kind == kind
}

func (r *reader) file(root *jsonc.Node) {
	if !r.is(root, jsonc.Object, "a scene", `an object with "entities" or "prefabs"`) {
		return
	}
	r.fileFields.members(root, &r.mistakes, func(member int, p *jsonc.Node) {
		switch {
		case p.Kind == jsonc.Null:
		case member == prefabsMember && r.is(p, jsonc.Object, `"prefabs"`, "an object"):
			for _, part := range p.Parts {
				r.addPrefab(part)
			}
		case member == entitiesMember && r.is(p, jsonc.List, `"entities"`, "a list"):
			for _, part := range p.Parts {
				r.entities = append(r.entities, r.template(part, "an entity", r.entityFields, false))
			}
		case member == externalPrefabsMember && r.is(p, jsonc.List, `"externalPrefabs"`, "a list"):
			for _, part := range p.Parts {
				r.externalPrefabs[part.Text] = r.is(part, jsonc.String, "a prefab's name", "a string")
			}
		}
	})
}

func (r *reader) addPrefab(p *jsonc.Node) {
	name := p.Name.Text
	if first := r.prefabs[name]; first != nil {
		r.mistakes.Add(p.Name, "prefab %.64q was given on %v already", name, first.template.at.Name.Line())
		return
	}
	added := &prefab{template: r.template(p, "a prefab", r.prefabFields, true)}
	added.template.prefab = name
	r.prefabs[name], r.prefabOrder = added, append(r.prefabOrder, added)
}

// template reads what does not depend on the rest of the scene.
func (r *reader) template(p *jsonc.Node, what string, fields *vocabulary, inPrefab bool) *template {
	t := &template{at: p, ownSize: p.Size()}
	r.templates = append(r.templates, t)
	if !r.is(p, jsonc.Object, what, "an object") {
		return t
	}
	fields.members(p, &r.mistakes, func(member int, value *jsonc.Node) {
		switch {
		case member == childrenMember:
			r.children(t, value, inPrefab)
		case member == parentMember:
			if r.hasHierarchy(value) && (value.Kind == jsonc.Null || r.is(value, jsonc.String, `"parent"`, "an entity's id, as a string")) {
				r.set(t, r.hierarchy, value)
			}
		case value.Kind == jsonc.Null:
			t.dropsPrefab = t.dropsPrefab || member == prefabMember
		case member == componentsMember:
			if r.is(value, jsonc.Object, `"components"`, "an object") {
				r.componentNames.members(value, &r.mistakes, func(c int, value *jsonc.Node) {
					if c < len(r.components) {
						r.set(t, r.components[c], value)
					}
				})
			}
		case member == nameMember && inPrefab:
			r.mistakes.Add(value.Name, `a child in a prefab cannot have a "name", which only one entity can hold: give it an "id"`)
		case value.Kind != jsonc.String:
			r.mistakes.Mismatch(value, fmt.Sprintf("%q", entityMembers[member]), "a string")
		default:
			t.members[member] = value
		}
	})
	return t
}

func (r *reader) set(t *template, c *component, value *jsonc.Node) {
	if c == r.hierarchy {
		if first := t.setting(c); first != nil {
			r.mistakes.Add(value.Name, "the parent was given on %v already", first.value.Line())
			return
		}
	}
	s := &setting{component: c, value: value}
	if c.Relation != nil && value.Kind != jsonc.Null {
		s.links = r.links(c, value)
	}
	t.settings = append(t.settings, s)
}

// setting returns what the template itself says of a component, or nil.
func (t *template) setting(c *component) *setting {
	if i := slices.IndexFunc(t.settings, func(s *setting) bool { return s.component == c }); i >= 0 {
		return t.settings[i]
	}
	return nil
}

// hasHierarchy reports whether the world has one, and records a mistake if member needs it.
func (r *reader) hasHierarchy(member *jsonc.Node) bool {
	if r.hierarchy == nil && member.Kind != jsonc.Null {
		r.mistakes.Add(member.Name, "%q needs a hierarchy: call relations.HierarchyOf before the scene is read", member.Name.Text)
	}
	return r.hierarchy != nil
}

func (r *reader) children(t *template, list *jsonc.Node, inPrefab bool) {
	t.dropsChildren = list.Kind == jsonc.Null
	if list.Kind == jsonc.List && len(list.Parts) == 0 {
		t.emptyChildren = list
	}
	if t.dropsChildren || !r.is(list, jsonc.List, `"children"`, "a list") || len(list.Parts) == 0 || !r.hasHierarchy(list) {
		return
	}
	t.ownSize -= list.Size()
	for _, p := range list.Parts {
		if p.Kind == jsonc.String {
			r.mistakes.MismatchWithHint(p, "a child", "an object", fmt.Sprintf(`write {"prefab": %.64q}, or give that entity a "parent"`, p.Text))
			continue
		}
		child := r.template(p, "a child", r.entityFields, inPrefab)
		if s := child.setting(r.hierarchy); s != nil {
			r.mistakes.Add(s.value.Name, `an entity in "children" has its parent already: remove this, or move the entity`)
		}
		t.children = append(t.children, child)
	}
}

// link finds a template's prefab and its kind.
func (r *reader) link(t *template) {
	if p := t.members[prefabMember]; p != nil {
		if base := r.prefabs[p.Text]; base != nil {
			t.base = base.template
		} else {
			r.mistakes.Add(p, "%w", r.unknownPrefab(p.Text))
		}
	}
	if p := t.members[kindMember]; p != nil {
		if i, err := r.kindNames.find(p.Text); err == nil {
			t.kind = r.kinds[i]
		} else {
			r.mistakes.Add(p, "%w (a kind must be declared before the scene is read)", err)
		}
	}
}

// inherit gives a template its prefabs' kind, and returns the size of their text. It cuts
// a chain of prefabs that does not end.
func (r *reader) inherit(t *template) (size int) {
	depth := 0
	for base := t.base; base != nil; base = base.base {
		if base == t {
			r.mistakes.Add(t.at, "prefabs extend each other in a circle: %s", t.circle())
			t.base = nil
			return 0
		}
		if depth++; depth > maxPrefabDepth {
			r.mistakes.Add(t.at, "prefabs extend each other in a circle, or more than %d deep", maxPrefabDepth)
			t.base = nil
			return 0
		}
		if size += base.ownSize; t.kind.Number() == 0 {
			t.kind = base.kind
		}
	}
	return size
}

// circle lists the prefabs by which a prefab extends itself.
func (t *template) circle() string {
	names := []string{fmt.Sprintf("%.64q", t.prefab)}
	for base := t.base; base != t; base = base.base {
		names = append(names, fmt.Sprintf("%.64q", base.prefab))
	}
	return strings.Join(append(names, names[0]), " -> ")
}

// name forges an entity's name, unless it is written as a forged key.
func (r *reader) name(t *template) {
	p := t.members[nameMember]
	if p == nil {
		return
	}
	if t.name, _ = core.ParseKey(p.Text); !t.name.IsForged() || t.name.KindNumber() == 0 {
		t.name = cmp.Or(t.kind, core.Entity()).Forge(p.Text)
	}
	if t.kind.Number() != 0 && t.kind.Number() != t.name.KindNumber() {
		r.mistakes.Add(p, "%v cannot name an entity of kind %q", t.name, t.kind)
	}
	if first := r.names[t.name]; first != nil {
		r.mistakes.Add(p, "the name %.64q was given on %v already", p.Text, first.Line())
		return
	}
	r.names[t.name], r.named[p.Text] = p, append(r.named[p.Text], t)
}
