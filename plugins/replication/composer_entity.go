// This file encodes the news of one entity for one client, from the entity's record and the client's baseline.

package replication

import (
	"bytes"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// sharedNews is an entity's news, and the baseline after it, for any client of a format that has the
// entity as of a round and sees only what is public.
type sharedNews struct {
	round, since       uint64
	format             format
	sameBaseline       bool
	start, middle, end uint32 // in composer.shared
}

const (
	maxSharedNews = 1 << 10 // larger news is mostly copying, which sharing would not save
	maxShared     = 16 << 20
)

func isPersonal(e *viewEntry) bool { return e.access != access{} || e.record.refers != 0 }

// since returns the round that the client has an entity as of, or zero if it has none of it.
func (c *composer) since(e *viewEntry) uint64 {
	switch {
	case e.fresh:
		return 0
	case e.lagging:
		return c.view.lags[e.life].round
	default:
		return c.view.round
	}
}

// newsOf is encodeEntity, except that it uses what it has encoded for another client if it can.
// The baseline is nil if it is known to stay as it is.
func (c *composer) newsOf(e *viewEntry) (news, baseline []byte) {
	if e.personal || isPersonal(e) {
		c.encodeEntity(e)
		return c.news, c.baseline
	}
	s, since := &c.states[e.index].shared, c.since(e)
	if s.round == c.sharedRound && s.since == since && s.format == c.job.format {
		if s.sameBaseline {
			return c.shared[s.start:s.middle], nil
		}
		return c.shared[s.start:s.middle], c.shared[s.middle:s.end]
	}
	c.encodeEntity(e)
	if start := len(c.shared); len(c.news) <= maxSharedNews && start < maxShared {
		same := !e.fresh && bytes.Equal(c.baseline, e.baseline)
		c.shared = append(append(c.shared, c.news...), c.baseline...)
		*s = sharedNews{c.sharedRound, since, c.job.format, same, uint32(start), uint32(start + len(c.news)), uint32(len(c.shared))}
	}
	return c.news, c.baseline
}

// shows is the one place that decides whether a client is sent a component of an entity in its view.
// Whatever it depends on, besides the access, must be part of the job's format.
func (c *composer) shows(e *viewEntry, column int) bool {
	return e.access.allows(&c.columns[column]) && c.job.format.dialect.componentNumbers[column] >= 0
}

// writeHead is the one place that writes a component's number.
func (c *composer) writeHead(column int, op operation) {
	c.lastHead = len(c.news)
	c.news = head{uint64(c.job.format.dialect.componentNumbers[column]), op}.appendTo(c.news, c.job.format.deltas)
	c.relinked = c.relinked || c.columns[column].relation != nil
}

// encodeEntity sets c.news, which is empty if the client is up to date, and c.baseline. It leaves the entry as it is.
func (c *composer) encodeEntity(e *viewEntry) {
	c.news, c.baseline, c.relinked = c.news[:0], c.baseline[:0], false
	since, old := c.since(e), e.baseline
	if e.fresh {
		old = nil
	}
	for i := range e.record.components {
		value := &e.record.components[i]
		n := int(value.column)
		if !c.shows(e, n) {
			continue
		}
		var fields []byte
		had := false
		for len(old) != 0 && !had {
			column, first, rest := old.cut()
			if column > n {
				break
			}
			if fields, old, had = first, rest, column == n; !had {
				c.writeHead(column, opRemove)
			}
		}
		if had && value.changed <= since && value.refers&c.renumbered == 0 && !e.lagging {
			c.baseline = c.baseline.append(n, fields)
		} else {
			c.encodeComponent(value, had, fields, since)
		}
	}
	for len(old) != 0 {
		var column int
		column, _, old = old.cut()
		c.writeHead(column, opRemove)
	}
	switch {
	case len(c.news) == 0:
	case c.job.format.deltas:
		c.news[c.lastHead] |= lastHead
	default:
		c.news = append(c.news, 0)
	}
}

// encodeComponent takes the fields of the client's baseline, if it had the component.
func (c *composer) encodeComponent(value *component, had bool, old []byte, since uint64) {
	n := int(value.column)
	column, deltas := &c.columns[n], c.job.format.deltas
	patches := had && deltas && column.relation == nil
	c.fields, c.patch, c.mask = c.fields[:0], c.patch[:0], c.mask[:0]
	changed, start := 0, 0
	for i := range column.fields {
		f, state := &column.fields[i], &value.fields[i]
		data := value.data[start:state.end]
		start = state.end
		if f.keyed || !deltas && column.steps != nil && f.floats != 0 {
			if data = c.translate(column, f, data); data == nil && column.relation != nil {
				if had {
					c.writeHead(n, opRemove)
				}
				return
			}
		}
		if n == c.cache.ownerColumn && c.cache.marksHeirs && !c.job.conn.stamps {
			data = c.unmarkHeir(data)
		}
		differs := !had || state.changed > since
		var before []byte
		if f.keyed || f.step != 0 {
			if c.fields = appendField(c.fields, data); had {
				before, old = cutField(old)
				differs = !bytes.Equal(before, data)
			}
		}
		if i%8 == 0 {
			c.mask = append(c.mask, 0)
		}
		if differs {
			c.mask[i/8] |= 1 << (i % 8)
			changed++
		}
		if patches && differs && f.step != 0 {
			c.patch = appendDifference(c.patch, before, data)
		} else if differs || !patches {
			c.patch = append(c.patch, data...)
		}
	}
	c.baseline = c.baseline.append(n, c.fields)
	switch {
	case had && changed == 0:
		return
	case !patches || changed == len(column.fields) && !column.stepped:
		c.writeHead(n, opSet)
	case changed == len(column.fields):
		c.writeHead(n, opPatchAll)
	default:
		c.writeHead(n, opPatch)
		c.news = append(c.news, c.mask...)
	}
	c.news = append(c.news, c.patch...)
}

// translate turns a cached field into the client's: keys become its numbers, and without deltas floats have
// their full size. The result lasts until the next call. For links it is nil if none leads into the view.
func (c *composer) translate(column *column, f *field, data []byte) []byte {
	w, r := &c.translated, &c.source
	w.data, w.steps = w.data[:0], nil
	if c.job.format.deltas {
		w.steps = column.steps
	}
	v, ok := c.variables[f]
	if !ok {
		v = reflect.New(f.value.Type()).Elem()
		c.variables[f] = v
	}
	*r = reader{data: data, key: core.KeyFromBits, steps: column.steps}
	v.SetZero()
	if f.decode(r, v); column.relation != nil && !keepLinks(v, w.number) {
		return nil
	}
	f.encode(w, v)
	return w.data
}
