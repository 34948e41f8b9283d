package scenes

// This file describes a world's scenes in JSON Schema, draft 7, which is the one that editors know best.
// It must agree with read.go, links.go and fill.go: the schema may let through what they refuse, such as
// an unknown id, but should refuse nothing that they accept.
//
// Names are read in any letter case. So each is listed under "properties", which editors complete
// from, and under "patternProperties" as a pattern such as ^[Mm][Oo][Ss][Tt]$.

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/shoal-ecs/shoal/database"
)

type schema = map[string]any

var notPlain = regexp.MustCompile(`[^\w.]+`)

type markedType struct {
	reflect.Type
	mark style
}

type schemaWriter struct {
	notations
	definitions schema
	defined     map[markedType]string // names in definitions
}

// WriteSchema writes the schema of the scenes that a world can read.
func WriteSchema(w io.Writer, db *database.DB, dropped []string) error {
	s := schemaWriter{notations{}, schema{}, map[markedType]string{}}
	s.defineEntities(db, dropped)
	path := typed("string")
	root := object(newVocabulary("", "", fileMembers...), func(member int) any {
		return []any{
			prefabsMember:         orNull(schema{"type": "object", "additionalProperties": reference("prefab")}),
			entitiesMember:        orNull(listOf(reference("entity"))),
			includeMember:         described(orNull(path, listOf(path)), "Other files or folders, relative to this file"),
			externalPrefabsMember: described(orNull(listOf(typed("string"))), "Prefabs that fields may name, although the scene does not have them"),
			schemaMember:          true,
		}[member]
	})
	root["$schema"], root["title"], root["definitions"] = "http://json-schema.org/draft-07/schema#", "Shoal scene", s.definitions
	root["allowComments"], root["allowTrailingCommas"] = true, true // for Visual Studio Code
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(root)
}

func (s *schemaWriter) defineEntities(db *database.DB, dropped []string) {
	components, names := componentsOf(db, dropped)
	s.definitions["components"] = object(names, func(i int) any {
		if i >= len(components) {
			return true
		}
		return s.component(components[i])
	})
	_, kinds := kindsOf(db)
	kindForms := []any{schema{"enum": kinds.names}}
	for _, name := range kinds.names {
		kindForms = append(kindForms, schema{"type": "string", "pattern": anyCase(name)})
	}
	s.definitions["kind"] = orNull(kindForms...)
	text := func(description string) schema { return described(typed("string", "null"), description) }
	members := []any{
		componentsMember: orNull(reference("components")),
		childrenMember:   described(orNull(listOf(reference("entity"))), "Entities that have this one as their parent"),
		parentMember:     text("The id or the name of the parent"),
		prefabMember:     text("The prefab that this extends"),
		kindMember:       reference("kind"),
		idMember:         text("What the scene's other entities call this one"),
		nameMember:       text("An identity that only one entity in the world can have"),
	}
	member := func(i int) any { return members[i] }
	s.definitions["entity"] = object(newVocabulary("", "", entityMembers...), member)
	s.definitions["prefab"] = object(newVocabulary("", "", entityMembers[:idMember]...), member)
}

// component returns nil for one that a scene should not give.
func (s *schemaWriter) component(c *component) any {
	switch {
	case c.Derived:
		return nil
	case c.Relation == nil:
		return orNull(s.value(c.Type()))
	}
	fields := object(newVocabulary("", "", linkMembers...), func(member int) any {
		return []any{targetMember: typed("string", "null"), dataMember: s.value(c.Relation.Data), orderMember: schema{"type": "integer", "minimum": 0}}[member]
	})
	link := s.define("link."+c.title, func() any { return anyOf(described(typed("string"), "The id or the name of the target"), fields) })
	if !c.Relation.Many {
		return orNull(link)
	}
	return orNull(link, listOf(link), object(newVocabulary("", "", "links"), func(int) any { return orNull(listOf(link)) }))
}

// value is for a component or a link's data, where true stands for a tag.
func (s *schemaWriter) value(t reflect.Type) any {
	if t.Size() == 0 {
		return anyOf(schema{"const": true}, s.of(t, byKind))
	}
	return s.of(t, byKind)
}

// define adds a definition under a free name like title, and returns a reference to it.
func (s *schemaWriter) define(title string, body func() any) schema {
	name := s.reserve(title)
	s.definitions[name] = body()
	return reference(name)
}

func (s *schemaWriter) reserve(title string) string {
	stem := "go." + notPlain.ReplaceAllString(fmt.Sprintf("%.64s", title), "_")
	name := stem
	for n := 2; s.definitions[name] != nil; n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	s.definitions[name] = true
	return name
}

// of gives each type that has parts a definition, since it may lead back to itself.
func (s *schemaWriter) of(t reflect.Type, mark style) any {
	if style := s.style(t, mark); style != byKind {
		return styledSchema(t, style)
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		name, known := s.defined[markedType{t, mark}]
		if !known {
			name = s.reserve(t.String())
			s.defined[markedType{t, mark}] = name
			s.definitions[name] = s.composite(t, mark)
		}
		return reference(name)
	default:
		return scalarSchema(t)
	}
}

func (s *schemaWriter) composite(t reflect.Type, mark style) any {
	switch t.Kind() {
	case reflect.Struct:
		n := s.notations.of(t)
		fields := object(n.names, func(i int) any { return s.of(t.FieldByIndex(n.fields[i].index).Type, n.fields[i].mark) })
		if n.embedsKey {
			return orNull(typed("string"), fields)
		}
		return fields
	case reflect.Pointer:
		return orNull(s.of(t.Elem(), mark))
	case reflect.Slice:
		return orNull(listOf(s.of(t.Elem(), mark)))
	case reflect.Array:
		return schema{"type": "array", "items": s.of(t.Elem(), mark), "minItems": t.Len(), "maxItems": t.Len()}
	}
	members := schema{"type": "object", "additionalProperties": s.of(t.Elem(), mark)}
	if s.namesMembers(t.Key()) {
		return orNull(members)
	}
	pairs := listOf(pair(s.of(t.Key(), mark), s.of(t.Elem(), mark)))
	if s.notations.of(t.Key()).embedsKey {
		return orNull(members, pairs)
	}
	return orNull(pairs)
}

func scalarSchema(t reflect.Type) any {
	float := anyOf(typed("number"), schema{"enum": nonFinite})
	switch v := reflect.Zero(t); {
	case v.CanInt():
		return schema{"type": "integer", "minimum": int64(math.MinInt64) >> (64 - t.Bits()), "maximum": int64(math.MaxInt64) >> (64 - t.Bits())}
	case v.CanUint():
		return schema{"type": "integer", "minimum": 0, "maximum": uint64(math.MaxUint64) >> (64 - t.Bits())}
	case v.CanFloat():
		return float
	case v.CanComplex():
		return pair(float, float)
	case t.Kind() == reflect.Bool:
		return typed("boolean")
	case t.Kind() == reflect.String:
		return typed("string")
	default:
		return false
	}
}

func styledSchema(t reflect.Type, s style) any {
	const duration = `^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$`
	switch {
	case t == reflect.TypeFor[time.Time]():
		return described(typed("string"), `A time with its zone, such as "2001-02-03T04:05:06Z"`)
	case s == asJSON:
		return true
	case s == asDuration:
		return described(anyOf(schema{"type": "string", "pattern": duration}, schema{"const": 0}), `A duration with its unit, such as "1.5s"`)
	case s.isKey():
		return described(typed("string", "null"), "The id or the name of an entity")
	case s == asPrefab:
		return described(typed("string", "null"), "The name of a prefab")
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return typed("string", "null")
	default:
		return typed("string")
	}
}

// object describes an object whose members are those of a vocabulary. It leaves out a name that is
// ambiguous, and one for whose meaning member returns nil.
func object(names *vocabulary, member func(meaning int) any) schema {
	properties, patterns, members := schema{}, schema{}, map[int]any{}
	for i, name := range names.names {
		meaning := names.meanings[i]
		if _, known := members[meaning]; !known {
			members[meaning] = member(meaning)
		}
		if members[meaning] != nil && len(names.exact[name]) == 1 {
			properties[name] = members[meaning]
			if len(names.folded[fold(name)]) == 1 {
				patterns[anyCase(name)] = members[meaning]
			}
		}
	}
	return schema{"type": "object", "properties": properties, "patternProperties": patterns, "additionalProperties": false}
}

func anyCase(name string) string {
	var pattern strings.Builder
	for _, r := range name {
		if upper, lower := unicode.ToUpper(r), unicode.ToLower(r); upper != lower {
			pattern.WriteString("[" + string(upper) + string(lower) + "]")
		} else {
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return "^" + pattern.String() + "$"
}

func typed(types ...string) schema { return schema{"type": types} }
func reference(name string) schema { return schema{"$ref": "#/definitions/" + name} }
func listOf(items any) schema      { return schema{"type": "array", "items": items} }
func anyOf(forms ...any) schema    { return schema{"anyOf": forms} }
func orNull(forms ...any) schema   { return anyOf(append(forms, typed("null"))...) }
func pair(first, second any) schema {
	return schema{"type": "array", "items": []any{first, second}, "minItems": 2, "maxItems": 2}
}

func described(s schema, description string) schema {
	s["description"] = description
	return s
}
