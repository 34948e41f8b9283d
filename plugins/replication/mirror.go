package replication

import (
	"bytes"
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
	// Input is the tick that a [Predictor] stamped the latest input with which this update includes, or zero.
	Input uint64
}

// A mirror applies updates to a database.
type mirror struct {
	db         *database.DB
	columns    []column
	owner      database.AnyComponent
	replicas   []replica // in the order of their numbers
	in         reader
	keyOf      func(number uint64) core.Key
	values     []database.Value
	named      []bool // by column, the components that the entity in hand has news of
	before     []byte // the encoding of a value that a full update repeats
	scratch    writer
	prefetched byte
	links      []database.Link

	session       *welcome // that the updates belong to
	replacing     bool     // the replicas are those of the room before
	latest        Update   // the last that has been applied, or the one in hand
	applied       uint64   // counts those
	stamps        bool     // updates have feedback on stamped inputs
	interpolation interpolation
	predictor     *predictor // nil if there is none
	inbox         inbox

	deltas, messages bool     // the session has those features
	received         []byte   // scratch: the fields of the component in hand
	spare            [][]byte // the memory of replicas that have gone

	mu      sync.Mutex // inputs are encoded on any goroutine
	numbers map[core.Key]uint64
}

// A replica is an entity of the view, as the mirror has it.
type replica struct {
	number uint64
	key    core.Key // zero until it is spawned
	kind   uint8
	gone   bool
	heir   bool // its Owner is inherited

	received baseline // every field of its components, as the server last sent it
	blended  []*blended
	twin     *twin // nil unless a predictor has copied it
}

func newMirror(db *database.DB, columns []column) *mirror {
	m := &mirror{db: db, columns: columns, numbers: map[core.Key]uint64{}, scratch: writer{number: core.Key.Bits}}
	m.owner = database.Register[Owner](db)
	m.keyOf, m.named = m.key, make([]bool, len(m.columns))
	for i := range columns {
		columns[i].setSteps(nil) // the server's count, not the schema's
	}
	return m
}

// negotiate takes what a welcome says about the updates that follow.
func (m *mirror) negotiate(w *welcome) {
	m.session = w
	agreed := featuresNamed(w.Features)
	m.deltas, m.messages = agreed.has(featureDeltas), agreed.has(featureMessages) && len(w.Messages) != 0
	m.stamps = w.Prediction != nil && w.Prediction.Input != ""
	for i := range m.columns {
		if c := &m.columns[i]; m.deltas {
			c.setSteps(w.Precisions[c.name])
		}
	}
}

// readHeader reads the start of an update.
func (m *mirror) readHeader(r *reader) (update Update, f feedback) {
	update = Update{Full: r.bool(), Tick: r.uint(), Elapsed: time.Duration(r.uint() & math.MaxInt64)}
	if m.stamps {
		f.read(r)
		update.Input = f.included
	}
	return update, f
}

// apply makes an update one change of the world, so that a subscriber which hears of one
// entity finds the others in place. The world must have no earlier update in its queue.
func (m *mirror) apply(message []byte) (update Update, err error) {
	r := &m.in
	*r = reader{data: message, key: m.keyOf}
	update, feedback := m.readHeader(r)
	if r.err != nil {
		return Update{}, r.err
	}
	if m.interpolation.arrive(m.latest, update); m.predictor != nil {
		m.predictor.hear(feedback)
	}
	m.latest = update
	m.applied++
	var deliveries []func()
	m.db.Together(func() {
		if m.replacing {
			m.dropOldRoom()
		}
		clear(m.inbox.destroyed)
		if m.readEntities(r, update.Full); m.messages {
			deliveries = m.readMessages(r)
		}
		err = r.finish() // here, because a subscriber may have the next update applied
	})
	m.deliver(deliveries)
	return update, err
}

func (m *mirror) readEntities(r *reader, full bool) {
	departed := m.readDepartures(r, full)
	m.readArrivals(r, full)
	if departed {
		m.replicas = slices.DeleteFunc(m.replicas, m.destroyIfGone)
	}
	if len(r.data) > len(m.replicas) { // so that a small update does not pay for a large view
		m.prefetch()
	}
	rest := m.replicas
	for number := uint64(0); r.next(&number); {
		if rest = from(rest, number); len(rest) == 0 || rest[0].number != number {
			r.fail("it changes an entity that is not in view")
			break
		}
		m.readComponents(r, &rest[0], full)
	}
}

// prefetch is as composer.prefetch, for the replicas' baselines.
func (m *mirror) prefetch() {
	var sum byte
	for i := range m.replicas {
		if received := m.replicas[i].received; len(received) != 0 {
			sum += received[0] + received[len(received)-1]
		}
	}
	m.prefetched = sum
}

// from skips the replicas before a number.
func from(replicas []replica, number uint64) []replica {
	for len(replicas) != 0 && replicas[0].number < number {
		replicas = replicas[1:]
	}
	return replicas
}

// readDepartures marks the replicas that are gone, and reports whether any may be.
func (m *mirror) readDepartures(r *reader, full bool) bool {
	if full {
		for i := range m.replicas {
			m.replicas[i].gone = true
		}
	}
	rest, number := m.replicas, uint64(0)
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
	known := len(m.replicas)
	for number, i := uint64(0), 0; r.next(&number); {
		kind := r.byte()
		i = known - len(from(m.replicas[i:known], number))
		switch {
		case kind == 0 || kind > math.MaxInt8:
			r.fail("an entity has no kind")
		case i == known && len(m.replicas) < 2*maxEntities: // those that depart are still counted
			m.replicas = append(m.replicas, replica{number: number, kind: kind, received: takeSpare(&m.spare)})
		case i < known && full && m.replicas[i].number == number:
			m.replicas[i].gone = false
		default:
			r.fail("an entity arrives out of turn, or is one too many")
		}
	}
}

func (m *mirror) destroyIfGone(i replica) bool {
	if i.gone {
		if m.db.Destroy(i.key); m.messages {
			m.inbox.destroyed[i.number] = i.key
		}
		if i.twin != nil {
			m.predictor.depart(i.twin)
		}
		m.mu.Lock()
		delete(m.numbers, i.key)
		m.mu.Unlock()
		if len(m.spare) < maxSpare && !oversized(0, cap(i.received)) {
			m.spare = append(m.spare, i.received[:0])
		}
	}
	return i.gone
}

// readComponents makes one change of all that is added to and removed from an entity.
func (m *mirror) readComponents(r *reader, i *replica, full bool) {
	m.values = m.values[:0]
	clear(m.named)
	for more := true; more; {
		var h head
		if h, more = r.head(m.deltas); h.op == opNone {
			break
		}
		if h.column >= uint64(len(m.columns)) || m.named[h.column] {
			r.fail("a component is unknown or repeated")
			return
		}
		m.named[h.column] = true
		if h.op == opRemove {
			m.remove(i, int(h.column))
		} else if m.set(r, i, int(h.column), h.op, full); r.err != nil {
			return
		}
	}
	if full {
		for n, named := range m.named {
			if !named {
				m.remove(i, n)
			}
		}
	}
	if i.twin != nil {
		i.twin.stale = true
	}
	switch {
	case i.key.IsZero() && m.predictor != nil && m.adopt(i):
	case i.key.IsZero():
		m.spawn(i, m.values)
	case len(m.values) != 0:
		m.db.Edit(i.key, m.values...)
	}
}

func (m *mirror) remove(i *replica, column int) {
	i.received.remove(column)
	i.stopBlending(column)
	if handle := m.columns[column].handle; handle.Has(i.key) && !m.predicts(i, column) {
		m.values = append(m.values, handle.Without())
	}
}

func (m *mirror) predicts(i *replica, column int) bool {
	return i.twin != nil && m.predictor.predicts(i, column)
}

// set reads a component's value, or the changes to it.
func (m *mirror) set(r *reader, i *replica, column int, op operation, full bool) {
	c := &m.columns[column]
	had := full && c.load(i.key)
	if had {
		m.before = append(m.before[:0], c.encoded(&m.scratch)...)
	}
	old, known := i.received.get(column)
	if op != opSet && !known {
		r.fail("it changes a component that was not sent")
		return
	}
	if m.received = c.read(r, op, old, m.received[:0]); r.err != nil {
		return
	}
	if m.stamps && c.handle == m.owner {
		m.unmarkHeir(i, c)
	}
	i.received.set(column, m.received)
	switch {
	case m.predicts(i, column):
	case had && !i.isBlending(column) && bytes.Equal(m.before, c.encoded(&m.scratch)): // a reconnection repeats what has not changed
	case m.blendLater(i, column):
	case c.relation != nil:
		if m.links = c.appendLinks(m.links[:0]); len(m.links) == 0 {
			r.fail("a relation has no link")
			return
		}
		m.values = append(m.values, c.relation.Of(m.links))
	case !c.replace(i.key):
		m.values = append(m.values, c.of())
	}
}

func (m *mirror) spawn(i *replica, values []database.Value) {
	i.key = m.db.Spawn(append(values, kindValues(m.db, i.kind)...)...)
	m.setNumber(i)
}

func (m *mirror) setNumber(i *replica) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.numbers[i.key] = i.number
}

// kindValues gives a new entity the server's kind, so that typed keys hold in a client's worlds.
func kindValues(db *database.DB, number uint8) []database.Value {
	if number == core.Entity().Number() {
		return nil
	}
	kind, declared := db.Kind(number)
	if !declared {
		kind = core.NewKind[replica](number, fmt.Sprint("replicated kind ", number)).Kind
	}
	return []database.Value{database.OfKind(kind)}
}

// key returns the entity that a component refers to. One whose own components come
// later in the update is spawned bare, and [database.DB.Together] merges them into that spawn.
func (m *mirror) key(number uint64) core.Key {
	i := m.replica(number)
	if i == nil {
		return core.Key{}
	}
	if i.key.IsZero() {
		m.spawn(i, nil)
	}
	return i.key
}

func (m *mirror) replica(number uint64) *replica {
	at, ok := slices.BinarySearchFunc(m.replicas, number, func(i replica, n uint64) int { return cmp.Compare(i.number, n) })
	if !ok {
		return nil
	}
	return &m.replicas[at]
}

func (m *mirror) number(key core.Key) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.numbers[key]
}
