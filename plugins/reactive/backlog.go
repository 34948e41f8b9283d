package reactive

import "github.com/shoal-ecs/shoal/core"

// A backlog is a queue that can also forget all that it holds about one entity,
// in time proportional to that. It reuses its items.
type backlog[T any] struct {
	first, last, spare *item[T]
	byKey              map[core.Key]chain[T]
	pushed             uint64
}

type item[T any] struct {
	key            core.Key
	value          T
	serial         uint64
	prev, next     *item[T]
	earlier, later *item[T] // its neighbours in its chain; earlier means nothing for the oldest
}

// A chain is the items of one key.
type chain[T any] struct{ oldest, newest *item[T] }

func (b *backlog[T]) waiting() bool { return b.first != nil }

func (b *backlog[T]) has(key core.Key) bool { return b.byKey[key].oldest != nil }

// push adds a value. One with the zero key is about no entity.
func (b *backlog[T]) push(key core.Key, value T) {
	it := b.spare
	if it == nil {
		it = new(item[T])
	}
	b.spare = it.next
	b.pushed++
	*it = item[T]{key: key, value: value, serial: b.pushed, prev: b.last}
	if b.last == nil {
		b.first = it
	} else {
		b.last.next = it
	}
	b.last = it
	if key.IsZero() {
		return
	}
	if b.byKey == nil {
		b.byKey = map[core.Key]chain[T]{}
	}
	c := b.byKey[key]
	if c.oldest == nil {
		c.oldest = it
	} else {
		c.newest.later, it.earlier = it, c.newest
	}
	b.byKey[key] = chain[T]{c.oldest, it}
}

// drain takes out, and passes to fn, each value that is waiting now. fn may push
// and forget; what it pushes waits for the next drain.
func (b *backlog[T]) drain(fn func(core.Key, T)) {
	for end := b.pushed; b.first != nil && b.first.serial <= end; {
		it := b.first
		key, value := it.key, it.value
		if it.later == nil {
			delete(b.byKey, key)
		} else {
			b.byKey[key] = chain[T]{it.later, b.byKey[key].newest}
		}
		b.unlink(it)
		fn(key, value)
	}
}

// forget drops the values about key, and reports whether there were any.
func (b *backlog[T]) forget(key core.Key) bool {
	if !b.waiting() {
		return false
	}
	c, ok := b.byKey[key]
	delete(b.byKey, key)
	for it := c.oldest; it != nil; {
		later := it.later
		b.unlink(it)
		it = later
	}
	return ok
}

// cancel drops the value with a serial, if it still waits. It takes time in proportion
// to the values that wait behind it.
func (b *backlog[T]) cancel(serial uint64) {
	it := b.last
	for it != nil && it.serial > serial {
		it = it.prev
	}
	if it == nil || it.serial != serial {
		return
	}
	switch c := b.byKey[it.key]; {
	case it.key.IsZero():
	case c.oldest == it && c.newest == it:
		delete(b.byKey, it.key)
	case c.oldest == it:
		b.byKey[it.key] = chain[T]{it.later, c.newest}
	default:
		if it.earlier.later = it.later; it.later == nil {
			b.byKey[it.key] = chain[T]{c.oldest, it.earlier}
		} else {
			it.later.earlier = it.earlier
		}
	}
	b.unlink(it)
}

func (b *backlog[T]) clear() { *b = backlog[T]{pushed: b.pushed} }

func (b *backlog[T]) unlink(it *item[T]) {
	if it.prev == nil {
		b.first = it.next
	} else {
		it.prev.next = it.next
	}
	if it.next == nil {
		b.last = it.prev
	} else {
		it.next.prev = it.prev
	}
	*it = item[T]{next: b.spare}
	b.spare = it
}
