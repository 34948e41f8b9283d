package modeltest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shoal-ecs/shoal/core"
)

// Bodies cause bodies, and spawns feed loops, so both are rationed.
const (
	bodiesPerStep = 30
	crowd         = 48
)

// A transcript is all that a player saw.
type transcript []string

func (t *transcript) note(what ...any) { *t = append(*t, fmt.Sprintln(what...)) }

// A tape holds the leader's new keys and orders of iteration.
type tape struct {
	entries [][]core.Key
	next    int
	leading bool
}

// choice calls choose, with the leader's answer if there is one. The place on the
// tape is taken first, since choose may run callbacks that make choices too.
func (t *tape) choice(choose func(hint []core.Key) []core.Key) []core.Key {
	at := t.next
	if t.next++; at >= len(t.entries) {
		t.entries = append(t.entries, nil)
	}
	keys := choose(t.entries[at])
	if t.leading {
		t.entries[at] = keys
	}
	return keys
}

// A player performs a scenario on one world. It must decide by nothing but the
// scenario and what that world answers.
type player struct {
	world
	real *realWorld // nil if the world is the model
	log  *transcript
	tape *tape

	palette      []component
	keys         []core.Key // all that were returned, dead ones too
	subject      core.Key   // of the innermost loop or callback
	groups       []*heldGroup
	readers      []changeReader
	unsubscribes []func()
	bodies       int // left in this step
	guards       int
}

// A heldGroup is one call of groups.New. It stays in use after its release.
type heldGroup struct {
	group
	releasable bool
}

func (p *player) play(s scenario) {
	p.palette = s.palette
	p.newPrefab(nil)
	p.addGroup(terms{}, true)
	for _, step := range s.steps {
		p.bodies = bodiesPerStep
		p.log.note("---", step.text)
		p.perform(step)
		p.inspect()
	}
	p.settleAndCompare()
}

// run performs a body, about the given entity.
func (p *player) run(body []op, subject core.Key) {
	if p.bodies--; p.bodies < 0 {
		return
	}
	defer func(outer core.Key) { p.subject = outer }(p.subject)
	p.subject = subject
	for _, step := range body {
		p.perform(step)
	}
}

// perform notes a broken invariant of the database. The model's transcript has no such line.
func (p *player) perform(step op) {
	if step.do(p); p.real != nil {
		if err := p.real.db.Check(); err != nil {
			p.log.note(err)
		}
	}
}

// create notes the keys of a spawn, unless the world is crowded.
func (p *player) create(spawn func(hint []core.Key) []core.Key) {
	if p.count() < crowd {
		keys := p.tape.choice(spawn)
		p.keys = append(p.keys, keys...)
		p.log.note("spawned", keys)
	}
}

func (p *player) createOne(spawn func(hint core.Key) core.Key) {
	p.create(func(hint []core.Key) []core.Key { return []core.Key{spawn(pick(hint, 0))} })
}

// order returns members in the order of iteration, which the model adopts.
func (p *player) order(members []core.Key) []core.Key {
	order := p.tape.choice(func(hint []core.Key) []core.Key {
		if p.real == nil && slices.Equal(sorted(hint), sorted(members)) {
			return hint
		}
		return members
	})
	p.log.note("members", order)
	return order
}

func (p *player) addGroup(t terms, releasable bool) group {
	g := &heldGroup{p.newGroup(t), releasable}
	p.groups = append(p.groups, g)
	return g.group
}

func (p *player) observed() bool { return p.real != nil && p.real.ctx != nil }

func (p *player) settleAndCompare() {
	p.settle()
	if p.observed() {
		p.real.checkMirrors(p.log)
	}
}

// inspect notes the whole state.
func (p *player) inspect() {
	counts := []int{p.count()}
	for _, c := range p.palette {
		counts = append(counts, p.holders(c))
	}
	p.log.note("counts", counts, "held", p.held())
	for _, key := range slices.Concat(p.order(p.all()), names) {
		p.describe(key)
	}
	for _, g := range p.recentGroups() {
		p.log.note("group of", g.count())
		p.order(g.all())
	}
}

// describe notes all that can be read of one key.
func (p *player) describe(key core.Key) {
	resolved, alive := p.resolve(key)
	name, hasName := p.nameOf(key)
	// Most of a transcript is these lines, and fmt would take most of the time.
	words := append(make([]string, 0, 32), key.String())
	if alive || !resolved.IsZero() {
		words = append(words, "is", resolved.String(), strconv.FormatBool(alive))
	}
	if hasName {
		words = append(words, "named", name.String())
	}
	if p.doomed(key) {
		words = append(words, "doomed")
	}
	for _, c := range p.componentsOf(key) {
		words = append(words, c.String())
	}
	for _, c := range p.palette {
		if value, ok := p.get(key, c); ok {
			words = append(words, "and", c.String(), strconv.Itoa(value))
		}
	}
	for i, g := range p.recentGroups() {
		if g.contains(key) {
			words = append(words, "in", strconv.Itoa(i))
		}
	}
	*p.log = append(*p.log, strings.Join(append(words, "\n"), " "))
}

func (p *player) recentGroups() []*heldGroup { return p.groups[max(0, len(p.groups)-6):] }

// pick returns the n-th from the end, round and round, or zero from none.
func pick[T any](list []T, n int) (picked T) {
	if len(list) == 0 {
		return picked
	}
	return list[len(list)-1-n%len(list)]
}

func sorted(keys []core.Key) []core.Key {
	return slices.SortedFunc(slices.Values(keys), core.Key.Compare)
}
