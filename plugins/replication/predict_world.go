// This file copies between a mirror and the simulation that predicts for it: the server's values one way, and
// the predicted ones the other. Each has its own keys.

package replication

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const smoothingTime = 150 * time.Millisecond // over which a correction is shown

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

// match finds the predicted spawn that a new replica is, preferring one with the same values. It returns nil if there is none.
func (s *simulation) match(i *replica, tick uint64) (found *twin) {
	if !s.owns(i) {
		return nil
	}
	for _, t := range s.own {
		if t.number != 0 || t.spawnedAt > tick || t.key.KindNumber() != i.kind || !s.wasAlive(t.key) {
			continue
		}
		alike := !slices.ContainsFunc(s.predicted, func(n int) bool {
			_, sent := i.received.get(n)
			return sent != s.loadPast(n, t.key)
		})
		if alike && s.agrees(t.key, i) {
			return t
		}
		if alike && found == nil {
			found = t
		}
	}
	return found
}

// depart is told of a replica that has left the view.
func (s *simulation) depart(t *twin) {
	t.departedAt, t.shown, t.owned = math.MaxUint64, core.Key{}, false
	s.departed = append(s.departed, t)
}

// compare reports whether the ticks since the recalled one must be run again, and whether that is because the prediction was wrong.
func (s *simulation) compare(tick uint64) (replay, wrong bool) {
	for n := range s.mirror.replicas {
		i := &s.mirror.replicas[n]
		if !s.owns(i) {
			continue
		}
		switch t := i.twin; {
		case t == nil || !t.owned: // it is new to the client, which has predicted nothing of it
			replay = replay || !s.agrees(core.Key{}, i)
		case !s.agrees(t.key, i):
			return true, true
		}
	}
	wrong = slices.ContainsFunc(s.own, func(t *twin) bool {
		return t.number == 0 && t.spawnedAt <= tick && s.wasAlive(t.key)
	})
	return replay || wrong, wrong
}

// agrees reports whether an entity's predicted components in the recalled outcome are those that the server has sent.
func (s *simulation) agrees(key core.Key, i *replica) bool {
	for _, n := range s.predicted {
		ours, theirs := &s.columns[n], &s.mirror.columns[n]
		fields, sent := i.received.get(n)
		if sent != s.loadPast(n, key) {
			return false
		}
		if !sent {
			continue
		}
		s.in = reader{key: core.KeyFromBits} // so its keys hold their numbers
		s.fields = theirs.read(&s.in, opNone, fields, s.fields[:0])
		for f := range ours.fields {
			if !s.fieldAgrees(&ours.fields[f], &theirs.fields[f], ours.steps) {
				return false
			}
		}
	}
	return true
}

// fieldAgrees allows a float to be one step out: half for the server's rounding, and half for that of the value it was predicted from.
func (s *simulation) fieldAgrees(ours, theirs *field, steps []float64) bool {
	if ours.value.CanFloat() {
		a, b := ours.value.Float(), theirs.value.Float()
		return a == b || math.Abs(a-b) <= ours.step || math.IsNaN(a) && math.IsNaN(b)
	}
	s.ours = writer{data: s.ours.data[:0], number: s.numberOfTwins, steps: steps}
	s.theirs = writer{data: s.theirs.data[:0], number: core.Key.Bits, steps: steps}
	ours.encode(&s.ours, ours.value)
	theirs.encode(&s.theirs, theirs.value)
	return bytes.Equal(s.ours.data, s.theirs.data)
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

// eachLeaf visits the smoothed floats of an entity's present values, with their places among its errors.
func (s *simulation) eachLeaf(t *twin, visit func(b *blender, l *leaf, value float64, at int)) {
	at := 0
	for _, n := range s.predicted {
		if c := &s.columns[n]; c.blender != nil {
			for l, has := 0, c.load(t.key); has && l < len(c.blender.leaves); l++ {
				visit(c.blender, &c.blender.leaves[l], c.blender.leaves[l].of(c.value).Float(), at+l)
			}
			at += len(c.blender.leaves)
		}
	}
}

// notePlaces comes before a correction, and keeps what is shown in each entity's errors.
func (s *simulation) notePlaces() {
	for _, t := range s.own {
		if t.errors == nil {
			t.errors = make([]float64, s.leaves)
		}
		left := float64(t.fade) / float64(smoothingTime)
		s.eachLeaf(t, func(_ *blender, _ *leaf, value float64, at int) { t.errors[at] = value + float64(t.errors[at]*left) })
		t.fade = -1
	}
}

// noteErrors comes after a correction, and finds how far each entity has moved from what is shown.
func (s *simulation) noteErrors() {
	for _, t := range s.own {
		if t.fade >= 0 {
			continue
		}
		t.fade = smoothingTime
		s.eachLeaf(t, func(b *blender, l *leaf, value float64, at int) {
			var near bool
			if t.errors[at], near = b.difference(l, value, t.errors[at]); !near {
				t.fade = 0
			}
		})
		if t.fade == 0 {
			clear(t.errors)
		}
	}
}

// show writes the predicted values to the mirror, as one change.
func (s *simulation) show(delta time.Duration) {
	db := s.mirror.db
	db.Together(func() {
		for _, t := range s.own { // first, so that keys can lead to them
			if t.number == 0 && t.shown.IsZero() {
				t.shown = db.Spawn(kindValues(db, t.key.KindNumber())...)
			}
		}
		for _, t := range s.own {
			t.fade = max(t.fade-delta, 0)
			s.showEntity(t)
		}
	})
}

func (s *simulation) showEntity(t *twin) {
	s.values = s.values[:0]
	errors, left := t.errors, float64(t.fade)/float64(smoothingTime)
	for n := range s.columns {
		ours, shown := &s.columns[n], &s.mirror.columns[n]
		if !ours.predicted && t.number != 0 {
			continue
		}
		has := ours.load(t.key)
		if ours.predicted && ours.blender != nil && left != 0 {
			addErrors(ours.value, ours.blender, errors, left)
			errors = errors[len(ours.blender.leaves):]
		}
		if has {
			s.showValue(ours, shown, t.shown)
		} else if n != s.owner && shown.handle.Has(t.shown) {
			s.values = append(s.values, shown.handle.Without())
		}
	}
	if len(s.values) != 0 {
		s.mirror.db.Edit(t.shown, s.values...)
	}
}

func addErrors(value reflect.Value, b *blender, errors []float64, share float64) {
	for l := range b.leaves {
		float := b.leaves[l].of(value)
		float.SetFloat(float.Float() + float64(errors[l]*share))
	}
}

// showValue copies a value by encoding it, which translates its keys and shares no memory. It writes only one that differs.
func (s *simulation) showValue(ours, shown *column, key core.Key) {
	s.ours = writer{data: s.ours.data[:0], number: s.shownBits}
	s.theirs = writer{data: s.theirs.data[:0], number: core.Key.Bits}
	if data := ours.encoded(&s.ours); !shown.load(key) || !bytes.Equal(data, shown.encoded(&s.theirs)) {
		shown.value.SetZero()
		s.in = reader{data: data, key: core.KeyFromBits}
		shown.decode(&s.in, shown.value)
		s.values = shown.store(key, s.values)
	}
}

// detach leaves the mirror as it would be without prediction.
func (s *simulation) detach() {
	s.dropSpawns(math.MaxUint64)
	for n := range s.mirror.replicas {
		i := &s.mirror.replicas[n]
		if i.twin != nil && i.twin.owned {
			s.mirror.showReceived(i, func(n int) bool { return s.columns[n].predicted })
		}
		i.twin = nil
	}
}

// showReceived gives some of a replica's components the values that the server last sent.
func (m *mirror) showReceived(i *replica, which func(column int) bool) {
	var values []database.Value
	for n := range m.columns {
		c := &m.columns[n]
		switch fields, sent := i.received.get(n); {
		case !which(n):
		case sent:
			m.received = c.read(&reader{key: m.keyOf}, opNone, fields, m.received[:0])
			values = c.store(i.key, values)
		case c.handle.Has(i.key):
			values = append(values, c.handle.Without())
		}
	}
	if len(values) != 0 {
		m.db.Edit(i.key, values...)
	}
}

// adopt makes a new replica the predicted spawn that it matches, and reports whether there is one.
func (m *mirror) adopt(i *replica) bool {
	p := m.predictor
	if !p.recallTick(m.latest.Tick) {
		return false
	}
	t := p.match(i, m.latest.Tick)
	if t == nil || t.shown.IsZero() {
		return false
	}
	t.number, t.stale, i.twin, i.key = i.number, true, t, t.shown
	m.setNumber(i)
	m.showReceived(i, func(n int) bool { return !m.columns[n].predicted })
	return true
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
