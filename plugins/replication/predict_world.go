// This file keeps the simulation that predicts for a mirror supplied with the mirror's entities and the
// server's values, also across rewinds. Each of the two worlds has its own keys.

package replication

import (
	"math"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A simulation is the world that a predictor's systems run in.
type simulation struct {
	db        *database.DB
	mirror    *mirror
	columns   []column // in the order of the mirror's
	owner     int      // the column of Owner
	predicted []int    // the columns that are
	leaves    int      // the floats in those that are smoothed

	twins    map[core.Key]*twin // by their keys in the simulation
	own      []*twin            // those that are predicted
	undone   []*twin            // spawns that a rewind has undone, and that the replay may make again
	departed []*twin            // those whose departure a rewind may undo

	recalled *outcome
	places   core.KeyMap[int] // in its keys

	ticking    uint64 // the tick under way, or zero
	spawnCount int    // in that tick

	values        []database.Value
	ours, theirs  writer
	in            reader
	fields        []byte
	exact         []float64
	keyOf         func(uint64) core.Key
	shownBits     func(core.Key) uint64
	numberOfTwins func(core.Key) uint64
}

// A twin is an entity of the simulation. Its ticks are those of the first checkpoints that have what they say.
type twin struct {
	key, shown core.Key // in the simulation and in the mirror; either may be zero for a while
	number     uint64   // zero for a spawn that the server has not confirmed
	ordinal    int      // of such a spawn, within its tick
	owned      bool
	stale      bool // the mirror has news of it

	spawnedAt, copiedAt, departedAt uint64

	errors []float64     // by leaf, how far what is shown is from the prediction, at the start of a correction
	fade   time.Duration // that is left of it
}

func (s *simulation) init(db *database.DB, c *Client) (err error) {
	s.db, s.mirror, s.twins = db, c.mirror, map[core.Key]*twin{}
	if s.columns, err = c.catalog.columns(db); err != nil {
		return err
	}
	owner := database.Register[Owner](db)
	for n := range s.columns {
		column := &s.columns[n]
		if column.setSteps(s.mirror.columns[n].steps); column.handle == database.AnyComponent(owner) {
			s.owner = n
		}
		if column.predicted {
			if s.predicted = append(s.predicted, n); column.blender != nil {
				s.leaves += len(column.blender.leaves)
			}
		}
	}
	s.keyOf = s.knownKey
	s.shownBits = func(key core.Key) uint64 { return s.shownKey(key).Bits() }
	s.numberOfTwins = func(key core.Key) uint64 {
		if t := s.twinOf(key); t != nil {
			return t.number
		}
		return 0
	}
	owner.Events().Subscribe(func(e database.ValueEvent[Owner]) {
		if e.Type == database.Added && s.ticking != 0 && e.Value.Client == c.ID() && s.twins[e.Key] == nil {
			s.addSpawn(e.Key)
		}
	})
	return nil
}

func (s *simulation) twinOf(key core.Key) *twin {
	if key.IsForged() {
		key, _ = s.db.Resolve(key)
	}
	return s.twins[key]
}

func (s *simulation) shownKey(key core.Key) core.Key {
	if t := s.twinOf(key); t != nil {
		return t.shown
	}
	return core.Key{}
}

// knownKey returns the simulation's key for a number of the view, or zero.
func (s *simulation) knownKey(number uint64) core.Key {
	if i := s.mirror.replica(number); i != nil && i.twin != nil {
		return i.twin.key
	}
	return core.Key{}
}

// spawnTwin gives a replica an entity in the simulation, if it has none.
func (s *simulation) spawnTwin(i *replica) {
	if i.twin == nil {
		i.twin = &twin{number: i.number}
	}
	t := i.twin
	if t.key.IsZero() {
		t.key, t.stale, t.spawnedAt = s.db.Spawn(kindValues(s.db, i.kind)...), true, math.MaxUint64
		s.twins[t.key] = t
	}
}

// addSpawn notes an entity that a predicted system has spawned. In a replay, it is the one that the same tick spawned before.
func (s *simulation) addSpawn(key core.Key) {
	t := &twin{owned: true, spawnedAt: s.ticking, ordinal: s.spawnCount}
	s.spawnCount++
	if at := slices.IndexFunc(s.undone, func(old *twin) bool { return old.spawnedAt == t.spawnedAt && old.ordinal == t.ordinal }); at >= 0 {
		t = s.undone[at]
		s.undone = slices.Delete(s.undone, at, at+1)
	} else {
		s.own = append(s.own, t)
	}
	t.key, s.twins[key] = key, t
}

// owns reports whether a replica has an Owner on the server, and does not only inherit one.
func (s *simulation) owns(i *replica) bool {
	_, sent := i.received.get(s.owner)
	return sent && !i.heir
}

// predicts reports whether the mirror leaves a replica's column to the simulation.
func (s *simulation) predicts(i *replica, column int) bool {
	return i.twin.owned && s.columns[column].predicted
}

// depart is told of a replica that has left the view.
func (s *simulation) depart(t *twin) {
	t.departedAt, t.shown, t.owned = math.MaxUint64, core.Key{}, false
	s.departed = append(s.departed, t)
}

// rewound forgets what a rewind to a tick has undone. The simulation can hand those keys out again.
func (s *simulation) rewound(tick uint64) {
	for key, t := range s.twins {
		if t.stale = t.stale || t.copiedAt > tick; t.spawnedAt > tick {
			delete(s.twins, key)
			t.key = core.Key{}
		}
	}
	for _, t := range s.own {
		if t.number == 0 && t.spawnedAt > tick {
			s.undone = append(s.undone, t)
		}
	}
	for _, t := range s.departed {
		if t.departedAt > tick {
			t.departedAt = math.MaxUint64
		}
	}
}

// forgetHistory is for a simulation that starts again from the server's values, and never goes back past them.
func (s *simulation) forgetHistory() {
	s.dropSpawns(math.MaxUint64)
	s.undone = nil
	for _, t := range s.twins {
		t.stale, t.spawnedAt, t.copiedAt, t.fade = true, 0, 0, 0
	}
}

// dropSpawns withdraws the predicted spawns up to a tick, which the server has not made or has destroyed again.
func (s *simulation) dropSpawns(tick uint64) {
	s.own = slices.DeleteFunc(s.own, func(t *twin) bool {
		unconfirmed := t.number == 0 && t.spawnedAt <= tick
		if unconfirmed {
			s.db.Destroy(t.key)
			s.mirror.db.Destroy(t.shown)
			delete(s.twins, t.key)
		}
		return unconfirmed
	})
	s.departed = slices.DeleteFunc(s.departed, func(t *twin) bool {
		final := t.departedAt <= tick && t.departedAt != math.MaxUint64
		if final {
			delete(s.twins, t.key)
		}
		return final
	})
}

// dropUndone withdraws the predicted spawns that a replay has not made again.
func (s *simulation) dropUndone() {
	for _, t := range s.undone {
		s.mirror.db.Destroy(t.shown)
		s.own = slices.DeleteFunc(s.own, func(other *twin) bool { return other == t })
	}
	s.undone = s.undone[:0]
}

// copyNews gives the simulation, which has run a tick, the server's values that it lacks. It leaves the predicted ones
// alone, unless the simulation has gone back to the update's tick.
func (s *simulation) copyNews(tick uint64, predictedToo bool) {
	replicas := s.mirror.replicas
	s.db.Together(func() {
		for _, t := range s.departed {
			if t.departedAt == math.MaxUint64 {
				s.db.Destroy(t.key)
				t.departedAt = tick + 1
			}
		}
		for n := range replicas { // first, so that keys can lead to them
			i := &replicas[n]
			if t := i.twin; t != nil && !t.key.IsZero() && (predictedToo || t.stale && !t.owned) && !s.db.Alive(t.key) {
				t.departedAt = tick + 1 // a predicted system has destroyed it, which a rewind may undo
				s.departed, i.twin = append(s.departed, t), &twin{number: t.number, owned: t.owned}
				s.replaceOwn(t, i.twin)
			}
			s.spawnTwin(i)
		}
		for n := range replicas {
			if t := replicas[n].twin; t.stale || t.owned && predictedToo {
				s.copyEntity(&replicas[n], predictedToo)
				t.stale, t.copiedAt, t.spawnedAt = false, tick+1, min(t.spawnedAt, tick+1)
			}
		}
	})
	s.db.Settle()
	s.own = slices.DeleteFunc(s.own, func(t *twin) bool { return !t.owned })
}

func (s *simulation) replaceOwn(old, next *twin) {
	if old.owned {
		old.owned, s.own = false, append(s.own, next)
	}
}

func (s *simulation) copyEntity(i *replica, predictedToo bool) {
	t := i.twin
	owned := s.owns(i)
	t.shown, s.values = i.key, s.values[:0]
	for n := range s.columns {
		c := &s.columns[n]
		fields, sent := i.received.get(n)
		switch predicted := c.predicted && owned && t.owned; {
		case predicted && !predictedToo:
		case sent && (owned || n != s.owner):
			s.read(c, t.key, fields, predicted)
			s.values = c.store(t.key, s.values)
		case c.handle.Has(t.key):
			s.values = append(s.values, c.handle.Without())
		}
	}
	if len(s.values) != 0 {
		s.db.Edit(t.key, s.values...)
	}
	switch {
	case owned && !t.owned:
		s.own, i.blended = append(s.own, t), slices.DeleteFunc(i.blended, func(b *blended) bool { return s.columns[b.column].predicted })
	case !owned && t.owned:
		s.mirror.showReceived(i, func(n int) bool { return s.columns[n].predicted })
	}
	t.owned = owned
}

// read decodes the server's value. Where a prediction agrees with a rounded float, the prediction is the more exact, and stays.
func (s *simulation) read(c *column, key core.Key, fields []byte, predicted bool) {
	if s.exact = s.exact[:0]; predicted && c.stepped && c.load(key) {
		for f := range c.fields {
			if c.fields[f].step != 0 {
				s.exact = append(s.exact, c.fields[f].value.Float())
			}
		}
	}
	s.in = reader{key: s.keyOf}
	s.fields = c.read(&s.in, opNone, fields, s.fields[:0])
	for f, exact := 0, s.exact; len(exact) != 0; f++ {
		if field := &c.fields[f]; field.step != 0 {
			if math.Abs(exact[0]-field.value.Float()) <= field.step/2 {
				field.value.SetFloat(exact[0])
			}
			exact = exact[1:]
		}
	}
}

// store writes the column's value to an entity that has the component. For one that has not, it appends to values.
func (c *column) store(key core.Key, values []database.Value) []database.Value {
	switch {
	case c.relation != nil:
		if links := c.appendLinks(nil); len(links) != 0 {
			return append(values, c.relation.Of(links))
		}
		return append(values, c.handle.Without())
	case c.replace(key):
		return values
	default:
		return append(values, c.of())
	}
}
