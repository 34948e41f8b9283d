// This file selects, on the loop, the entities that each due client sees.
//
// A complete selection asks every interest for all that it picks. A partial one asks only about the
// entities in the change log, and leaves the rest of the view alone. So what stands still costs nothing:
//
//	the client's ship has moved             complete: anything may have come into reach
//	two rocks have moved, and a third died  partial: three entities are checked
//	nothing has happened                    partial: none is checked
//
// Chosen and Where can change their answers without a trace in the log. They are asked in full for every
// update, and a partial selection checks what they picked the last time.

package replication

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// A selection is what one client sees.
type selection struct {
	picks    []pick
	partial  bool       // entities that are neither in picks nor in checked stay as they are
	checked  []core.Key // these are out of view, unless they are in picks
	tooLarge bool       // the view is past a limit, so nothing more is looked at

	// What the next selection builds on.
	finished   bool // no function of the game's has panicked in this one
	interests  []Interest
	position   uint64     // in the change log
	polled     []core.Key // what Chosen and Where have picked
	viewpoints []viewpoint
	ends       []int // by interest, where its viewpoints end
}

// A pick is an entity that a client sees.
type pick struct {
	record *record
	access access

	// Copies of the record's, which spare a cache miss.
	index  int32
	parent bool
}

// viewpointsOf returns the positions from which the client looks for one of its interests.
func (s *selection) viewpointsOf(interest int) []viewpoint {
	start := 0
	if interest != 0 {
		start = s.ends[interest-1]
	}
	return s.viewpoints[start:s.ends[interest]]
}

// A selector makes the selections of a round: beginRound, add each job, then selectAll.
type selector struct {
	*cache
	everything *groups.Group
	followed   []*subscription
	jobs       []*job
	slack      int // how many entities a partial selection may check, however small the view is

	job    *job
	turn   int    // its index in jobs
	pass   uint64 // counts the selections
	filter func(ID, core.Key) bool
	least  int // bytes that the update is sure to have

	seeKey     func(core.Key) // see, as a value that is made once
	rows       []database.Rows
	path       []core.Key
	viewpoints []viewpoint
	expanded   core.KeyMap[uint64] // the last pass that checked an entity's children
}

func (s *selector) init(cache *cache) {
	s.cache, s.slack = cache, 8
	s.seeKey = func(key core.Key) { s.see(key) }
}

func (s *selector) beginRound() {
	s.jobs, s.filter = s.jobs[:0], nil // in case an interest has panicked
	s.cache.beginRound()
}

// add brings the changes to a job's interests into the log, and finds out whether its selection can be partial.
func (s *selector) add(j *job, interests []Interest) {
	s.jobs = append(s.jobs, j)
	same := len(interests) == len(j.interests) && (len(interests) == 0 || &interests[0] == &j.interests[0])
	j.partial = same && j.finished && !j.full && len(j.view.lags) == 0
	j.finished, j.interests, j.ends, s.viewpoints = false, interests, j.ends[:0], s.viewpoints[:0]
	for i := range interests {
		interest := &interests[i]
		if since := interest.source.follow(s); since > j.view.round && !interest.polled() {
			j.partial = false
		}
		if near, ok := interest.source.(spatialSource); ok {
			s.viewpoints = appendViewpoints(s.viewpoints, near, s.owners.owned[j.client])
		}
		j.ends = append(j.ends, len(s.viewpoints))
	}
	if !slices.Equal(s.viewpoints, j.viewpoints) {
		j.partial, j.viewpoints = false, append(j.viewpoints[:0], s.viewpoints...)
	}
}

func (s *selector) selectAll() {
	const costOfCheck = 4 // in picks of a complete selection, roughly
	jobs, end := s.jobs, s.log.end()
	for turn, j := range jobs {
		changed, ok := s.log.between(j.position, end)
		size := len(j.view.entries)
		j.partial = j.partial && ok && (len(changed)+len(j.polled))*max(1, len(j.viewpoints)/fewViewpoints) <= s.slack+size/costOfCheck
		if j.position, j.checked = end, j.checked[:0]; j.partial {
			j.checked = append(append(j.checked, changed...), j.polled...)
			s.seen += size
		}
		s.log.limit = max(s.log.limit, size)
		for i := range j.interests {
			if near, ok := j.interests[i].source.(*proximity); ok && (!j.partial || j.interests[i].polled()) {
				near.watch(turn, j.viewpointsOf(i))
			}
		}
	}
	for turn, j := range jobs {
		s.pass++
		s.job, s.turn, s.least, j.picks, j.tooLarge = j, turn, 0, j.picks[:0], false
		s.selectOne(j)
	}
	for _, j := range jobs {
		j.finished = true
	}
	clear(jobs)
	if s.job = nil; s.round%idleRounds == 0 {
		s.unfollow(s.round - idleRounds)
	}
}

func (s *selector) selectOne(j *job) {
	s.list(true)
	j.polled = j.polled[:0]
	for _, p := range j.picks {
		j.polled = append(j.polled, p.record.key)
	}
	if j.partial {
		if s.family.inherits.visibility {
			j.checked = append(j.checked, j.polled...) // for their children
		}
		for i := 0; i != len(j.checked); i++ { // it grows meanwhile
			s.check(j.checked[i])
		}
		return
	}
	for _, key := range s.owners.owned[j.client] {
		s.see(key)
	}
	s.list(false)
	if s.family.tree != nil {
		for i := 0; i != len(j.picks); i++ { // it grows meanwhile
			s.seeHeirs(j.picks[i])
		}
	}
}

// list picks all that the polled interests do, or all that the others do.
func (s *selector) list(polled bool) {
	for i := range s.job.interests {
		if interest := &s.job.interests[i]; interest.polled() == polled {
			s.filter = interest.filter
			interest.source.list(s, s.job.viewpointsOf(i))
		}
	}
	s.filter = nil
}

// see picks an entity if it passes the filter and has something for the client, and reports whether it is picked.
func (s *selector) see(key core.Key) bool {
	j := s.job
	if j.tooLarge {
		return false
	}
	if s.filter != nil { // asked first, so that what it rejects is not encoded
		var alive bool
		if key, alive = s.db.Resolve(key); !alive || !s.filter(j.client, key) {
			return false
		}
	}
	s.fresh = 0
	r := s.fetch(key)
	picked := r != nil && s.pick(r)
	s.least += s.fresh
	j.tooLarge = s.least > maxUpdate || len(j.picks) > maxEntities
	return picked
}

// seeRecords is see for entities that have been fetched in this round.
func (s *selector) seeRecords(records []*record) {
	for _, r := range records {
		if s.filter == nil || s.filter(s.job.client, r.key) {
			s.pick(r)
		}
	}
}

func (s *selector) pick(r *record) bool {
	if r.picked == s.pass {
		return true
	}
	access, visible := s.accessOf(s.job.client, r)
	if visible {
		r.picked, s.job.picks = s.pass, append(s.job.picks, pick{r, access, r.index, r.parent})
	}
	return visible
}

// seeHeirs picks the children that a client sees because it sees their parent, or owns it.
func (s *selector) seeHeirs(p pick) {
	f := &s.family
	if !p.parent || !f.inherits.visibility && !p.access.owned {
		return
	}
	for _, child := range f.children.Neighbors(p.record.key) {
		if f.inherits.visibility || !f.owner.Has(child) {
			s.see(child)
		}
	}
}

// check picks an entity if a complete selection would. If it enters or leaves the view, its children may too.
func (s *selector) check(key core.Key) {
	j, visible := s.job, s.reach(key)
	if !s.family.inherits.visibility {
		return
	}
	if _, was := j.view.numbers[key]; visible != was {
		if pass, _ := s.expanded.Put(key); *pass != s.pass {
			*pass, j.checked = s.pass, append(j.checked, s.family.children.Neighbors(key)...)
		}
	}
}

// reach goes up from an entity to the first that is picked for its own sake, and then picks those on the way.
func (s *selector) reach(key core.Key) bool {
	if !s.db.Alive(key) || key.IsForged() {
		return false
	}
	for s.path = s.path[:0]; ; {
		if r := s.records.Get(key); r != nil && r.picked == s.pass {
			break
		}
		if s.path = append(s.path, key); s.wants(key) {
			break
		}
		var ok bool
		if s.family.inherits.visibility {
			key, ok = s.family.tree.Parent(key)
		}
		if !ok {
			return false
		}
	}
	for _, key := range slices.Backward(s.path) {
		if !s.see(key) {
			return false
		}
	}
	return true
}

// wants reports whether the client owns an entity, or an interest that is not polled picks it.
func (s *selector) wants(key core.Key) bool {
	j := s.job
	for i := range j.interests {
		if interest := &j.interests[i]; !interest.polled() && interest.source.contains(s, j.viewpointsOf(i), key) {
			return true
		}
	}
	return s.family.ownerOf(key) == j.client
}
