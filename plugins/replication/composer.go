package replication

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A composer writes updates, one at a time: begin, see each entity, finish.
type composer struct {
	cache
	pass   uint64 // counts the updates
	client ID
	filter func(ID, core.Key) bool
	picked []*record
	least  int  // bytes that the update is sure to have
	over   bool // the view is past a limit, so nothing more is looked at

	renumbered bool // an entity enters or leaves the view, so a key may have another number
	named      bool // the keyed component in hand holds a forged key

	out    writer
	value  writer       // of one keyed component
	keyed  keyedValues  // those of this update
	behind []keyedValue // those of the last that have not been passed yet

	priority   func(ID, core.Key) float64 // nil for the default
	candidates []candidate
	lags       map[uint32]lag // those of this update
}

func (c *composer) begin(client ID) {
	c.pass++
	c.client, c.filter, c.picked, c.least, c.over = client, nil, c.picked[:0], 0, false
}

func (c *composer) see(key core.Key) {
	if c.over {
		return
	}
	if c.filter != nil { // asked first, so that what it rejects is not encoded
		var alive bool
		if key, alive = c.db.Resolve(key); !alive || !c.filter(c.client, key) {
			return
		}
	}
	c.fresh = 0
	if r := c.fetch(key); r != nil {
		c.pick(r)
	}
	c.least += c.fresh
	c.over = c.least > maxUpdate || len(c.picked) > maxEntities
}

// weigh finds out whether a set is too large to see, without encoding any of it.
func (c *composer) weigh(members database.Members) {
	if members.Count() <= maxEntities {
		return
	}
	visible := 0
	for key := range members.All() {
		public := slices.ContainsFunc(c.columns, func(column column) bool { return !column.private && column.handle.Has(key) })
		if public && (c.filter == nil || c.filter(c.client, key)) {
			if visible++; visible > maxEntities {
				c.over = true
				return
			}
		}
	}
}

// seeRecords is see for entities that have been fetched in this round.
func (c *composer) seeRecords(records []*record) {
	for _, r := range records {
		if c.filter == nil || c.filter(c.client, r.key) {
			c.pick(r)
		}
	}
}

func (c *composer) pick(r *record) {
	if r.picked != c.pass && (r.public || r.owner == c.client) {
		r.picked, r.number = c.pass, 0
		c.picked = append(c.picked, r)
	}
}

// numberOf is how keys within components are written.
func (c *composer) numberOf(key core.Key) uint64 {
	c.named = c.named || key.IsForged()
	key, _ = c.db.Resolve(key)
	if r := c.records.Get(key); r != nil && r.picked == c.pass {
		return r.number
	}
	return 0
}

// finish appends to buffer the update that takes v to what has been seen. A full
// one assumes nothing of what the client has. News that exceeds room bytes is
// withheld. It reports false, and leaves v of no further use, as soon as it finds a limit passed.
func (c *composer) finish(buffer []byte, v *view, step core.Step, full bool, room int) ([]byte, bool) {
	if c.over || len(c.picked) > maxEntities {
		return nil, false
	}
	c.out.data = buffer
	c.out.bool(full)
	c.out.uint(step.Tick)
	c.out.uint(uint64(step.Elapsed))
	size, numbered := len(v.sightings), v.numbered
	c.writeDepartures(v, full)
	if room != unlimited {
		clear(c.lags)
		c.ration(v, room)
	}
	c.writeArrivals(v, full)
	c.renumbered = len(v.sightings) != size || v.numbered != numbered

	c.keyed, c.behind = keyedValues{c.keyed.values[:0], c.keyed.data[:0]}, v.keyed.values
	var last uint64
	for i := 0; i < len(v.sightings) && len(c.out.data) <= maxUpdate; i++ {
		s, since := &v.sightings[i], v.round
		if s.lagging {
			var send bool
			if since, send = c.catchUp(v, s); !send {
				continue
			}
		}
		if r := s.record; s.fresh || r.keyed || r.changed > since || s.owned != (r.owner == c.client) {
			start := len(c.out.data)
			c.out.uint(s.number - last)
			if c.writeParts(v, s, since) {
				c.out.byte(0)
				last = s.number
			} else {
				c.out.data = c.out.data[:start]
			}
		}
	}
	c.out.byte(0)
	v.round, v.lags, c.lags = c.round, c.lags, v.lags
	v.keyed.values, v.keyed.data = append(v.keyed.values[:0], c.keyed.values...), append(v.keyed.data[:0], c.keyed.data...)
	buffer, c.out.data = c.out.data, nil
	return buffer, len(buffer) <= maxUpdate
}

func (c *composer) writeDepartures(v *view, full bool) {
	var last uint64
	kept := v.sightings[:0]
	for _, s := range v.sightings {
		if r := s.record; r.picked == c.pass && r.life == s.life {
			r.number, s.fresh = s.number, full
			kept = append(kept, s)
		} else if !full {
			c.out.uint(s.number - last)
			last = s.number
		}
	}
	c.out.byte(0)
	v.sightings = kept
}

func (c *composer) writeArrivals(v *view, full bool) {
	first := len(v.sightings)
	if full {
		first = 0
	}
	for _, r := range c.picked {
		if r.number == 0 {
			v.numbered++
			r.number = v.numbered
			v.sightings = append(v.sightings, sighting{record: r, life: r.life, number: r.number, fresh: true})
		}
	}
	var last uint64
	for _, s := range v.sightings[first:] {
		c.out.uint(s.number - last)
		c.out.byte(s.record.key.KindNumber())
		last = s.number
	}
	c.out.byte(0)
}

func (c *composer) writeHead(column int, present bool) {
	c.out.data = appendHead(c.out.data, column, present)
}

// writeParts writes the news of one entity after a round, and reports whether there was any.
func (c *composer) writeParts(v *view, s *sighting, since uint64) bool {
	r, start := s.record, len(c.out.data)
	owned := r.owner == c.client
	if usual := !s.fresh && !s.owned && !owned && !r.keyed; usual && r.earlier <= since && r.newsSize != 0 {
		c.out.data = append(c.out.data, r.news[:r.newsSize]...)
		return true
	}
	if s.owned && !owned && !s.fresh {
		// Naming only those that it has would tell what the new owner has added.
		for i := range c.columns {
			if c.columns[i].private {
				c.writeHead(i, false)
			}
		}
	}
	for i := range r.parts {
		p := &r.parts[i]
		n := int(p.column)
		column := &c.columns[n]
		unknown := s.fresh || column.private && !s.owned
		switch {
		case column.private && !owned:
		case !p.present:
			if !unknown && p.changed > since {
				c.writeHead(n, false)
			}
		case column.keyed:
			if data, same := c.encodeKeyed(v, s, p); unknown || !same {
				c.writeHead(n, true)
				c.out.data = append(c.out.data, data...)
			}
		case unknown || p.changed > since:
			c.writeHead(n, true)
			c.out.data = append(c.out.data, p.data...)
		}
	}
	s.owned = owned
	return len(c.out.data) > start
}

// encodeKeyed returns a component's bytes for this client, and whether it has those already.
func (c *composer) encodeKeyed(v *view, s *sighting, p *part) (data []byte, same bool) {
	n, from := int(p.column), len(c.keyed.data)
	old, known := c.lastSent(s.number, n)
	sent := v.keyed.data[old.from:old.to]
	if c.named = false; known && p.changed <= v.round && !c.renumbered && !old.named {
		c.keyed.data = append(c.keyed.data, sent...)
	} else {
		column := &c.columns[n]
		column.load(s.record.key)
		c.value.data = c.keyed.data
		column.encode(&c.value, column.value)
		c.keyed.data = c.value.data
	}
	c.keyed.values = append(c.keyed.values, keyedValue{s.number, n, from, len(c.keyed.data), c.named})
	data = c.keyed.data[from:]
	return data, known && bytes.Equal(data, sent)
}

// lastSent finds a keyed component in the client's last update. Within an update, it
// must be called in the order of entity and column.
func (c *composer) lastSent(number uint64, column int) (keyedValue, bool) {
	for ; len(c.behind) != 0; c.behind = c.behind[1:] {
		old := c.behind[0]
		if order := cmp.Or(cmp.Compare(old.number, number), cmp.Compare(old.column, column)); order >= 0 {
			return old, order == 0
		}
	}
	return keyedValue{}, false
}
