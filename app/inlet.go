package app

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/database/codec"
)

// An Inlet is a place where a system takes values from outside the room: from a channel, a device or the
// real clock. A recording keeps those values, and a replay applies them at the same place instead.
//
//	inlet := scope.NewInlet("quotes")
//	record := app.Recordable(inlet, "price", apply)
//
//	if !inlet.Replay() { // in the system's Run
//		price := <-prices
//		record(price)
//		apply(price)
//	}
//
// [Receive] and [Command] need none: they are recorded already. Its methods are for the loop.
type Inlet struct {
	room       *Room
	agent      *agent
	name       string
	kinds      map[string]*inletKind
	onSnapshot func()

	frame uint64 // the one that polls counts in
	polls int    // calls of Replay
}

// An inletKind is one type of value that comes through an inlet.
type inletKind struct {
	name     string
	variable reflect.Value // holds the value that is being recorded or applied
	apply    func()

	// These are made on first use, so that a room that is not recorded pays nothing.
	codec   *codec.Codec
	err     error // why there is no codec
	list    any   // the variable, as a slice of one
	decoder *codec.Decoder
	layout  string // that the decoder reads
}

// NewInlet returns an inlet that lasts until the system stops. Its name identifies it in recordings, together
// with the system's. It panics if the system has an inlet of that name already.
func (s *Scope) NewInlet(name string) *Inlet {
	r := s.room
	in := r.newInlet(s.system.name+": "+name, &s.system.agent)
	s.own(func() {
		r.tape.inlets = slices.DeleteFunc(slices.Clone(r.tape.inlets), func(other *Inlet) bool { return other == in })
	})
	return in
}

func (r *Room) newInlet(name string, as *agent) *Inlet {
	if slices.ContainsFunc(r.tape.inlets, func(other *Inlet) bool { return other.name == name }) {
		panic(fmt.Sprintf("app: two inlets are named %q: rename one", name))
	}
	in := &Inlet{room: r, agent: as, name: name, kinds: map[string]*inletKind{}}
	r.tape.inlets = append(r.tape.inlets, in)
	return in
}

// Recordable declares a kind of value that comes through an inlet. Call record with each such value, just before
// you act on it; that does nothing unless the room is recorded. A replay calls apply with each, from [Inlet.Replay].
//
// Values are stored as package codec packs them. If it refuses T, the recording says that it lacks them. Recordable
// panics if the inlet has a kind of that name already.
func Recordable[T any](in *Inlet, kind string, apply func(T)) (record func(T)) {
	value := new(T)
	recordVariable := in.RecordableVariable(kind, value, func() { apply(*value) })
	return func(next T) {
		*value = next
		recordVariable()
		*value = *new(T)
	}
}

// RecordableVariable is [Recordable] for a type that is known only at run time. record stores the variable that
// pointer points to. A replay sets that variable, and then calls apply.
func (in *Inlet) RecordableVariable(kind string, pointer any, apply func()) (record func()) {
	if in.kinds[kind] != nil {
		panic(fmt.Sprintf("app: inlet %q has two kinds of value named %q: rename one", in.name, kind))
	}
	k := &inletKind{name: kind, variable: reflect.ValueOf(pointer).Elem(), apply: apply}
	in.kinds[kind] = k
	return func() { in.record(k) }
}

// Replay must be called each time that the system is about to look outside. In a live room it returns false. In a
// replay it applies the values that were recorded after the same call, in their order, and returns true: the system
// must then take nothing from outside.
func (in *Inlet) Replay() bool {
	in.polls = in.pollsInFrame() + 1
	for i := range in.room.tape.pending {
		if input := &in.room.tape.pending[i]; input.Inlet == in.name && input.Poll == in.polls {
			in.applyPending(i)
		}
	}
	return in.room.replaying
}

// OnSnapshot has fn called whenever a recorder takes a snapshot. fn records what the system knows of the outside and
// the world does not, such as who is connected. A replay that begins at that snapshot applies those values first.
func (in *Inlet) OnSnapshot(fn func()) { in.onSnapshot = fn }

func (in *Inlet) pollsInFrame() int {
	if frame := in.room.tape.frames; in.frame != frame {
		in.frame, in.polls = frame, 0
	}
	return in.polls
}

func (k *inletKind) prepare() error {
	if k.codec == nil && k.err == nil {
		k.codec, k.err = codec.New(k.variable.Type())
		k.list = reflect.SliceAt(k.variable.Type(), k.variable.Addr().UnsafePointer(), 1).Interface()
	}
	return k.err
}

func (in *Inlet) record(k *inletKind) {
	t := &in.room.tape
	if !t.recorded.Load() {
		return
	}
	if !t.inFrame && !t.between { // the owner of a manual room is calling
		t.reset(InputFrame, 0, "")
		t.between = true
	}
	from, packed, err := len(t.packed), t.packed, k.prepare()
	if err == nil {
		packed, err = k.codec.Append(packed, k.list)
	}
	if err != nil {
		t.noteUnrecorded(fmt.Sprintf("%q from %q could not be recorded: %v", k.name, in.name, err))
		return
	}
	t.packed = packed
	t.frame.Inputs = append(t.frame.Inputs, FrameInput{in.name, k.name, in.pollsInFrame(), k.codec.Layout(), packed[from:]})
}

// applyPending applies the frame's input with an index, unless the inlet has no such kind.
func (in *Inlet) applyPending(i int) {
	t := &in.room.tape
	input := t.pending[i]
	k := in.kinds[input.Kind]
	if k == nil {
		return
	}
	t.pending[i] = FrameInput{}
	if err := k.decode(input); err != nil {
		t.refusal = cmp.Or(t.refusal, fmt.Errorf("app: %w: %q from %q: %w", ErrNotReplayed, k.name, in.name, err))
		return
	}
	k.apply()
	k.variable.SetZero()
}

func (k *inletKind) decode(input FrameInput) (err error) {
	if err := k.prepare(); err != nil {
		return err
	}
	if k.decoder == nil || k.layout != input.Layout {
		if k.decoder, err = k.codec.Decoder(input.Layout); err != nil {
			return err
		}
		k.layout = input.Layout
	}
	values, err := k.decoder.Decode(input.Data, 1)
	if err == nil {
		k.variable.Set(reflect.ValueOf(values).Index(0))
	}
	return err
}
