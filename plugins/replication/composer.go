package replication

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/shoal-ecs/shoal/core"
)

// A composer writes updates, one at a time. It reads the cache and not the world, so it can run on any goroutine.
type composer struct {
	cache   *cache
	columns []column
	run     func()      // its goroutine's function, made once
	queued  atomic.Bool // that goroutine has been asked for, and has not started

	job    *job
	view   *view
	pass   uint64        // counts the updates
	states []recordState // by a record's index

	out        writer
	visits     []int     // the view's entries that may have news, in order
	arrivals   []pick    // the picks that are not in the view
	renumbered keyFilter // the entities that enter or leave the view
	spare      [][]byte  // the memory of entries that have departed

	// What encodeEntity produces.
	news     []byte
	baseline baseline
	lastHead int  // where in news it is
	relinked bool // news has a relation

	// Its scratch.
	fields, patch, mask []byte
	translated          writer
	source              reader
	variables           map[*field]reflect.Value

	shared      []byte // the news and baselines that states refer to
	sharedRound uint64

	destroyed map[core.Key]uint64 // the numbers of the entities that this update destroys, if it has messages

	named      map[core.Key]bool // the entities in this update's messages, and whether one of those is a reply
	prefetched byte              // keeps the compiler from dropping those reads

	candidates []candidate
	lags       map[uint32]lag // those of this update
}

// A recordState is what a composer knows of a record.
type recordState struct {
	picked uint64 // the last pass that picked it
	access access // of that pass's client
	known  bool   // that client has it in view
	shared sharedNews
}

func newComposer(cache *cache) *composer {
	c := &composer{
		cache: cache, columns: cache.columns, baseline: baseline{}, shared: []byte{}, // not nil: see newsOf
		variables: map[*field]reflect.Value{}, destroyed: map[core.Key]uint64{}, named: map[core.Key]bool{},
	}
	c.translated.number = func(key core.Key) uint64 { return c.view.numbers[key] }
	return c
}

// compose returns the update that takes a job's view to what has been selected for it. If it finds
// a limit passed, it sets the job's tooLarge, and leaves the view of no further use.
func (c *composer) compose(j *job, buffer []byte) []byte {
	if j.tooLarge {
		return nil
	}
	c.begin(j)
	c.out.data = buffer
	c.out.bool(j.full)
	c.out.uint(j.step.Tick)
	c.out.uint(uint64(j.step.Elapsed))
	if j.conn.stamps {
		j.feedback.write(&c.out)
	}
	if j.partial {
		c.matchChecked()
	} else {
		c.matchAll()
	}
	c.writeDepartures()
	c.listVisits()
	if j.room != unlimited {
		c.ration(j.room)
	}
	c.writeArrivals()
	c.writeChanges()
	if j.cost = len(c.out.data); j.room == 0 { // so that no stream of messages can starve the entities
		j.cost = 0
	}
	c.writeMessages()

	v, update := c.view, c.out.data
	v.round, v.lags, c.lags = c.cache.round, c.lags, v.lags
	clear(c.lags)
	j.tooLarge = len(update) > maxUpdate || len(v.entries) > maxEntities
	c.job, c.view, c.out.data = nil, nil, nil
	return update
}

func (c *composer) begin(j *job) {
	c.pass++
	c.job, c.view, c.renumbered, c.visits, c.arrivals = j, j.view, 0, c.visits[:0], c.arrivals[:0]
	if c.view.numbers == nil {
		c.view.numbers = map[core.Key]uint64{}
	}
	if missing := int(c.cache.indexes) - len(c.states); missing > 0 {
		c.states = append(c.states, make([]recordState, missing)...)
	}
	if c.sharedRound != c.cache.round {
		c.sharedRound, c.shared = c.cache.round, c.shared[:0]
	}
	for _, p := range j.picks {
		m := &c.states[p.index]
		m.picked, m.access, m.known = c.pass, p.access, false
	}
}

// match finds out whether an entry stays in the view.
func (c *composer) match(e *viewEntry) {
	if m := &c.states[e.index]; m.picked == c.pass && e.record.life == e.life {
		m.known, e.access, e.fresh = true, m.access, c.job.full
	} else {
		e.gone = true
		c.renumbered |= filterOf(e.key)
	}
}

func (c *composer) matchAll() {
	for i := range c.view.entries {
		c.match(&c.view.entries[i])
	}
}

// matchChecked must agree with matchAll for the entities of a partial selection. The others stay as they are.
func (c *composer) matchChecked() {
	matchKey := func(key core.Key) {
		if number, ok := c.view.numbers[key]; ok {
			i, _ := c.view.find(number)
			c.match(&c.view.entries[i])
		}
	}
	for _, p := range c.job.picks {
		matchKey(p.record.key)
	}
	for _, key := range c.job.checked {
		matchKey(key)
	}
}

func (c *composer) writeDepartures() {
	if v := c.view; c.renumbered != 0 {
		var last uint64
		kept := 0
		for i := range v.entries {
			e := &v.entries[i]
			if !e.gone {
				if kept != i {
					v.entries[kept] = *e
				}
				kept++
				continue
			}
			if !c.job.full {
				c.out.uint(e.number - last)
				last = e.number
			}
			if delete(v.numbers, e.key); e.record.life != e.life && !c.job.mail.isEmpty() {
				c.destroyed[e.key] = e.number
			}
			if len(c.spare) < maxSpare && !oversized(0, cap(e.baseline)) {
				c.spare = append(c.spare, e.baseline[:0])
			}
		}
		clear(v.entries[kept:])
		v.entries = v.entries[:kept]
	}
	c.out.byte(0)
}

// listVisits sorts the picks into visits and arrivals.
func (c *composer) listVisits() {
	for _, p := range c.job.picks {
		if !c.states[p.index].known {
			c.arrivals = append(c.arrivals, p)
			c.renumbered |= filterOf(p.record.key)
		}
	}
	if !c.job.partial || c.renumbered != 0 { // any entity may refer to one that comes or goes
		for i := range c.view.entries {
			c.visits = append(c.visits, i)
		}
		return
	}
	for _, p := range c.job.picks {
		i, _ := c.view.find(c.view.numbers[p.record.key])
		c.visits = append(c.visits, i)
	}
	slices.Sort(c.visits)
}

func (c *composer) writeArrivals() {
	v := c.view
	first := len(v.entries)
	if c.job.full {
		first = 0
	}
	for _, p := range c.arrivals {
		r := p.record
		v.numbered++
		v.numbers[r.key], c.visits = v.numbered, append(c.visits, len(v.entries))
		v.entries = append(v.entries, viewEntry{
			record: r, index: r.index, life: r.life, key: r.key, number: v.numbered, access: p.access, fresh: true, baseline: takeSpare(&c.spare),
		})
	}
	var last uint64
	for i := first; i < len(v.entries); i++ {
		e := &v.entries[i]
		c.out.uint(e.number - last)
		c.out.byte(e.key.KindNumber())
		last = e.number
	}
	c.out.byte(0)
}

// prefetch reads a byte of all that writeChanges will. The loop has just written most of that on another core. In
// a loop this short the processor waits for many such reads at once, and in writeChanges for one at a time.
func (c *composer) prefetch() {
	var sum byte
	for _, i := range c.visits {
		e := &c.view.entries[i]
		if len(e.baseline) != 0 {
			sum += e.baseline[0]
		}
		r := e.record
		if r.changed <= c.view.round || c.states[e.index].shared.round == c.sharedRound {
			continue
		}
		for n := range r.components {
			if value := &r.components[n]; len(value.data) != 0 && len(value.fields) != 0 {
				sum += value.data[0] + byte(value.fields[0].changed)
			}
		}
	}
	c.prefetched = sum
}

func (c *composer) writeChanges() {
	c.prefetch()
	var last uint64
	for _, i := range c.visits {
		switch e := &c.view.entries[i]; {
		case len(c.out.data) > maxUpdate:
			return
		case e.withheld:
			e.withheld, e.lagging = false, true
		case c.mayHaveNews(e):
			news, baseline := c.newsOf(e)
			if len(news) != 0 {
				c.out.uint(e.number - last)
				c.out.data, last = append(c.out.data, news...), e.number
			}
			if baseline != nil {
				e.baseline = append(e.baseline[:0], baseline...)
			}
			e.sentAccess, e.personal, e.fresh, e.lagging = e.access, isPersonal(e), false, false
		}
	}
	c.out.byte(0)
}

func (c *composer) mayHaveNews(e *viewEntry) bool {
	r := e.record
	return r.changed > c.view.round || r.refers&c.renumbered != 0 || e.fresh || e.lagging || e.access != e.sentAccess
}
