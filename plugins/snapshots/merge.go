package snapshots

// This file applies deltas to a base, and makes an ordinary snapshot of the result:
//
//	merger, err := snapshots.NewMerger(base)
//	err = merger.Apply(delta)
//	snapshot, err := merger.Snapshot()
//
// It works on packed values, and needs none of the types of the program that wrote them. So migrations, Drop
// and Dormant apply afterwards, as they do to any snapshot.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/codec"
)

// A Merger rebuilds a world's snapshot from what a [Recorder] made. After an error it is of no further use.
type Merger struct {
	head       baseHead
	components []mergedComponent
	owners     owners
	states     map[string][]byte
	tables     [][]int // the places of each one's components
	slots      []slot
	firstFree  int
	sparse     map[uint32][]sparseRow // by slot; without dormant components
	unsaved    map[core.Key]bool

	baseSlots  []slot
	baseTables []map[int]packedValues // by a component's place
}

type mergedComponent struct {
	storedComponent
	values      map[core.Key][]byte // those that are not in a table of the base, or have been written since
	dormantKeys []core.Key
}

type sparseRow struct{ component, row uint32 }

// packedValues is a column, and where each of its values ends.
type packedValues struct {
	data []byte
	ends []uint32
}

func (p packedValues) at(row uint32) []byte {
	if row == 0 {
		return p.data[:p.ends[0]]
	}
	return p.data[p.ends[row-1]:p.ends[row]]
}

// NewMerger starts from an encoded [Base].
func NewMerger(base []byte) (*Merger, error) {
	m := &Merger{states: map[string][]byte{}, sparse: map[uint32][]sparseRow{}, unsaved: map[core.Key]bool{}}
	file, err := decodeItem(base, &m.head)
	if err != nil {
		return nil, err
	}
	if m.head.Version != deltaVersion {
		return nil, fmt.Errorf("snapshots: the base has format version %d, and this program reads version %d: use a later release", m.head.Version, deltaVersion)
	}
	d, err := unseal(file, baseMagic)
	if err != nil {
		return nil, err
	}
	if uint(m.head.Live) > uint(len(d.Components)) {
		return nil, corrupt("it lists too few components")
	}
	m.owners = takeOwners(d)
	for _, s := range d.States {
		m.states[s.Name] = s.Data
	}
	for _, c := range d.Components {
		m.components = append(m.components, mergedComponent{storedComponent: c, values: map[core.Key][]byte{}})
	}
	for _, read := range []func(*document) error{m.readSlots, m.readTables, m.readSparse} {
		if err := read(d); err != nil {
			return nil, err
		}
	}
	return m, m.toggleUnsaved(m.head.Unsaved)
}

func (m *Merger) readSlots(d *document) error {
	if len(d.Free)%8 != 0 || len(d.Retired)%4 != 0 || len(d.Names)%(2*keySize) != 0 {
		return corrupt("a list of slots or names has a wrong length")
	}
	count := len(d.Free)/8 + len(d.Retired)/4
	for _, t := range d.Tables {
		count += len(t.Keys) / keySize
	}
	m.slots, m.firstFree = make([]slot, count), -1
	for i, t := range d.Tables {
		for row := range len(t.Keys) / keySize {
			if err := m.put(slot{key: keyAt(t.Keys, row), table: uint32(i + 1), row: uint32(row)}); err != nil {
				return err
			}
		}
	}
	for i := len(d.Free)/8 - 1; i >= 0; i-- {
		free := slot{key: keyAt(d.Free, i), row: uint32(m.firstFree + 1)}
		if err := m.put(free); err != nil {
			return err
		}
		m.firstFree = int(free.key.Slot())
	}
	for pair := range slices.Chunk(d.Names, 2*keySize) {
		s := m.living(keyAt(pair, 1))
		if s == nil {
			return corrupt("a name has no entity")
		}
		s.name = keyAt(pair, 0)
	}
	m.baseSlots = slices.Clone(m.slots)
	return nil
}

func (m *Merger) put(s slot) error {
	if uint(s.key.Slot()) >= uint(len(m.slots)) {
		return corrupt("slot %d is beyond the %d that there are", s.key.Slot(), len(m.slots))
	}
	m.slots[s.key.Slot()] = s
	return nil
}

// living returns an entity's slot, or nil.
func (m *Merger) living(key core.Key) *slot {
	if n := key.Slot(); uint(n) < uint(len(m.slots)) && m.slots[n].key == key && m.slots[n].table != 0 {
		return &m.slots[n]
	}
	return nil
}

func (m *Merger) readTables(d *document) error {
	for _, t := range d.Tables {
		var places []int
		columns := map[int]packedValues{}
		for _, column := range t.Columns {
			packed := packedValues{data: column.Values}
			end := uint32(0)
			if err := m.split(column.Component, t.Keys, column.Values, func(_ core.Key, value []byte) {
				end += uint32(len(value))
				packed.ends = append(packed.ends, end)
			}); err != nil {
				return err
			}
			places, columns[column.Component] = append(places, column.Component), packed
		}
		if err := m.addTable(places); err != nil {
			return err
		}
		m.baseTables = append(m.baseTables, columns)
	}
	return nil
}

func (m *Merger) addTable(places []int) error {
	for i, place := range places {
		if uint(place) >= uint(m.head.Live) || i > 0 && place <= places[i-1] {
			return corrupt("a table has component number %d out of order, or there is none", place)
		}
	}
	m.tables = append(m.tables, places)
	return nil
}

func (m *Merger) readSparse(d *document) error {
	for _, t := range d.Sparse {
		if len(t.Columns) != 1 {
			return corrupt("a sparse component must have one column")
		}
		place, row := t.Columns[0].Component, uint32(0)
		if err := m.split(place, t.Keys, t.Columns[0].Values, func(key core.Key, value []byte) {
			c := &m.components[place]
			if c.values[key] = value; place >= m.head.Live {
				c.dormantKeys = append(c.dormantKeys, key)
			} else {
				m.sparse[key.Slot()], row = append(m.sparse[key.Slot()], sparseRow{uint32(place), row}), row+1
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

// split calls visit with each key of a column, and its value.
func (m *Merger) split(place int, keys, values []byte, visit func(key core.Key, value []byte)) error {
	if uint(place) >= uint(len(m.components)) || len(keys)%keySize != 0 {
		return corrupt("there is no component number %d, or its keys have a wrong length", place)
	}
	c := &m.components[place]
	if codec.Split(c.Layout, values, len(keys)/keySize, func(i int, value []byte) { visit(keyAt(keys, i), value) }) != nil {
		return corrupt("component %.100q: %w", c.Name, codec.ErrMalformed)
	}
	return nil
}

func (m *Merger) toggleUnsaved(keys []byte) error {
	if len(keys)%keySize != 0 {
		return corrupt("a list of keys has a wrong length")
	}
	for _, key := range readKeys(keys) {
		if m.unsaved[key] {
			delete(m.unsaved, key)
		} else {
			m.unsaved[key] = true
		}
	}
	return nil
}

// Apply takes the next of the deltas that followed the base.
func (m *Merger) Apply(data []byte) error {
	var d delta
	switch rest, err := decodeItem(data, &d); {
	case err != nil:
		return err
	case len(rest) != 0 || uint(d.KeptTables) > uint(len(m.tables)):
		return corrupt("the delta has bytes to spare, or keeps tables that there are not")
	}
	m.tables = m.tables[:d.KeptTables]
	for _, places := range d.Tables {
		if err := m.addTable(places); err != nil {
			return err
		}
	}
	if err := m.applySlots(&d); err != nil {
		return err
	}
	for _, column := range d.Columns {
		if err := m.split(column.Component, column.Keys, column.Values, func(key core.Key, value []byte) {
			m.components[column.Component].values[key] = value
		}); err != nil {
			return err
		}
	}
	for _, edit := range d.States {
		old, known := m.states[edit.Name]
		if !known || uint(edit.Prefix) > uint(len(old)) || uint(edit.Suffix) > uint(len(old)-edit.Prefix) {
			return corrupt("the delta does not fit state %.100q", edit.Name)
		}
		m.states[edit.Name] = slices.Replace(old, edit.Prefix, len(old)-edit.Suffix, edit.Middle...)
		it := item{stateSort, edit.Name}
		if m.owners[it] = slices.DeleteFunc(m.owners[it], func(owner string) bool { return owner == expendable }); edit.Expendable {
			m.owners.add(it, expendable)
		}
	}
	return m.toggleUnsaved(d.Unsaved)
}

func (m *Merger) applySlots(d *delta) error {
	// Every new slot is listed, so the memory that is taken follows the delta's size.
	if len(d.Slots)%slotSize != 0 || len(d.Sparse)%sparseRowSize != 0 || uint(d.SlotCount) > uint(len(m.slots)+len(d.Slots)/slotSize) {
		return corrupt("a list of slots has a wrong length")
	}
	kept := min(len(m.slots), d.SlotCount)
	m.slots, m.firstFree = append(m.slots[:kept], make([]slot, d.SlotCount-kept)...), d.FirstFree
	for data := range slices.Chunk(d.Slots, slotSize) {
		s := readSlot(data)
		if err := m.put(s); err != nil {
			return err
		}
		delete(m.sparse, s.key.Slot())
	}
	for data := range slices.Chunk(d.Sparse, sparseRowSize) {
		number, row := numberAt(data, 0), sparseRow{numberAt(data, 1), numberAt(data, 2)}
		if rows := m.sparse[number]; uint(row.component) >= uint(m.head.Live) || len(rows) != 0 && rows[len(rows)-1].component >= row.component {
			return corrupt("an entity has sparse component number %d out of order, or there is none", row.component)
		}
		m.sparse[number] = append(m.sparse[number], row)
	}
	return nil
}

// Snapshot returns what a [Saver] would have stored at the time of the last delta, for [Unmarshal].
func (m *Merger) Snapshot() ([]byte, error) {
	d := new(document)
	tables, sparse, err := m.rows()
	if err == nil {
		err = m.writeSlots(d)
	}
	if err != nil {
		return nil, err
	}
	listed := map[int]int{} // from a component's place in the base to its place in d
	store := func(keys []core.Key, places ...int) storedTable {
		keys = slices.DeleteFunc(keys, func(key core.Key) bool { return m.unsaved[key] })
		t := storedTable{Keys: appendKeys(nil, keys...)}
		for _, place := range places {
			if _, ok := listed[place]; !ok {
				listed[place], d.Components = len(d.Components), append(d.Components, m.components[place].storedComponent)
			}
			t.Columns = append(t.Columns, storedColumn{Component: listed[place], Values: m.pack(place, keys)})
		}
		return t
	}
	for i, places := range m.tables {
		if !slices.Contains(places, m.head.UnsavedTag) {
			d.Tables = append(d.Tables, store(tables[i], places...))
		}
	}
	for place, c := range m.components {
		keys := slices.DeleteFunc(slices.Concat(sparse[place], c.dormantKeys), func(key core.Key) bool { return m.living(key) == nil || m.unsaved[key] })
		if len(keys) != 0 {
			d.Sparse = append(d.Sparse, store(keys, place))
		}
	}
	for name, data := range m.states {
		d.States = append(d.States, storedState{Name: name, Data: data})
	}
	m.owners.addTo(d)
	return d.seal(worldMagic)
}

// rows returns the keys of each table, and of each sparse component by its place.
func (m *Merger) rows() (tables, sparse [][]core.Key, err error) {
	lists := make([][]core.Key, len(m.tables)+len(m.components))
	each := func(visit func(list int, row uint32, key core.Key)) {
		for number, s := range m.slots {
			if uint(s.table) > uint(len(m.tables)) {
				err = corrupt("entity %v is in a table that there is not", s.key)
			} else if s.table != 0 {
				visit(int(s.table-1), s.row, s.key)
				for _, r := range m.sparse[uint32(number)] {
					visit(len(m.tables)+int(r.component), r.row, s.key)
				}
			}
		}
	}
	each(func(list int, _ uint32, _ core.Key) { lists[list] = append(lists[list], core.Key{}) })
	each(func(list int, row uint32, key core.Key) {
		if keys := lists[list]; uint(row) < uint(len(keys)) && keys[row].IsZero() {
			keys[row] = key
		} else {
			err = corrupt("entity %v is in a row that is taken, or that there is not", key)
		}
	})
	return lists[:len(m.tables)], lists[len(m.tables):], err
}

// pack returns a column. A value that is missing leaves it too short, which a load notices.
func (m *Merger) pack(place int, keys []core.Key) (data []byte) {
	for _, key := range keys {
		value, written := m.components[place].values[key]
		if n := key.Slot(); !written && uint(n) < uint(len(m.baseSlots)) {
			if s := m.baseSlots[n]; s.key == key && s.table != 0 {
				if column, ok := m.baseTables[s.table-1][place]; ok {
					value = column.at(s.row)
				}
			}
		}
		data = append(data, value...)
	}
	return data
}

// writeSlots lists the free slots, the retired ones and the names. As in a snapshot, the slots of unsaved
// entities are freed last.
func (m *Merger) writeSlots(d *document) error {
	const lastGeneration = 1<<24 - 1
	free := make([]bool, len(m.slots))
	for next := m.firstFree; next != -1; next = int(m.slots[next].row) - 1 {
		if uint(next) >= uint(len(m.slots)) || free[next] || m.slots[next].table != 0 {
			return corrupt("slot %d is not free, or is free twice", next)
		}
		free[next], d.Free = true, appendKeys(d.Free, m.slots[next].key)
	}
	var named []slot
	for number, s := range m.slots {
		if s.table == 0 && !free[number] {
			d.Retired = appendNumbers(d.Retired, uint32(number))
		} else if s.table != 0 && !s.name.IsZero() && !m.unsaved[s.key] {
			named = append(named, s)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(m.unsaved), core.Key.Compare) {
		if generation := uint32(key.Bits()>>32) & lastGeneration; generation == lastGeneration {
			d.Retired = appendNumbers(d.Retired, key.Slot())
		} else {
			d.Free = appendNumbers(d.Free, key.Slot(), generation+1)
		}
	}
	slices.SortFunc(named, func(a, b slot) int { return cmp.Or(a.name.Compare(b.name), a.key.Compare(b.key)) })
	for _, s := range named {
		d.Names = appendKeys(d.Names, s.name, s.key)
	}
	return nil
}
