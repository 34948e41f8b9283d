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
	isNew          bool       // the save knows nothing of the system
	listsSetups    bool       // otherwise a member that is in no list has been set up
	members        string     // their name; empty in a save of release 1
}

// These are the names of a saved readyPart. Its layout is the name of the members, and the
// lifecycle's own values are the keys that were skipped. Release 1 writes and reads none of the three.
const (
	setupsUnlisted = "unlisted"
	setupsListed   = "listed"
	noSetups       = "no setup" // the members that are listed are only owed a teardown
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
	if len(s.Values)%keySize != 0 || len(lists[unreadyPart].Values)%keySize != 0 || len(ready.Values)%keySize != 0 {
		return nil, errRecords
	}
	saved := savedMarks{
		unready: keysOf(lists[unreadyPart]), ready: keysOf(ready), skipped: keysOf(savedPart{Values: s.Values}),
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
	if saved.members != "" && !sameWords(saved.members, l.members.Name()) {
		if !unknown && l.setup != nil && l.members.Count() != 0 {
			log.Warn("a setup is skipping restored members: its members have changed, and only a setup that was saved with reactive.Backfill "+
				"knows which are new", "were", saved.members, "are", l.members.Name())
		}
		l.tearDownFormerMembers(saved.ready)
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

// tearDownFormerMembers is for a system whose members have changed. With the same members, an entity
// that is no longer among them has lost a transient component, and is not torn down.
func (l *lifecycle) tearDownFormerMembers(ready []core.Key) {
	for _, key := range ready {
		if l.teardown != nil && !key.IsForged() && l.db.Alive(key) && !l.members.Contains(key) {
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
