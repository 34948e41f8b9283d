package reactive

// This file has what each sort of part saves.

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func sortedKeys[V any](m map[core.Key]V) []core.Key {
	keys := make([]core.Key, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, core.Key.Compare)
	return keys
}

func (alarm) name() string { return "timer" }

func (a alarm) save(s *savedPart) error {
	if a.isSet() {
		s.Items = []savedItem{a.r.saveTimer(a.timer, core.Key{})}
	}
	return nil
}

func (a alarm) read(s savedPart) (func(), error) {
	return func() {
		switch a.r.touch(a.entry); {
		case len(s.Items) != 0:
			item := s.Items[0]
			if a.period != 0 && a.r.db.Origin() == database.Restored { // which may be shorter than in the program that saved
				item.At = min(item.At, a.r.after(a.period)+a.r.lag())
			}
			a.r.restoreTimer(a.timer, item)
		case s.Name != "" && a.period == 0: // it had fired; otherwise it is new since the save
			a.r.timers.cancel(a.timer)
		}
	}, nil
}

func (*throttler) name() string { return "throttle" }

func (t *throttler) save(s *savedPart) error {
	for _, key := range sortedKeys(t.reopens) {
		if err := t.saveMember(key, s); err != nil {
			return err
		}
	}
	return nil
}

func (t *throttler) saveMember(key core.Key, s *savedPart) error {
	if at, ok := t.reopens[key]; ok {
		s.Items = append(s.Items, savedItem{Key: key, At: at + t.lag()})
	}
	return nil
}

func (t *throttler) read(s savedPart) (func(), error) {
	return func() { t.replace(sortedKeys(t.reopens), s.Items) }, nil
}

func (t *throttler) loadMember(key core.Key, s savedPart) error {
	t.replace([]core.Key{key}, s.Items)
	return nil
}

func (t *throttler) replace(keys []core.Key, with []savedItem) {
	for _, key := range keys {
		t.touch(t.entryOf(key))
		delete(t.reopens, key)
	}
	for _, item := range with {
		if t.concerns(item.Key) {
			t.touch(t.entryOf(item.Key))
			t.reopens[item.Key] = item.At - t.lag()
		}
	}
}

func (*debouncer) name() string { return "debounce" }

func (d *debouncer) save(s *savedPart) error { return d.saveKeys(sortedKeys(d.pending), s) }

func (d *debouncer) saveMember(key core.Key, s *savedPart) error {
	return d.saveKeys([]core.Key{key}, s)
}

func (d *debouncer) saveKeys(keys []core.Key, s *savedPart) error {
	var values []any
	for _, key := range keys {
		if b := d.pending[key]; b != nil && !isHistoryEvent(b.origin) {
			s.Items, values = append(s.Items, d.saveTimer(&b.timer, key)), append(values, b.value)
		}
	}
	return d.pack(s, d.pool.slice(values))
}

func (d *debouncer) read(s savedPart) (func(), error) {
	return d.readKeys(func() []core.Key { return sortedKeys(d.pending) }, s)
}

func (d *debouncer) loadMember(key core.Key, s savedPart) error {
	return loadNow(d.readKeys(func() []core.Key { return []core.Key{key} }, s))
}

func (d *debouncer) readKeys(replaced func() []core.Key, s savedPart) (func(), error) {
	values, err := d.pool.unpack(d.reactor, s)
	err = cmp.Or(err, d.checkAddressed(s))
	return func() {
		for _, key := range replaced() {
			if b := d.pending[key]; b != nil && !isHistoryEvent(b.origin) {
				d.touch(b.entry)
				d.forget(key)
			}
		}
		for i, item := range s.Items {
			if d.concerns(item.Key) && d.pending[item.Key] == nil {
				d.touch(d.entryOf(item.Key))
				b := d.bounceOf(item.Key)
				b.value = d.pool.copyOf(values.Index(i))
				d.restoreTimer(&b.timer, item)
			}
		}
	}, err
}

func (*reaction) name() string { return "backlog" }

func (re *reaction) save(s *savedPart) error {
	var values []any
	for it := re.first; it != nil; it = it.next {
		if !isHistoryEvent(it.value.origin) {
			s.Items, values = append(s.Items, savedItem{Key: it.key, Origin: it.value.origin}), append(values, it.value.value)
		}
	}
	return re.pack(s, re.pool.slice(values))
}

func (re *reaction) read(s savedPart) (func(), error) {
	values, err := re.pool.unpack(re.reactor, s)
	err = cmp.Or(err, re.checkAddressed(s))
	return func() {
		re.touch(sharedEntry)
		present := re.first
		re.clear()
		add := func(key core.Key, c collected) {
			if re.concerns(key) && (!re.coalesces || !re.has(key)) {
				re.push(key, c)
			}
		}
		for i, item := range s.Items {
			add(item.Key, collected{re.pool.copyOf(values.Index(i)), item.Origin})
		}
		for it := present; it != nil; it = it.next {
			if isHistoryEvent(it.value.origin) {
				add(it.key, it.value)
			}
		}
	}, err
}

func (*each) name() string { return "trigger for each member" }

// A plain timer is saved as a record of its member, its time and its serial. The serial is zero
// if it has fired.
const keySize, timerSize = 8, 24

var errRecords = errors.New("reactive: the saved system is malformed")

// inOrder returns the members whose triggers are open, as they joined.
func (e *each) inOrder() (keys []core.Key) {
	for key, m := range e.triggers.All() {
		if m.opened != nil {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b core.Key) int {
		return cmp.Compare(e.triggers.Get(a).opened.joined, e.triggers.Get(b).opened.joined)
	})
	return keys
}

func (e *each) save(s *savedPart) error {
	s.Values = make([]byte, 0, timerSize*e.triggers.Len())
	lag := e.lag()
	for key, m := range e.triggers.All() {
		if m.opened == nil {
			var at, serial uint64
			if m.isSet() {
				at, serial = uint64(m.due+lag), m.serial
			}
			for _, word := range [...]uint64{key.Bits(), at, serial} {
				s.Values = binary.LittleEndian.AppendUint64(s.Values, word)
			}
		}
	}
	for _, key := range e.inOrder() {
		saved, err := e.triggers.Get(key).opened.parts.save()
		if err != nil {
			return err
		}
		s.Parts = append(s.Parts, savedPart{Member: key, Parts: saved})
	}
	return nil
}

func keyAt(record []byte) core.Key { return core.KeyFromBits(binary.LittleEndian.Uint64(record)) }

// read cannot check the members' parts, which exist only once the members do.
func (e *each) read(s savedPart) (func(), error) {
	if len(s.Values)%timerSize != 0 {
		return nil, errRecords
	}
	return func() {
		for record := range slices.Chunk(s.Values, timerSize) {
			saved := savedPart{Name: alarm{}.name()}
			if serial := binary.LittleEndian.Uint64(record[16:]); serial != 0 {
				saved.Items = []savedItem{{At: time.Duration(binary.LittleEndian.Uint64(record[8:])), Serial: serial}}
			}
			e.load(keyAt(record), []savedPart{saved})
		}
		var last uint64
		for _, member := range s.Parts {
			e.db.Protect(func() { // it runs the user's function, and unmarshallers
				e.subscribeAfter(member.Member, &last)
				e.load(member.Member, member.Parts)
			})
		}
	}, nil
}

func (e *each) load(key core.Key, saved []savedPart) {
	if m := e.triggers.Get(key); m != nil {
		e.report(key, loadNow(e.partsOf(m).read(saved)))
	}
}

// subscribeAfter opens a member's trigger afresh if it subscribed before last, which it advances.
func (e *each) subscribeAfter(key core.Key, last *uint64) {
	if own := e.openedBy(key); own != nil && own.subscribed < *last {
		e.leave(key)
		e.join(key)
	}
	if own := e.openedBy(key); own != nil {
		*last, own.joined = own.subscribed, own.subscribed
	}
}

func (e *each) openedBy(key core.Key) *openTrigger {
	if m := e.triggers.Get(key); m != nil {
		return m.opened
	}
	return nil
}

// saveMember gives the member one item, whose serial says when it joined, and its parts.
func (e *each) saveMember(key core.Key, s *savedPart) (err error) {
	if m := e.triggers.Get(key); m != nil {
		if s.Items = make([]savedItem, 1); m.opened != nil {
			s.Items[0].Serial = m.opened.joined
		} else {
			s.Items[0].At = m.period
		}
		s.Parts, err = e.partsOf(m).save()
	}
	return err
}

func (e *each) loadMember(key core.Key, s savedPart) error {
	m := e.triggers.Get(key)
	if m == nil || len(s.Items) == 0 {
		return nil
	}
	// It may have had another trigger since, by a restart or by leaving and joining.
	item := s.Items[0]
	if own := m.opened; own == nil && item.Serial == 0 {
		m.period = item.At
	} else if own == nil || own.joined != item.Serial {
		e.leave(key)
		e.join(key)
		if own := e.openedBy(key); own != nil {
			own.joined, e.reordered = item.Serial, true
		}
	}
	e.load(key, s.Parts)
	return nil
}

// restoreOrder makes the members subscribe in the order in which they joined.
func (e *each) restoreOrder() {
	if !e.reordered {
		return
	}
	e.reordered = false
	var last uint64
	for _, key := range e.inOrder() {
		e.db.Protect(func() {
			own := e.openedBy(key)
			if own.subscribed > last {
				last = own.subscribed
				return
			}
			joined := own.joined
			saved, err := own.parts.save()
			e.report(key, err)
			e.subscribeAfter(key, &last)
			if own = e.openedBy(key); own != nil {
				own.joined = joined
				e.load(key, saved)
			}
		})
	}
}

func (*lifecycle) name() string { return "lifecycle" }

// The items of a saved lifecycle are its backlog. These are the places of its parts.
const (
	unreadyPart = iota
	readyPart
	firstKept
)

func (l *lifecycle) saveMember(key core.Key, s *savedPart) error {
	if key == sharedEntry {
		return l.saveWaiting(s)
	}
	if m := l.markOf(key); m != unmarked {
		s.Items = []savedItem{{Serial: uint64(m)}}
	}
	return nil
}

func (l *lifecycle) loadMember(key core.Key, s savedPart) error {
	switch {
	case key == sharedEntry:
		return loadNow(l.readWaiting(s))
	case len(s.Items) != 0 && l.members.Contains(key):
		l.setMark(key, mark(s.Items[0].Serial))
	case !l.marksSetups(): // then a member without a mark has been set up
		l.setMark(key, unmarked)
	}
	return nil
}

func (l *lifecycle) saveWaiting(s *savedPart) error {
	s.Parts = make([]savedPart, firstKept+len(l.keptQueues))
	for it := l.first; it != nil; it = it.next {
		s.Items = append(s.Items, savedItem{Key: it.value.Key, Origin: it.value.Origin, Gone: it.value.Type == database.Removing})
	}
	for i, queue := range l.keptQueues {
		if err := queue.save(l.reactor, &s.Parts[firstKept+i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *lifecycle) readWaiting(s savedPart) (func(), error) {
	errChanged := errors.New("reactive: the system was saved with setups, teardowns or kept values that it no longer has")
	leavings := 0
	for _, item := range s.Items {
		if item.Gone && l.teardown == nil || !item.Gone && l.setup == nil {
			return nil, errChanged
		} else if item.Gone {
			leavings++
		}
	}
	s.Parts = slices.Concat(s.Parts, make([]savedPart, firstKept+len(l.keptQueues))) // what was not saved is empty
	applies := []func(){func() { l.replaceWaiting(s.Items) }}
	for i, queue := range l.keptQueues {
		saved := s.Parts[firstKept+i]
		if len(saved.Items) != leavings {
			return nil, errChanged
		}
		apply, err := queue.read(l.reactor, saved)
		if err != nil {
			return nil, err
		}
		applies = append(applies, apply)
	}
	return func() { runAll(applies) }, nil
}

// canMark reports whether a key is a member that does not wait for its setup.
func (l *lifecycle) canMark(key core.Key) bool {
	return link{members: l.members}.concerns(key) && !l.has(key)
}

func (l *lifecycle) replaceWaiting(waiting []savedItem) {
	l.touch(sharedEntry)
	l.clear()
	clear(l.leavings)
	l.setBehind(false)
	for _, item := range waiting {
		if item.Gone {
			l.pushLeaving(database.Event{Key: item.Key, Type: database.Removing, Origin: item.Origin})
		} else if l.canMark(item.Key) {
			l.setMark(item.Key, unmarked)
			l.push(item.Key, database.Event{Key: item.Key, Type: database.Added})
		}
	}
}

func (s *keptQueueOf[T]) save(r *reactor, into *savedPart) error {
	var values []T
	for _, reading := range s.readings[s.next:] {
		into.Items, values = append(into.Items, savedItem{Key: reading.key, Gone: !reading.ok}), append(values, reading.value)
	}
	return r.pack(into, values)
}

func (s *keptQueueOf[T]) read(r *reactor, from savedPart) (func(), error) {
	var values []T
	err := r.unpack(from, &values)
	return func() {
		s.readings, s.next = make([]reading[T], len(values)), 0
		for i, item := range from.Items {
			s.readings[i] = reading[T]{item.Key, values[i], !item.Gone}
		}
	}, err
}
