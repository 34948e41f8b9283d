package replication

import "github.com/shoal-ecs/shoal/core"

// A changeLog lists the entities that may look different to some client: they have been written,
// have moved, or have joined or left a set. Each view has a position in it. A view whose position
// has been forgotten is selected in full, so the log needs no more entries than a view has entities.
type changeLog struct {
	keys  []core.Key
	start uint64 // the position of keys[0]
	limit int    // of the keys, beyond minChangeLog
}

const minChangeLog = 1024

func (l *changeLog) end() uint64 { return l.start + uint64(len(l.keys)) }

func (l *changeLog) add(key core.Key) {
	if len(l.keys) >= minChangeLog+l.limit {
		l.forget()
	}
	l.keys = append(l.keys, key)
}

// forget makes every position so far invalid. It stands for a change to any number of entities.
func (l *changeLog) forget() { l.start, l.keys = l.end()+1, l.keys[:0] }

// between returns the keys between two positions, which last until the next add.
func (l *changeLog) between(from, to uint64) (keys []core.Key, ok bool) {
	if from < l.start {
		return nil, false
	}
	return l.keys[from-l.start : to-l.start], true
}
