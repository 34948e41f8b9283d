package snapshots

// This file records a world as a base and a series of deltas, for a commit log:
//
//	base, err := recorder.Base()          // the whole world
//	first, err := recorder.AppendDelta(nil)  // what has changed since
//	second, err := recorder.AppendDelta(nil) // and since then
//
// A delta says where the entities that have moved are now, and has the values that were written. It does not
// say how that came about, so spawns, rewinds and imports all look alike. merge.go makes a snapshot of them.

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ErrNeedsBase says that a change cannot be told as a delta. That is so before the first base, and after a
// restore, a new component, or a state that has come or gone.
var ErrNeedsBase = errors.New("snapshots: the recorder needs a new base")

// A Recorder turns a world's changes into deltas, whose cost follows the change. It is what plugins/commits
// is built on. Its methods are for the goroutine that owns the world, and panic inside a loop or a callback.
type Recorder struct {
	catalog      *catalog
	snapshotOnly func(database.AnyComponent) bool
	current      bool // the next delta can follow the last base or delta

	slots    *database.SlotReader
	reader   *database.Reader
	stops    []func()
	entries  []*entry          // as the base has them
	places   []int             // by component id: its place in the base's list, or -1
	followed []*followedColumn // those that have values, and first those that reader follows
	tables   []*database.Archetype
	tableIDs map[*database.Archetype]int
	states   map[string]*recordedState
	unsaved  []core.Key
	plugins  []app.PluginInfo // as the base has them, for Export

	transientMoved bool // an entity has gained or lost a transient component, which a savingState may mention

	delta delta // for its memory
	keys  []core.Key
	out   bytes.Buffer
}

type followedColumn struct {
	*entry
	added  *core.KeyMap[struct{}] // for a component that is left to snapshots, and otherwise nil
	values reflect.Value          // a slice to gather into
	stored deltaColumn
}

type recordedState struct {
	data       []byte
	expendable bool
	inBase     bool // otherwise dormant data has its name, for as long as it stays empty
	counted    bool // changes is that of data
	changes    uint64
}

// NewRecorder returns a recorder that has no base yet. The value of a component that snapshotOnly accepts
// goes into a delta only when an entity gains it. snapshotOnly may be nil.
func NewRecorder(db *database.DB, snapshotOnly func(database.AnyComponent) bool, options ...Option) (*Recorder, error) {
	r := &Recorder{catalog: newCatalog(db, options), snapshotOnly: snapshotOnly}
	if r.catalog.err != nil {
		return nil, fmt.Errorf("snapshots: %w", r.catalog.err)
	}
	r.catalog.world.adopt(&r.catalog.config)
	return r, nil
}

// A Base is a copy of a whole world, which later deltas refer to.
type Base struct {
	capture capture
	head    baseHead
}

// Base settles and copies the world. The deltas from now on follow this base.
func (r *Recorder) Base() (*Base, error) {
	r.current = false
	b := &Base{capture: capture{isBase: true}, head: baseHead{Version: deltaVersion, UnsavedTag: -1}}
	if err := b.capture.take(r.catalog); err != nil {
		return nil, fmt.Errorf("snapshots: cannot save: %w", err)
	}
	db := r.catalog.db
	if r.slots == nil || !slices.Equal(r.entries, b.capture.entries) {
		r.follow(b.capture.entries)
	}
	r.slots.Read()
	r.reader.Read()
	for _, f := range r.followed {
		if f.added != nil {
			f.added.Clear()
		}
	}
	for id, e := range r.entries {
		if e == nil {
			continue
		}
		if b.head.Live++; e.component.Type() == reflect.TypeFor[database.Unsaved]() && database.Register[database.Unsaved](db).ID() == id {
			b.head.UnsavedTag = r.places[id]
		}
	}
	r.plugins = b.capture.plugins
	r.tables, r.tableIDs = nil, map[*database.Archetype]int{}
	r.recordTables(new(delta))
	r.states = map[string]*recordedState{}
	for name := range db.States() {
		r.states[name] = new(recordedState)
	}
	for _, s := range b.capture.states {
		r.states[s.Name] = &recordedState{data: slices.Clone(s.Data), inBase: true, expendable: slices.Contains(b.capture.expendable, s.Name)}
	}
	r.unsaved = db.UnsavedKeys()
	b.head.Unsaved, r.current = appendKeys(nil, r.unsaved...), true
	return b, nil
}

// AppendBinary encodes the base onto data. Any goroutine may call it.
func (b *Base) AppendBinary(data []byte) ([]byte, error) {
	file, err := b.capture.encode(baseMagic)
	if err != nil {
		return nil, fmt.Errorf("snapshots: cannot save: %w", err)
	}
	out := bytes.NewBuffer(data)
	if err := encodeItem(&b.head, out); err != nil {
		return nil, err
	}
	return append(out.Bytes(), file...), nil
}

// follow starts to track the components that have an entry.
func (r *Recorder) follow(entries []*entry) {
	r.Close()
	db := r.catalog.db
	r.entries, r.places, r.followed = entries, nil, nil
	var tracked []database.AnyComponent
	place, components := 0, slices.Collect(db.Components())
	for id, e := range entries {
		if e == nil {
			r.places = append(r.places, -1)
			r.stops = append(r.stops, components[id].KeyEvents().Subscribe(func(database.Event) { r.transientMoved = true }, core.Derived()))
			continue
		}
		r.places, place = append(r.places, place), place+1
		if e.component.Type().Size() == 0 {
			continue
		}
		f := &followedColumn{entry: e, values: reflect.New(reflect.SliceOf(e.component.Type())).Elem()}
		if f.stored.Component = place - 1; r.snapshotOnly == nil || !r.snapshotOnly(e.component) {
			r.followed, tracked = slices.Insert(r.followed, len(tracked), f), append(tracked, e.component)
			continue
		}
		f.added, r.followed = new(core.KeyMap[struct{}]), append(r.followed, f)
		r.stops = append(r.stops, e.component.KeyEvents().Subscribe(func(e database.Event) {
			switch e.Type {
			case database.Added:
				f.added.Put(e.Key)
			case database.Removed:
				f.added.Delete(e.Key)
			}
		}, core.Derived()))
	}
	r.slots, r.reader = db.NewSlotReader(), db.NewReader(tracked...)
	r.stops = append(r.stops, r.slots.Close, r.reader.Close,
		db.History().Subscribe(func(e database.HistoryEvent) {
			r.current = r.current && (e.Reason != database.ByRestore || e.Step == database.HistorySettled)
		}, core.Derived()),
		db.Added().Subscribe(func(e database.Event) { // the base lacks the dormant values of those who were dead
			r.current = r.current && (e.Origin != database.Rewound || provenanceOf(db).dormant == nil)
		}, core.Derived()))
}

// Close stops following the world, until the next base. Closing twice is harmless.
func (r *Recorder) Close() {
	for _, stop := range r.stops {
		stop()
	}
	r.stops, r.slots, r.reader, r.current = nil, nil, nil, false
}

// DeltaInfo describes a delta.
type DeltaInfo struct {
	// Entities says that entities or their values have changed.
	Entities bool
	// States counts the states that have changed. A room's clock is one, and changes in every tick.
	States int
}

// AppendDelta settles the world, and encodes onto data what has changed since the last base or delta. After
// any error, only a new base can follow.
func (r *Recorder) AppendDelta(data []byte) ([]byte, DeltaInfo, error) {
	db := r.catalog.db
	db.Settle()
	if !r.current || r.hasNewComponent() {
		r.current = false
		return nil, DeltaInfo{}, ErrNeedsBase
	}
	r.current = false // until it has all worked
	d := &r.delta
	d.reset()
	r.recordTables(d)
	r.recordSlots(d)
	unsaved := db.UnsavedKeys()
	d.Unsaved, r.unsaved = appendDifference(d.Unsaved, r.unsaved, unsaved), unsaved
	if err := r.recordStates(d); err != nil {
		return nil, DeltaInfo{}, err
	}
	if err := r.recordValues(d); err != nil {
		return nil, DeltaInfo{}, err
	}
	r.out.Reset()
	if err := encodeItem(d, &r.out); err != nil {
		return nil, DeltaInfo{}, err
	}
	r.current = true
	return append(data, r.out.Bytes()...), DeltaInfo{len(d.Slots)+len(d.Columns) != 0, len(d.States)}, nil
}

// hasNewComponent also counts one that has got data of its own while dormant data had its name.
func (r *Recorder) hasNewComponent() bool {
	for component := range r.catalog.db.Components() {
		id := component.ID()
		if id >= len(r.entries) || r.entries[id] != r.catalog.entries[id] && component.Count() != 0 {
			return true
		}
	}
	return false
}

// recordTables lists the tables that are new. A rewind may have dropped some of the newest before.
func (r *Recorder) recordTables(d *delta) {
	n := 0
	for a := range r.catalog.db.Archetypes() {
		if n++; n <= len(r.tables) && r.tables[n-1] == a {
			d.KeptTables = n
			continue
		}
		r.dropTables(n - 1)
		r.tables, r.tableIDs[a] = append(r.tables, a), n-1
		columns := []int{}
		for component := range a.Components() {
			if place := r.places[component.ID()]; place >= 0 {
				columns = append(columns, place)
			}
		}
		d.Tables = append(d.Tables, columns)
	}
	r.dropTables(n)
}

func (r *Recorder) dropTables(from int) {
	for _, a := range r.tables[from:] {
		delete(r.tableIDs, a)
	}
	r.tables = r.tables[:from]
}

func (r *Recorder) recordSlots(d *delta) {
	changes := r.slots.Read()
	d.SlotCount, d.FirstFree = changes.Count, changes.FirstFree
	for _, s := range changes.Slots {
		stored := slot{key: core.KeyFromBits(uint64(s.Generation)<<32 | uint64(s.Number)), row: uint32(s.NextFree + 1)}
		if s.Archetype != nil {
			stored = slot{key: s.Key, name: s.Name, table: uint32(r.tableIDs[s.Archetype] + 1), row: uint32(s.Row)}
		}
		d.Slots = stored.appendTo(d.Slots)
	}
	for _, s := range changes.Sparse {
		if place := r.places[s.Component.ID()]; place >= 0 {
			d.Sparse = appendNumbers(d.Sparse, s.Key.Slot(), uint32(place), uint32(s.Row))
		}
	}
}

func (r *Recorder) recordValues(d *delta) (err error) {
	changes := r.reader.Read()
	for i, f := range r.followed {
		if r.keys = r.keys[:0]; f.added != nil {
			for key := range f.added.All() {
				r.keys = append(r.keys, key)
			}
			f.added.Clear()
		} else {
			r.keys = append(r.keys, changes.Components[i].Added...)
			for _, rows := range changes.Components[i].Written {
				r.keys = append(r.keys, rows.Keys()...)
			}
		}
		if len(r.keys) == 0 {
			continue
		}
		f.values.SetLen(0)
		f.values.Grow(len(r.keys))
		f.values.SetLen(len(r.keys))
		values := f.values.Interface()
		database.Column{Component: f.component, Values: values}.Gather(r.keys)
		f.stored.Keys = appendKeys(f.stored.Keys[:0], r.keys...)
		if f.stored.Values, err = f.codec.Append(f.stored.Values[:0], values); err != nil {
			return fmt.Errorf("snapshots: cannot save %s: %w", f.what, err)
		}
		f.values.Clear() // so as not to keep what the values point to
		d.Columns = append(d.Columns, f.stored)
	}
	return nil
}

// recordStates must follow the recording of which entities are unsaved.
func (r *Recorder) recordStates(d *delta) error {
	n, transient, moved := 0, r.catalog.transientInUse(), r.transientMoved
	r.transientMoved = false
	for name, state := range r.catalog.db.States() {
		last := r.states[name]
		if n++; last == nil {
			return ErrNeedsBase
		}
		if counting, ok := state.(database.CountingState); ok {
			changes := counting.Changes()
			_, saving := state.(savingState)
			if last.counted && last.changes == changes && len(d.Unsaved) == 0 && (!moved || !saving) {
				continue
			}
			last.counted, last.changes = true, changes
		}
		data, err := marshalState(state, r.unsaved, transient)
		if err != nil {
			return fmt.Errorf("snapshots: cannot save state %q: %w", name, err)
		}
		expendable := isExpendable(state, data)
		if bytes.Equal(data, last.data) && expendable == last.expendable {
			continue
		}
		if !last.inBase {
			return ErrNeedsBase
		}
		edit := editBetween(last.data, data)
		last.data, last.expendable = append(last.data[:0], data...), expendable
		edit.Name, edit.Expendable, edit.Middle = name, expendable, last.data[edit.Prefix:len(data)-edit.Suffix]
		d.States = append(d.States, edit)
	}
	if n != len(r.states) {
		return ErrNeedsBase
	}
	return nil
}

// editBetween returns how many bytes two values share at their start, and then at their end.
func editBetween(old, next []byte) (e stateEdit) {
	shared := min(len(old), len(next))
	for e.Prefix < shared && old[e.Prefix] == next[e.Prefix] {
		e.Prefix++
	}
	for e.Prefix+e.Suffix < shared && old[len(old)-1-e.Suffix] == next[len(next)-1-e.Suffix] {
		e.Suffix++
	}
	return e
}

// appendDifference appends the keys that are in just one of two sorted lists.
func appendDifference(data []byte, a, b []core.Key) []byte {
	for len(a) != 0 && len(b) != 0 {
		switch order := a[0].Compare(b[0]); {
		case order == 0:
			a, b = a[1:], b[1:]
		case order < 0:
			data, a = appendKeys(data, a[0]), a[1:]
		default:
			data, b = appendKeys(data, b[0]), b[1:]
		}
	}
	return appendKeys(appendKeys(data, a...), b...)
}
