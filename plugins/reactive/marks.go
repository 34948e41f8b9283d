package reactive

// This file saves how far a lifecycle's members have come, and fits that to the system that loads
// it, which may be of a later release.
//
// Say a save lists a as set up and b as waiting for When. The next release has no When, and other
// members: b and c. As they are restored, each is asked about and marked as if the system were new.
// replaceMarks then goes by the save. b's setup is due, since nothing holds it back any more. a has
// left, so its teardown is due. c is in no list: its setup is due with Backfill, and skipped without.

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// savedMarks is what a save says of a lifecycle's members.
type savedMarks struct {
	unready, ready []core.Key
	skipped        []core.Key // count as set up, but no setup has run for them
	transient      []core.Key // those of ready that were saved without a transient component
	listsTransient bool       // otherwise any of ready may have been
	isNew          bool       // the save knows nothing of the system
	listsSetups    bool       // otherwise a member that is in no list has been set up
	members        string     // their name; empty in a save of release 1
}

// These are the names of a saved readyPart. Its layout is the name of the members, and the
// lifecycle's own values are the keys that were skipped. In a snapshot it has one part, named
// transientMembers. Release 1 writes and reads none of this.
const (
	setupsUnlisted = "unlisted"
	setupsListed   = "listed"
	noSetups       = "no setup" // the members that are listed are only owed a teardown

	transientMembers = "transient"
)

func appendKey(records []byte, key core.Key) []byte {
	return binary.LittleEndian.AppendUint64(records, key.Bits())
}

func (l *lifecycle) save(s *savedPart) error {
	if err := l.saveWaiting(s); err != nil {
		return err
	}
	for key, m := range l.marks.All() {
		if *m == unready {
			s.Parts[unreadyPart].Values = appendKey(s.Parts[unreadyPart].Values, key)
		}
	}
	ready := &s.Parts[readyPart]
	for _, key := range l.ready() {
		if l.marksSetups() {
			ready.Values = appendKey(ready.Values, key)
		}
		if l.markOf(key)&skipped != 0 {
			s.Values = appendKey(s.Values, key)
		}
	}
	switch ready.Layout = l.members.Name(); {
	case !l.marksSetups():
		ready.Name = setupsUnlisted
	case l.setup == nil:
		ready.Name = noSetups
	default:
		ready.Name = setupsListed
	}
	if !s.holdsAnything() && l.setup != nil {
		s.Values = appendKey(nil, core.Key{}) // or the state would be saved empty, without the two names
	}
	return nil
}

// describeMembers adds to what save has written. It lists the members that have been set up even
// if they have no marks, and says which of them will come back without a transient component.
func (l *lifecycle) describeMembers(s *savedPart, transient []database.AnyComponent) {
	ready := &s.Parts[readyPart]
	if !l.marksSetups() {
		keys := make([]core.Key, 0, l.members.Count())
		for key := range l.members.All() {
			if l.markOf(key) != unready && !l.has(key) {
				keys = append(keys, key)
			}
		}
		slices.SortFunc(keys, core.Key.Compare) // a computed group may have another order after a load
		ready.Name, ready.Values = setupsListed, make([]byte, 0, keySize*len(keys))
		for _, key := range keys {
			ready.Values = appendKey(ready.Values, key)
		}
	}
	list := savedPart{Name: transientMembers}
	for record := range slices.Chunk(ready.Values, keySize) {
		key := keyAt(record)
		if slices.ContainsFunc(transient, func(c database.AnyComponent) bool { return c.Has(key) }) {
			list.Values = appendKey(list.Values, key)
		}
	}
	ready.Parts = []savedPart{list}
}

// owesNothing reports whether no member waits for a setup or a teardown.
func (l *lifecycle) owesNothing() bool {
	for _, m := range l.marks.All() {
		if *m == unready || *m >= firstSetup && l.teardown != nil {
			return false
		}
	}
	return !l.waiting()
}

func (l *lifecycle) read(s savedPart) (func(), error) {
	var lists [firstKept]savedPart
	copy(lists[:], s.Parts)
	ready := lists[readyPart]
	var transient savedPart
	if len(ready.Parts) != 0 {
		transient = ready.Parts[0]
	}
	for _, list := range []savedPart{s, lists[unreadyPart], ready, transient} {
		if len(list.Values)%keySize != 0 {
			return nil, errRecords
		}
	}
	saved := savedMarks{
		unready: keysOf(lists[unreadyPart]), ready: keysOf(ready), skipped: keysOf(savedPart{Values: s.Values}),
		transient: keysOf(transient), listsTransient: transient.Name == transientMembers,
		isNew: s.Name == "", members: ready.Layout,
	}
	saved.listsSetups = len(saved.ready) != 0 || ready.Name == setupsListed || ready.Name == noSetups
	if ready.Name == noSetups && l.setup != nil {
		saved.skipped = saved.ready
	}
	applyWaiting, err := l.readWaiting(s)
	return both(applyWaiting, func() { l.replaceMarks(saved) }), err
}

// keysOf reads keys that are saved as records or, in the first version, as items.
func keysOf(s savedPart) (keys []core.Key) {
	for _, item := range s.Items {
		keys = append(keys, item.Key)
	}
	for record := range slices.Chunk(s.Values, keySize) {
		keys = append(keys, keyAt(record))
	}
	return keys
}

func (l *lifecycle) replaceMarks(saved savedMarks) {
	var failsWhen, neverRun, placed core.KeyMap[struct{}]
	for key, m := range l.marks.All() {
		if *m == unready {
			failsWhen.Put(key)
		}
		if *m != unmarked {
			l.setMark(key, unmarked)
		}
	}
	place := func(key core.Key) (first bool) {
		if l.canMark(key) {
			_, first = placed.Put(key)
		}
		return first
	}
	for _, key := range saved.skipped {
		if l.canMark(key) {
			neverRun.Put(key)
		}
	}
	restored := l.db.Origin() == database.Restored
	for _, key := range saved.unready {
		if place(key) {
			l.await(key, restored && failsWhen.Get(key) == nil)
		}
	}
	for _, key := range slices.Concat(saved.ready, saved.skipped) {
		if place(key) {
			l.countAsSetUp(key, neverRun.Get(key) == nil)
		}
	}

	// The rest are in no list.
	unknown, skips := saved.isNew || saved.listsSetups, 0
	if unknown || l.marksSetups() {
		for key := range l.members.All() {
			switch {
			case !place(key):
			case failsWhen.Get(key) != nil && (unknown || l.setup == nil):
				l.setMark(key, unready)
			default:
				hasRun := !unknown || l.setup == nil
				if l.countAsSetUp(key, hasRun); !hasRun && !l.backfills {
					skips++
				}
			}
		}
	}
	if !restored {
		return
	}
	log := l.room.Logger().With("system", l.scope.Actor().Name())
	if skips != 0 {
		log.Warn("a setup is skipping restored members that it has never run for: to set them up, give it reactive.Backfill", "members", skips)
	}
	switch {
	case saved.members != "" && !sameWords(saved.members, l.members.Name()):
		if !unknown && l.setup != nil && l.members.Count() != 0 {
			log.Warn("a setup is skipping restored members: its members have changed, and the saved state does not say which are new",
				"were", saved.members, "are", l.members.Name())
		}
		l.tearDownFormerMembers(saved.ready, nil)
	case saved.listsTransient: // a computed group has another function, or they left while the state was dormant
		l.tearDownFormerMembers(saved.ready, saved.transient)
	}
	if l.waiting() {
		l.room.Wake()
	}
}

// await leaves a member to wait for When. If ask is set and When holds, it has waited long enough.
func (l *lifecycle) await(key core.Key, ask bool) {
	holds := false
	if l.setMark(key, unready); ask {
		l.db.Protect(func() { holds = l.holds(key) })
	}
	switch {
	case !holds:
	case l.setup == nil:
		l.markReady(key)
	default:
		l.setMark(key, unmarked)
		l.putOff(database.Event{Key: key})
	}
}

// countAsSetUp marks a restored member, unless Backfill makes its setup due.
func (l *lifecycle) countAsSetUp(key core.Key, hasRun bool) {
	switch {
	case hasRun && l.marksSetups():
		l.markReady(key)
	case hasRun:
	case l.backfills:
		l.await(key, true)
	default:
		l.setups++
		l.setMark(key, l.setups|skipped)
	}
}

// tearDownFormerMembers makes the teardown due for those of ready that are alive and no longer members.
// It spares those of transient: one that has left by losing a transient component is owed none.
func (l *lifecycle) tearDownFormerMembers(ready, transient []core.Key) {
	if l.teardown == nil {
		return
	}
	var spared core.KeyMap[struct{}]
	isFormer := func(key core.Key) bool { return !key.IsForged() && l.db.Alive(key) && !l.members.Contains(key) }
	for _, key := range transient {
		if isFormer(key) {
			spared.Put(key)
		}
	}
	for _, key := range ready {
		if isFormer(key) && spared.Get(key) == nil {
			l.putOffLeaving(database.Event{Key: key, Type: database.Removing})
		}
	}
}

// sameWords compares the names of two sets. A group lists its components in the order of their
// registration, which depends on the plugins that the program has.
func sameWords(a, b string) bool {
	words := func(name string) []string {
		name = strings.ReplaceAll(name, "not ", "not-") // which belongs to the component after it
		return slices.Sorted(strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune(" ,(){}", r) }))
	}
	return slices.Equal(words(a), words(b))
}
