package timeline

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const (
	stateName    = "timeline"
	stateVersion = 1
)

// state is a Timeline as a [database.StagedState]: the time, the rules' progress and the
// links. Predictions are made again from the components.
//
// It is little-endian, and a list or a string follows its length in 32 bits:
//
//	version, time
//	rules: name, active cases, beginnings
//	links: follower's field, source's field, savedLink
type state Timeline

type savedRule struct {
	active []savedCase
	began  []savedBeginning
}

type savedKeys [maxGroups]uint64

type savedCase struct {
	Keys savedKeys
	Left bool
}

type savedBeginning struct {
	Keys savedKeys
	At   time.Duration
}

type savedLink struct {
	To, From uint64
	Coupling Coupling
	Weight   float64
	Last     path
}

func (k keys) saved() (saved savedKeys) {
	for i, key := range k {
		saved[i] = key.Bits()
	}
	return saved
}

// keys reports false unless these are as many distinct keys as a rule's cases have.
func (s savedKeys) keys(arity int) (k keys, ok bool) {
	for i, bits := range s {
		if (bits == 0) != (i >= arity) || bits != 0 && slices.Index(s[:], bits) != i {
			return k, false
		}
		k[i] = core.KeyFromBits(bits)
	}
	return k, true
}

func (r *rule) save() (saved savedRule) {
	r.applyDepartures()
	for _, active := range r.activeInOrder() {
		saved.active = append(saved.active, savedCase{active.keys.saved(), active.left})
	}
	for _, k := range slices.SortedFunc(maps.Keys(r.began), keys.compare) {
		if r.timeline.now-r.began[k] <= r.RepeatWithin {
			saved.began = append(saved.began, savedBeginning{k.saved(), r.began[k]})
		}
	}
	return saved
}

// load drops the cases of a rule that had this name and another shape.
func (r *rule) load(saved savedRule) {
	r.progress = progress{active: map[keys]*activeCase{}, began: map[keys]time.Duration{}}
	for _, c := range saved.active {
		if k, ok := c.Keys.keys(r.arity); ok {
			r.active[k] = &activeCase{keys: k, left: c.Left}
		}
	}
	for _, b := range saved.began {
		if k, ok := b.Keys.keys(r.arity); ok {
			r.began[k] = b.At
		}
	}
}

func (s *state) MarshalBinary() ([]byte, error) {
	rules := map[string]savedRule{}
	maps.Copy(rules, s.unclaimed)
	for _, r := range s.rules {
		if r != nil {
			rules[r.Name] = r.save()
		}
	}
	var w writer
	w.put(uint32(stateVersion), s.now, uint32(len(rules)))
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		r := rules[name]
		w.put(uint32(len(name)), []byte(name), uint32(len(r.active)), r.active, uint32(len(r.began)), r.began)
	}
	all := s.links.all()
	w.put(uint32(len(all)))
	for _, l := range all {
		w.put(uint32(len(l.to.field)), []byte(l.to.field), uint32(len(l.from.field)), []byte(l.from.field),
			&savedLink{l.to.key.Bits(), l.from.key.Bits(), l.coupling, l.weight, l.last})
	}
	return w.data, w.err
}

// RecordsUndo keeps the state out of checkpoints; see history.go.
func (s *state) RecordsUndo() {}

func (s *state) UnmarshalBinary(data []byte) error {
	commit, err := s.Decode(data)
	if err == nil {
		commit()
	}
	return err
}

func (s *state) Decode(data []byte) (commit func(), err error) {
	if s.working {
		return nil, errors.New("timeline: cannot restore inside a handler: do it after AdvanceTo returns")
	}
	r := reader{data: data}
	if version := take[uint32](&r); r.err == nil && version != stateVersion {
		return nil, fmt.Errorf("timeline: the saved state has version %d, and this program reads %d", version, stateVersion)
	}
	now, rules := take[time.Duration](&r), map[string]savedRule{}
	for n := take[uint32](&r); n > 0 && r.err == nil; n-- {
		name := string(takeList[byte](&r))
		rules[name] = savedRule{takeList[savedCase](&r), takeList[savedBeginning](&r)}
	}
	graph := takeLinks(&r)
	if r.check(len(r.data) == 0 && now >= 0 && now <= Forever); r.err != nil {
		return nil, r.err
	}
	all := graph.all()
	return func() { (*Timeline)(s).load(now, rules, all) }, nil
}

// load changes none of its arguments, so that a commit can be repeated.
func (t *Timeline) load(now time.Duration, rules map[string]savedRule, all []*link) {
	if journal := t.db.Journal(); journal != nil {
		t.recordAll(journal)
	}
	t.now, t.links, t.unclaimed, t.failure = now, links{fields: t.links.fields}, maps.Clone(rules), nil
	for _, l := range all {
		t.links.add(new(*l))
	}
	for _, r := range t.rules {
		if r != nil {
			r.load(rules[r.Name])
			delete(t.unclaimed, r.Name)
		}
	}
	t.forgetPredictions()
	t.restored()
}

// recordAll lets a rewind pass a load that is no part of a restore. Earlier undo
// functions expect the very maps that the load replaces.
func (t *Timeline) recordAll(journal *database.Journal) {
	t.recordTime()
	outgoing, incoming, unclaimed := t.links.outgoing, t.links.incoming, t.unclaimed
	journal.OnRewind(func() { t.links.outgoing, t.links.incoming, t.unclaimed = outgoing, incoming, unclaimed })
	for _, r := range t.rules {
		if r != nil {
			before := r.progress
			journal.OnRewind(func() { r.progress = before })
		}
	}
}

func takeLinks(r *reader) (graph links) {
	for n := take[uint32](r); n > 0 && r.err == nil; n-- {
		to, from, saved := string(takeList[byte](r)), string(takeList[byte](r)), take[savedLink](r)
		l := &link{node{to, core.KeyFromBits(saved.To)}, node{from, core.KeyFromBits(saved.From)}, saved.Coupling, saved.Weight, saved.Last}
		r.check(l.coupling <= AsRate && finite(l.weight) && l.last.finite() && graph.find(l.to, l.from) == nil)
		graph.add(l)
	}
	r.check(graph.acyclic())
	return graph
}

// acyclic peels off the values that follow nothing, until none is left.
func (g *links) acyclic() bool {
	var free []node
	for source := range g.outgoing {
		if len(g.incoming[source]) == 0 {
			free = append(free, source)
		}
	}
	peeled, freed := map[node]int{}, 0
	for i := 0; i < len(free); i++ {
		for _, l := range g.from(free[i]) {
			if peeled[l.to]++; peeled[l.to] == len(g.incoming[l.to]) {
				free, freed = append(free, l.to), freed+1
			}
		}
	}
	return freed == len(g.incoming)
}

type writer struct {
	data []byte
	err  error
}

func (w *writer) put(values ...any) {
	for _, value := range values {
		if w.err == nil {
			w.data, w.err = binary.Append(w.data, binary.LittleEndian, value)
		}
	}
}

// A reader gives zeros after its first error.
type reader struct {
	data []byte
	err  error
}

func (r *reader) check(ok bool) bool {
	if !ok && r.err == nil {
		r.err = errors.New("timeline: the saved state is truncated or corrupt")
	}
	return r.err == nil
}

func (r *reader) decode(into any) {
	if r.err == nil {
		n, err := binary.Decode(r.data, binary.LittleEndian, into)
		r.check(err == nil)
		r.data = r.data[n:]
	}
}

func take[T any](r *reader) (value T) {
	r.decode(&value)
	return value
}

// takeList allocates no more than the data can fill.
func takeList[T any](r *reader) []T {
	n := take[uint32](r)
	if !r.check(uint64(n)*uint64(binary.Size(new(T))) <= uint64(len(r.data))) || n == 0 {
		return nil
	}
	list := make([]T, n)
	r.decode(list)
	return list
}
