package replication

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An Update describes one of the server's messages, once the mirror has it.
type Update struct {
	// Tick and Elapsed are the server's. They go back if its world does.
	Tick    uint64
	Elapsed time.Duration
	// Full is set on the first update of each connection.
	Full bool
}

// A mirror applies updates to a database.
type mirror struct {
	db      *database.DB
	columns []column
	images  []image // in the order of their numbers
	in      reader
	keyOf   func(number uint64) core.Key
	values  []database.Value
	named   []bool // by column, the components that the entity in hand has news of

	mu      sync.Mutex // inputs are encoded on any goroutine
	numbers map[core.Key]uint64
}

// An image is an entity of the view.
type image struct {
	number uint64
	key    core.Key // zero until it is spawned
	kind   uint8
	gone   bool
}

func newMirror(db *database.DB, catalog *catalog) *mirror {
	m := &mirror{db: db, columns: catalog.columns(db), numbers: map[core.Key]uint64{}}
	m.keyOf, m.named = m.key, make([]bool, len(m.columns))
	return m
}

// apply holds the world, so that no subscriber runs until it has read the whole update.
func (m *mirror) apply(message []byte) (Update, error) {
	r := &m.in
	*r = reader{data: message, key: m.keyOf}
	update := Update{Full: r.bool(), Tick: r.uint(), Elapsed: time.Duration(r.uint() & math.MaxInt64)}
	if r.err != nil {
		return Update{}, r.err
	}
	m.db.Hold()
	departed := m.readDepartures(r, update.Full)
	m.readArrivals(r, update.Full)
	if departed {
		m.images = slices.DeleteFunc(m.images, m.bury)
	}
	rest := m.images
	for number := uint64(0); r.next(&number); {
		if rest = from(rest, number); len(rest) == 0 || rest[0].number != number {
			r.fail("it changes an entity that is not in view")
			break
		}
		m.readParts(r, &rest[0], update.Full)
	}
	err := r.finish()
	m.db.Release()
	return update, err
}

// from skips the images before a number.
func from(images []image, number uint64) []image {
	for len(images) != 0 && images[0].number < number {
		images = images[1:]
	}
	return images
}

// readDepartures marks the images that are gone, and reports whether any may be.
func (m *mirror) readDepartures(r *reader, full bool) bool {
	if full {
		for i := range m.images {
			m.images[i].gone = true
		}
	}
	rest, number := m.images, uint64(0)
	for r.next(&number) {
		if rest = from(rest, number); len(rest) == 0 || rest[0].number != number {
			r.fail("an entity departs that is not in view")
			break
		}
		rest[0].gone = true
	}
	return full || number != 0
}

func (m *mirror) readArrivals(r *reader, full bool) {
	known := len(m.images)
	for number, i := uint64(0), 0; r.next(&number); {
		kind := r.byte()
		i = known - len(from(m.images[i:known], number))
		switch {
		case kind == 0 || kind > math.MaxInt8:
			r.fail("an entity has no kind")
		case i == known && len(m.images) < 2*maxEntities: // those that depart are still counted
			m.images = append(m.images, image{number: number, kind: kind})
		case i < known && full && m.images[i].number == number:
			m.images[i].gone = false
		default:
			r.fail("an entity arrives out of turn, or is one too many")
		}
	}
}

func (m *mirror) bury(i image) bool {
	if i.gone {
		m.db.Destroy(i.key)
		m.mu.Lock()
		delete(m.numbers, i.key)
		m.mu.Unlock()
	}
	return i.gone
}

// readParts makes one change of all that is added to and removed from an entity.
func (m *mirror) readParts(r *reader, i *image, full bool) {
	m.values = m.values[:0]
	clear(m.named)
	for head := r.uint(); head != 0; head = r.uint() {
		n := (head - 1) / 2
		if n >= uint64(len(m.columns)) || m.named[n] {
			r.fail("a component is unknown or repeated")
			return
		}
		c := &m.columns[n]
		if m.named[n] = true; head%2 == 0 {
			if c.handle.Has(i.key) {
				m.values = append(m.values, c.handle.Without())
			}
			continue
		}
		if c.read(r); r.err != nil {
			return
		}
		if !c.replace(i.key) {
			m.values = append(m.values, c.of())
		}
	}
	if full {
		for n, c := range m.columns {
			if !m.named[n] && c.handle.Has(i.key) {
				m.values = append(m.values, c.handle.Without())
			}
		}
	}
	if i.key.IsZero() {
		m.spawn(i, m.values)
	} else if len(m.values) != 0 {
		m.db.Edit(i.key, m.values...)
	}
}

// spawn gives the entity its kind, so that typed keys hold in the mirror.
func (m *mirror) spawn(i *image, values []database.Value) {
	if i.kind != core.Entity().Number() {
		kind, declared := m.db.Kind(i.kind)
		if !declared {
			kind = core.NewKind[image](i.kind, fmt.Sprint("replicated kind ", i.kind)).Kind
		}
		values = append(values, database.OfKind(kind))
	}
	i.key = m.db.Spawn(values...)
	m.mu.Lock()
	m.numbers[i.key] = i.number
	m.mu.Unlock()
}

// key returns the entity that a component refers to. One whose own components come
// later in the update is spawned bare, and gets them in one edit.
func (m *mirror) key(number uint64) core.Key {
	at, ok := slices.BinarySearchFunc(m.images, number, func(i image, n uint64) int { return cmp.Compare(i.number, n) })
	if !ok {
		return core.Key{}
	}
	if m.images[at].key.IsZero() {
		m.spawn(&m.images[at], nil)
	}
	return m.images[at].key
}

func (m *mirror) number(key core.Key) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.numbers[key]
}
