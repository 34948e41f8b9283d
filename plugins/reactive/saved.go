package reactive

// This file has what each sort of part saves.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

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

func (*alarm) name() string { return "timer" }

func (a *alarm) save(s *savedPart) error {
	if a.place != 0 {
		s.Items = []savedItem{a.saveTimer(&a.timer, core.Key{})}
	}
	return nil
}

func (a *alarm) read(s savedPart) (func(), error) {
	return func() {
		switch {
		case len(s.Items) != 0:
			item := s.Items[0]
			if a.period != 0 && a.db.Origin() == database.Restored { // which may be shorter than in the program that saved
				item.At = min(item.At, a.clock.after(a.period)+a.clock.lag())
			}
			a.restoreTimer(&a.timer, item)
		case s.Name != "" && a.period == 0: // it had fired; otherwise it is new since the save
			a.cancelTimer(&a.timer)
		}
	}, nil
}

func (*throttler) name() string { return "throttle" }

func (t *throttler) save(s *savedPart) error {
	for _, key := range sortedKeys(t.reopens) {
		s.Items = append(s.Items, savedItem{Key: key, At: t.reopens[key] + t.clock.lag()})
	}
	return nil
}

func (t *throttler) read(s savedPart) (func(), error) {
	return func() {
		clear(t.reopens)
		for _, item := range s.Items {
			if t.concerns(item.Key) {
				t.reopens[item.Key] = item.At - t.clock.lag()
			}
		}
	}, nil
}

func (*debouncer[T]) name() string { return "debounce" }

func (d *debouncer[T]) save(s *savedPart) error {
	var values []T
	for _, key := range sortedKeys(d.pending) {
		if b := d.pending[key]; !isHistoryEvent(b.origin) {
			s.Items, values = append(s.Items, d.saveTimer(&b.timer, key)), append(values, b.value)
		}
	}
	return d.pack(s, values)
}

func (d *debouncer[T]) read(s savedPart) (func(), error) {
	var values []T
	err := d.unpack(s, &values)
	return func() {
		for key, b := range d.pending {
			if !isHistoryEvent(b.origin) {
				d.forget(key)
			}
		}
		for i, item := range s.Items {
			if d.concerns(item.Key) && d.pending[item.Key] == nil {
				b := d.bounceOf(item.Key)
				b.value = values[i]
				d.restoreTimer(&b.timer, item)
			}
		}
	}, err
}

func (*reaction[T]) name() string { return "backlog" }

func (re *reaction[T]) save(s *savedPart) error {
	var values []T
	for it := re.first; it != nil; it = it.next {
		if !isHistoryEvent(it.value.origin) {
			s.Items, values = append(s.Items, savedItem{Key: it.key, Origin: it.value.origin}), append(values, it.value.value)
		}
	}
	return re.pack(s, values)
}

func (re *reaction[T]) read(s savedPart) (func(), error) {
	var values []T
	err := re.unpack(s, &values)
	return func() {
		present := re.first
		re.clear()
		add := func(key core.Key, c collected[T]) {
			if re.concerns(key) && (!re.coalesces || !re.has(key)) {
				re.push(key, c)
			}
		}
		for i, item := range s.Items {
			add(item.Key, collected[T]{values[i], item.Origin})
		}
		for it := present; it != nil; it = it.next {
			if isHistoryEvent(it.value.origin) {
				add(it.key, it.value)
			}
		}
	}, err
}

func (*each) name() string { return "trigger for each member" }

// inOrder returns the members as they joined, which is also the order in which they
// hear of a stream that they share.
func (e *each) inOrder() []core.Key {
	return slices.SortedFunc(maps.Keys(e.triggers), func(a, b core.Key) int {
		return cmp.Compare(e.triggers[a].serial, e.triggers[b].serial)
	})
}

func (e *each) save(s *savedPart) error {
	for _, key := range e.inOrder() {
		saved, err := e.triggers[key].parts.save()
		if err != nil {
			return err
		}
		s.Parts = append(s.Parts, savedPart{Member: key, Parts: saved})
	}
	return nil
}

// read cannot check the members' parts, which exist only once the members do.
func (e *each) read(s savedPart) (func(), error) {
	return func() {
		var last uint64
		load := func(member savedPart) {
			key := member.Member
			if own := e.triggers[key]; own != nil && own.serial < last {
				e.leave(key)
				e.join(key)
			}
			own := e.triggers[key]
			if own == nil {
				return
			}
			last = own.serial
			if apply, err := own.parts.read(member.Parts); err != nil {
				e.scope.Report(fmt.Errorf("entity %v: %w", key, err))
			} else {
				apply()
			}
		}
		for _, member := range s.Parts {
			e.db.Protect(func() { load(member) }) // it runs the user's function, and unmarshallers
		}
	}, nil
}

func (*lifecycle) name() string { return "lifecycle" }

// The items of a saved lifecycle are its backlog. These are the places of its parts.
const (
	unreadyPart = iota
	readyPart
	firstKept
)

func (l *lifecycle) save(s *savedPart) error {
	s.Parts = make([]savedPart, firstKept+len(l.keptQueues))
	for it := l.first; it != nil; it = it.next {
		s.Items = append(s.Items, savedItem{Key: it.value.Key, Origin: it.value.Origin, Gone: it.value.Type == database.Removing})
	}
	for _, key := range sortedKeys(l.unready) {
		s.Parts[unreadyPart].Items = append(s.Parts[unreadyPart].Items, savedItem{Key: key})
	}
	for it := l.ready.first; it != nil; it = it.next {
		s.Parts[readyPart].Items = append(s.Parts[readyPart].Items, savedItem{Key: it.key})
	}
	for i, queue := range l.keptQueues {
		if err := queue.save(l.reactor, &s.Parts[firstKept+i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *lifecycle) read(s savedPart) (func(), error) {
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
	applies := []func(){func() { l.replace(s.Items, s.Parts[unreadyPart].Items, s.Parts[readyPart].Items) }}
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

func (l *lifecycle) replace(waiting, unready, ready []savedItem) {
	placed := map[core.Key]bool{}
	place := func(key core.Key) bool {
		ok := !placed[key] && link{members: l.members}.concerns(key)
		placed[key] = true
		return ok
	}
	wereUnready, wereReady := l.unready, l.ready.first
	l.unready = map[core.Key]bool{}
	l.clear()
	l.ready.clear()
	clear(l.leavings)
	for _, item := range waiting {
		if item.Gone {
			l.pushLeaving(database.Event{Key: item.Key, Type: database.Removing, Origin: item.Origin})
		} else if place(item.Key) {
			l.push(item.Key, database.Event{Key: item.Key, Type: database.Added})
		}
	}
	for _, item := range unready {
		if place(item.Key) {
			l.unready[item.Key] = true
		}
	}
	if l.teardown == nil { // then the members that are in no list have been set up
		return
	}
	for _, item := range ready {
		if place(item.Key) {
			l.ready.push(item.Key, struct{}{})
		}
	}
	// The rest are members in this program, and were not in the one that saved.
	for it := wereReady; it != nil; it = it.next {
		if place(it.key) {
			l.ready.push(it.key, struct{}{})
		}
	}
	for key := range wereUnready {
		if place(key) {
			l.unready[key] = true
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
