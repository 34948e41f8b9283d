package reactive

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// A part is a piece of a system that remembers something from tick to tick.
type part interface {
	// name says what sort of part it is, in saved worlds and in errors.
	name() string
	save(*savedPart) error
	// read changes nothing. It returns what replaces the part's memory, which may be
	// called more than once. A part that was not saved gets the zero savedPart.
	read(savedPart) (apply func(), err error)
}

// A memberPart is a part that has something for each member. A checkpoint records it
// member by member.
type memberPart interface {
	// saveMember with the zero key saves what the part has for no member in particular.
	saveMember(key core.Key, into *savedPart) error
	// loadMember is the inverse of saveMember.
	loadMember(key core.Key, from savedPart) error
}

var _ = [...]memberPart{(*throttler)(nil), (*debouncer)(nil), (*each)(nil), (*lifecycle)(nil)}

// A savedPart is a part as plain data. Each sort uses the fields that it needs.
type savedPart struct {
	Name   string
	Member core.Key
	Items  []savedItem
	Layout string
	Values []byte // one for each item or, without a layout, records of a fixed size
	Parts  []savedPart
}

type savedItem struct {
	Key    core.Key
	At     time.Duration // on the room's clock
	Serial uint64
	Origin database.Origin
	Gone   bool
}

func (s savedPart) holdsAnything() bool {
	return len(s.Items) != 0 || len(s.Values) != 0 || !s.Member.IsZero() || slices.ContainsFunc(s.Parts, savedPart.holdsAnything)
}

// parts are those of a system, or of one member's own trigger, as they were opened.
type parts []part

func (ps parts) save() ([]savedPart, error) {
	saved := make([]savedPart, len(ps))
	for i, p := range ps {
		saved[i].Name = p.name()
		if err := p.save(&saved[i]); err != nil {
			return nil, err
		}
	}
	return saved, nil
}

// read pairs parts by name and order, so that a later release may add some.
func (ps parts) read(saved []savedPart) (apply func(), err error) {
	saved = slices.Clone(saved)
	applies := make([]func(), len(ps))
	for i, p := range ps {
		var own savedPart
		if at := slices.IndexFunc(saved, func(s savedPart) bool { return s.Name == p.name() }); at >= 0 {
			own = saved[at]
			saved = slices.Delete(saved, at, at+1)
		}
		if applies[i], err = p.read(own); err != nil {
			return nil, err
		}
	}
	if at := slices.IndexFunc(saved, savedPart.holdsAnything); at >= 0 {
		return nil, fmt.Errorf("reactive: the system was saved with a %.40q, which it no longer has", saved[at].Name)
	}
	return func() { runAll(applies) }, nil
}

func (r *reactor) codecOf(t reflect.Type) (c *codec.Codec, err error) {
	if c = r.codecs[t]; c == nil {
		if c, err = codec.New(t); err != nil {
			return nil, fmt.Errorf("reactive: cannot save the values that wait: %w, or make the system reactive.Unsaved", err)
		}
		if r.codecs == nil {
			r.codecs = map[reflect.Type]*codec.Codec{}
		}
		r.codecs[t] = c
	}
	return c, nil
}

// pack refuses a type that cannot be saved even if no value waits, so that a save
// does not fail by chance.
func (r *reactor) pack(into *savedPart, values any) error {
	c, err := r.codecOf(reflect.TypeOf(values).Elem())
	if err == nil && len(into.Items) != 0 {
		into.Layout = c.Layout()
		into.Values, err = c.Append(nil, values)
	}
	return err
}

// unpack is the inverse of pack. values points at a slice.
func (r *reactor) unpack(from savedPart, values any) error {
	if len(from.Items) == 0 {
		return nil
	}
	list := reflect.ValueOf(values).Elem()
	c, err := r.codecOf(list.Type().Elem())
	if err != nil {
		return err
	}
	decoder, err := c.Decoder(from.Layout)
	var decoded any
	if err == nil {
		decoded, err = decoder.Decode(from.Values, len(from.Items))
	}
	if err != nil {
		return fmt.Errorf("reactive: cannot read the values that wait: %w", err)
	}
	list.Set(reflect.ValueOf(decoded))
	return nil
}

// isHistoryEvent reports whether work with this origin was caused by a restore or a rewind.
// That is for the outside world, so it is neither saved nor replaced.
func isHistoryEvent(origin database.Origin) bool {
	return origin == database.Restored || origin == database.Rewound
}

// concerns reports whether what was saved about a key still has its member.
func (l link) concerns(key core.Key) bool {
	if l.members == nil {
		return key.IsZero()
	}
	return !key.IsForged() && l.members.Contains(key)
}

// checkAddressed refuses waiting values that would all be dropped, because they are about members
// and the part's are not, or the other way round.
func (l link) checkAddressed(s savedPart) error {
	if len(s.Items) != 0 && s.Items[0].Key.IsZero() != (l.members == nil) {
		return fmt.Errorf("reactive: the system was saved with values in a %.40q, and has changed whether they are about members", s.Name)
	}
	return nil
}
