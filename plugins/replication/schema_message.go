package replication

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
)

// Event is a type that the server may send to clients, through an [Emitter]. A Go client
// publishes each on its mirror's bus for T, once the state of that tick is in place.
//
//go:noinline
func Event[T any]() Entry {
	return Entry{role: event, goType: pointee((*T)(nil)), publisher: func(db *database.DB, pointer any) func() {
		bus := app.BusOf[T](db)
		value, _ := pointer.(*T)
		return func() { bus.Publish(*value) }
	}}
}

// Request is a type that clients may send with [Call], and the type of the server's reply. The server
// answers with [Handle]. If a request needs no result, make Reply a struct{}.
//
// A handler's error reaches the client as text. If it is one of errs, or wraps one, then [errors.Is]
// finds that in the client's error too. The list is no part of the fingerprint, so it can grow.
//
//go:noinline
func Request[T, Reply any](errs ...error) Entry {
	return Entry{role: request, goType: pointee((*T)(nil)), replyType: pointee((*Reply)(nil)), errs: slices.Clone(errs)}
}

// A messageType is an event or a request that has been checked.
type messageType struct {
	Entry
	body, reply *codec // reply is nil for an event
}

// addMessage is catalog.add for an event or a request.
func (c *catalog) addMessage(e Entry) error {
	list := &c.events
	if e.role == request {
		list = &c.requests
	}
	switch {
	case len(e.options) != 0 || e.defined != nil || len(e.precisions) != 0:
		return fmt.Errorf("the %s %v has Options, Defined or Precision, which are only for components: remove them", e.role, e.goType)
	case e.name == "":
		return fmt.Errorf("the %s %v has no name: name it with As", e.role, e.goType)
	case slices.Contains(e.errs, nil):
		return fmt.Errorf("the request %v lists a nil error", e.goType)
	}
	for _, other := range *list {
		if other.goType == e.goType {
			return fmt.Errorf("the schema has the %s %v already: list it once", e.role, e.goType)
		}
		if other.name == e.name {
			return fmt.Errorf("%v and %v are both named %q: rename one with As", other.goType, e.goType, e.name)
		}
	}
	m, d := messageType{Entry: e}, definition{Name: e.name, Role: e.role}
	var err error
	if m.body, d.Type, err = compileMessage(e.goType, e.role == request); err == nil && e.role == request {
		m.reply, d.Reply, err = compileMessage(e.replyType, false)
	}
	*list, c.messages = append(*list, m), append(c.messages, d)
	return err
}

func compileMessage(t reflect.Type, fromClient bool) (*codec, json.RawMessage, error) {
	codec, err := (&compiler{input: fromClient}).compile(t, t.String())
	if err != nil {
		return nil, nil, err
	}
	layout, err := json.Marshal(codec.layout)
	return codec, layout, err
}

// requestOf returns the number of the request with these types.
func (c *catalog) requestOf(t, reply reflect.Type) (int, error) {
	n := slices.IndexFunc(c.requests, func(m messageType) bool { return m.goType == t })
	switch {
	case n < 0:
		return 0, fmt.Errorf("the schema has no such request: add Request[%v, %v]()", t, reply)
	case c.requests[n].replyType != reply:
		return 0, fmt.Errorf("the schema says that its reply is a %v, not a %v", c.requests[n].replyType, reply)
	}
	return n, nil
}
