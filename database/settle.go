package database

import "slices"

// tracker is the world's list of what is left to do when it settles.
type tracker struct {
	dirty    [audiences][]*component // those with entries in their writtenSet
	round    []*component            // those being delivered
	atSettle []settleTask
	running  []settleTask

	listeners [audiences][]listener
	revision  uint64 // the hub's when listeners were gathered
}

type settleTask struct {
	name string
	fn   func()
}

// A listener is a subscriber to one component's changes.
type listener struct {
	component *component
	hook      [1]hook
}

// Settle delivers "changed", once for each value written since the last time,
// and applies what that causes, until nothing is left. It then sends observers
// their batches. An app settles after every system; without one, only a program
// that wants "changed" or observers needs to.
//
// It panics inside a loop or a callback.
func (db *DB) Settle() {
	db.mustBeAtRest("Settle")
	db.hub.Admit()
	for generations, ok := 0, true; ok && len(db.dirty[subscribers])+len(db.atSettle) != 0; {
		if generations++; generations > db.cascadeLimit {
			db.Report(db.abandon(nil))
			break
		}
		db.held++
		if len(db.dirty[subscribers]) != 0 {
			db.deliverChanges(subscribers)
		} else {
			db.runSettleTasks()
		}
		db.held--
		// What this round queued belongs to its own generation.
		drained, within := db.drain(generations - 1)
		generations, ok = max(generations, drained), within
	}
	if len(db.dirty[observers]) != 0 {
		db.deliverChanges(observers)
	}
	db.hub.Flush()
}

// AtSettle has fn called once, as a callback, at the next point of settling when
// nothing is queued and every change has been delivered. Derived state uses it
// to catch up once, however many events it saw. The name is for [ErrCascade].
func (db *DB) AtSettle(name string, fn func()) {
	db.mustOwn()
	db.atSettle = append(db.atSettle, settleTask{name, fn})
}

func (db *DB) runSettleTasks() {
	db.running, db.atSettle = db.atSettle, db.running
	for _, task := range db.running {
		db.protect(task.fn)
	}
	db.running = emptied(db.running)
}

// deliverChanges runs one round: each listener, in order, gets all the changes
// of its component. Writes that they make wait for the next round.
func (db *DB) deliverChanges(a audience) {
	db.round, db.dirty[a] = db.dirty[a], db.round[:0]
	for _, c := range db.round {
		set := &c.written[a]
		set.delivering, set.entries = set.entries, set.delivering
	}
	origin, cause := db.origin, db.hub.Cause()
	listeners := db.changeListeners(a)
	for i := range listeners {
		l := &listeners[i]
		for _, w := range l.component.written[a].delivering {
			if l.component.public().Has(w.key) {
				db.origin = w.origin
				db.hub.SetCause(w.cause)
				db.notify(l.hook[:], w.key, nil)
			}
		}
	}
	db.origin = origin
	db.hub.SetCause(cause)
	for _, c := range db.round {
		c.written[a].delivering = c.written[a].delivering[:0]
	}
}

func (db *DB) changeListeners(a audience) []listener {
	if revision := db.hub.Revision(); db.revision != revision {
		db.revision, db.listeners = revision, [audiences][]listener{}
		for _, c := range db.components {
			if !c.public().Tracked() {
				continue
			}
			for _, h := range db.arrange(plainHooksOf(c.hooks(Changed), c.changedKeys)) {
				list := &db.listeners[subscribers]
				if h.observer {
					list = &db.listeners[observers]
				}
				h.what, h.when = Changed, always
				*list = append(*list, listener{c, [1]hook{h}})
			}
		}
		slices.SortStableFunc(db.listeners[subscribers], func(x, y listener) int {
			return x.hook[0].order.Compare(y.hook[0].order)
		})
	}
	return db.listeners[a]
}

func (db *DB) forgetChanges() {
	for _, c := range db.dirty[subscribers] {
		c.written[subscribers].entries = c.written[subscribers].entries[:0]
	}
	db.dirty[subscribers] = db.dirty[subscribers][:0]
}
