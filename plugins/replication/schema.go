package replication

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
)

// A Schema lists the types that cross the wire, in any order. A server and its Go
// clients must have equal ones, but see [AlsoAccept]. It holds no state, so one serves any number of them.
//
// The types are made of booleans, integers, floats, strings, keys, and structs,
// arrays, slices, maps and pointers of those. A field that is tagged
// `replicate:"-"` is left out; any other that cannot be sent is an error. The floats in a
// field that is tagged `replicate:"precision=0.01"` are rounded: see [Entry.Precision].
type Schema []Entry

// An Entry is one type of a [Schema].
type Entry struct {
	name    string
	role    role
	goType  reflect.Type
	defined *string // the name of a component from database.Define; nil for any other
	options []database.ComponentOption
	column  func(*database.DB, *Entry) (column, error)
	inlet   func(*database.DB) inlet

	precisions []precision
	relation   *relationEntry // nil unless it is a relation

	eachTick, predicted bool
	blending            *blending // nil unless it is interpolated

	publisher func(mirror *database.DB, pointer any) (publish func()) // of an event
	replyType reflect.Type                                            // of a request
	errs      []error                                                 // likewise
}

type role string

const (
	public    role = "public"
	ownerOnly role = "owner-only"
	input     role = "input"
	event     role = "event"
	request   role = "request"
)

// isComponent is true of a relation too.
func (r role) isComponent() bool { return r == public || r == ownerOnly }

// Public is a component that is sent to every client that sees its entity.
//
//go:noinline
func Public[T any]() Entry { return componentEntry(public, (*T)(nil), newColumn[T]) }

// OwnerOnly is a component that is sent only to its entity's [Owner].
//
//go:noinline
func OwnerOnly[T any]() Entry { return componentEntry(ownerOnly, (*T)(nil), newColumn[T]) }

// Input is a type that clients may send. Each arrives as a [From] on the room's bus.
//
//go:noinline
func Input[T any]() Entry {
	return Entry{role: input, goType: pointee((*T)(nil)), inlet: func(db *database.DB) inlet {
		bus, value := app.BusOf[From[T]](db), new(T)
		return inlet{value: variable(value), publish: func(sender ID) { bus.Publish(From[T]{sender, *value}) }}
	}}
}

// As gives an entry its name on the wire. The default is its type's, without the
// package.
func (e Entry) As(name string) Entry {
	e.name = name
	return e
}

// Defined makes the entry stand for the component that [database.Define] gives that name, which
// is then also its default name on the wire. [Attach] and [Dial] define it if need be.
func (e Entry) Defined(name string) Entry {
	e.defined = &name
	return e
}

// subject says which component or input the entry stands for.
func (e Entry) subject() string {
	if e.defined != nil {
		return fmt.Sprintf("the defined component %.128q", *e.defined)
	}
	if e.relation != nil {
		return "the relation " + e.relation.data.String()
	}
	return e.goType.String()
}

func (e Entry) hasSubjectOf(other Entry) bool {
	if e.defined == nil || other.defined == nil {
		return e.defined == other.defined && e.goType == other.goType
	}
	return *e.defined == *other.defined
}

func (e Entry) defaultName() string {
	if e.defined != nil {
		return *e.defined
	}
	if e.relation != nil {
		return e.relation.data.Name()
	}
	return e.goType.Name()
}

// Options gives a component the options that [Attach] and [Dial] register it with, such
// as [database.Sparse]. They do not cross the wire, so the two ends may differ in them.
// As with [database.Register], options that contradict an earlier registration panic.
func (e Entry) Options(options ...database.ComponentOption) Entry {
	e.options = slices.Concat(e.options, options)
	return e
}

func componentEntry(r role, pointer any, newColumn func(*database.DB, *Entry) (column, error)) Entry {
	return Entry{role: r, goType: pointee(pointer), column: newColumn}
}

// pointee and variable keep package reflect out of generic code, which is compiled again for each type.

//go:noinline
func pointee(pointer any) reflect.Type { return reflect.TypeOf(pointer).Elem() }

//go:noinline
func variable(pointer any) reflect.Value { return reflect.ValueOf(pointer).Elem() }

// An inlet is an input type in one world.
type inlet struct {
	*codec
	value   reflect.Value
	publish func(sender ID)
}

// A definition is an entry as the protocol describes it.
type definition struct {
	Name  string          `json:"name"`
	Role  role            `json:"role"`
	Type  json.RawMessage `json:"type"`
	Reply json.RawMessage `json:"reply,omitempty"`
}

// A catalog is a schema that has been checked. A type's number on the wire is its
// place among the components, the inputs, the events or the requests.
type catalog struct {
	components, inputs []compiled
	events, requests   []messageType
	definitions        []definition // of the components and inputs
	messages           []definition // of the events and requests, which a client of release 1 would take for components
	fingerprint        string
}

type compiled struct {
	Entry
	*codec
	steps   []float64 // the precision of each float in the layout, or nil if all are exact
	blender *blender  // nil unless it is interpolated
}

func (s Schema) compile() (*catalog, error) {
	entries := append(Schema{OwnerOnly[Owner]()}, s...)
	for i, e := range entries {
		if e.goType == nil {
			return nil, errors.New("replication: the schema has a zero Entry: use Public, OwnerOnly, Input, Event or Request")
		}
		entries[i].name = cmp.Or(e.name, e.defaultName())
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.role, b.role)) })
	c := new(catalog)
	for _, e := range entries {
		if err := c.add(e); err != nil {
			return nil, fmt.Errorf("replication: %w", err)
		}
	}
	text, err := json.Marshal(c.all())
	sum := sha256.Sum256(text)
	c.fingerprint = hex.EncodeToString(sum[:8])
	return c, err
}

func (c *catalog) all() []definition { return slices.Concat(c.definitions, c.messages) }

func (c *catalog) add(e Entry) error {
	if err := c.checkPrediction(e); err != nil {
		return err
	}
	if e.role == event || e.role == request {
		return c.addMessage(e)
	}
	list := &c.components
	if e.role == input {
		if list = &c.inputs; len(e.options) != 0 {
			return fmt.Errorf("the input %v has Options, which are only for components: remove them", e.goType)
		}
		if e.defined != nil {
			return fmt.Errorf("the input %v has Defined, which is only for components: use As", e.goType)
		}
	}
	if slices.Contains([]string{"", "id", "kind", "__proto__"}, e.name) { // JavaScript's entities have these
		return fmt.Errorf("%v cannot be named %q: name it with As", e.subject(), e.name)
	}
	for _, other := range *list {
		if other.hasSubjectOf(e) {
			return fmt.Errorf("the schema has %v already: list it once, and Owner not at all (Defined tells components of one type apart)", e.subject())
		}
		if other.name == e.name {
			return fmt.Errorf("%v and %v are both named %q: rename one with As", other.subject(), e.subject(), e.name)
		}
	}
	if e.relation != nil && (len(e.options) != 0 || e.defined != nil) {
		return fmt.Errorf("%v has Options or Defined, which are only for components: use relations.Stored or As", e.subject())
	}
	codec, steps, err := e.compileType()
	if err != nil {
		return err
	}
	blender, err := newBlender(e)
	if err != nil {
		return err
	}
	layout, err := json.Marshal(codec.layout)
	*list = append(*list, compiled{e, codec, steps, blender})
	c.definitions = append(c.definitions, definition{Name: e.name, Role: e.role, Type: layout})
	return err
}

func (c *catalog) inlets(db *database.DB) []inlet {
	inlets := make([]inlet, len(c.inputs))
	for i, e := range c.inputs {
		inlets[i] = e.inlet(db)
		inlets[i].codec = e.codec
	}
	return inlets
}

// difference names one way in which a server's schema is not this one.
func (c *catalog) difference(server []definition) string {
	if missing := c.missingFrom(server); missing != "" {
		return missing
	}
	ours := c.all()
	for _, theirs := range server {
		if !slices.ContainsFunc(ours, theirs.hasNameOf) {
			return fmt.Sprintf("the client lacks %s %q", printable(string(theirs.Role)), theirs.Name)
		}
	}
	return "the schemas differ"
}

// missingFrom describes an entry that a server's schema lacks or has otherwise. It returns "" if there is none.
func (c *catalog) missingFrom(server []definition) string {
	for _, ours := range c.all() {
		i := slices.IndexFunc(server, ours.hasNameOf)
		if i < 0 {
			return fmt.Sprintf("the server lacks %s %q", ours.Role, ours.Name)
		}
		if theirs := server[i]; theirs.String() != ours.String() {
			return fmt.Sprintf("%q is %v here, and %s on the server", ours.Name, ours, printable(theirs.String()))
		}
	}
	return ""
}

// hasNameOf compares within components, inputs, events or requests.
func (d definition) hasNameOf(other definition) bool {
	return d.Name == other.Name && (d.Role == other.Role || d.Role.isComponent() && other.Role.isComponent())
}

func (d definition) String() string {
	if d.Reply != nil {
		return fmt.Sprintf("%s %s with the reply %s", d.Role, d.Type, d.Reply)
	}
	return fmt.Sprintf("%s %s", d.Role, d.Type)
}
