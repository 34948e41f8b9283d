package modeltest

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func streamMoves() []move {
	return []move{
		{name: "Subscribe", weight: 12, staple: true, loud: true, draw: drawSubscribe},
		// Logic writes a value that derived state follows, perhaps one that is still to be delivered.
		{name: "Rewrite", weight: 2, loud: true, draw: func(d *dealer) func(*player) {
			t := topic{Of: ofComponent, Component: d.component(), Type: database.Changed, KeysOnly: d.number(2) == 0}
			key, value, body := d.key(), d.value(), d.body()
			rewrite := []op{{do: func(p *player) { p.ref(key.in(p), t.Component, value) }}}
			return func(p *player) {
				p.addSubscriber(subscription{topic: t, stage: logic}, rewrite)
				p.addSubscriber(subscription{topic: t, stage: derived}, body)
			}
		}},
		{name: "Unsubscribe", weight: 3, loud: true, draw: func(d *dealer) func(*player) {
			n := d.number(6)
			return func(p *player) {
				if unsubscribe := pick(p.unsubscribes, n); unsubscribe != nil {
					unsubscribe()
				}
			}
		}},
		{name: "Observe", weight: 4, draw: func(d *dealer) func(*player) {
			topic := d.topic()
			return func(p *player) {
				if p.observed() {
					p.real.observe(topic(p))
				}
			}
		}},
		{name: "Cancel", weight: 1, draw: func(d *dealer) func(*player) {
			n := d.number(6)
			return func(p *player) {
				if p.observed() && len(p.real.cancels) != 0 {
					pick(p.real.cancels, n)()
				}
			}
		}},
		{name: "NewMirror", weight: 2, draw: func(d *dealer) func(*player) {
			t := d.terms()
			return func(p *player) {
				if g, w := p.addGroup(t, false), p.real; p.observed() && !p.held() {
					w.mirrors = append(w.mirrors, mirrored{groups.NewMirror(w.ctx, w.db, w.groupTerms(t)...), g})
				}
			}
		}},
	}
}

func drawSubscribe(d *dealer) func(*player) {
	topic, rank, body := d.topic(), said(d, oneOf(d, 0, 0, 0, 1, 2)), d.body()
	stage, liveOnly := d.stage(), said(d, d.below(6) == 0)
	return func(p *player) {
		p.addSubscriber(subscription{topic: topic(p), stage: stage, liveOnly: liveOnly, rank: rank}, body)
	}
}

// addSubscriber notes each event of s, and runs body about its entity.
func (p *player) addSubscriber(s subscription, body []op) {
	const mostSubscribers = 24
	id := len(p.unsubscribes)
	if id == mostSubscribers {
		return
	}
	p.unsubscribes = append(p.unsubscribes, nil)
	s.fn = func(e event) {
		p.log.note("subscriber", id, "got", e.Key, e.Type, e.Origin, e.component, e.value)
		p.describe(e.Key)
		p.log.note("counts", p.count(), pick(p.groups, id).count())
		if !s.Runs { // where a run ends is left open, and a body would make that show
			p.run(body, e.Key)
		}
	}
	if s.present = new([]core.Key); s.Replay { // this takes its turn just before the replay does
		p.later(replayCall(p, s.stage, func() { *s.present = p.order(s.group.all()) }))
	}
	unsubscribe := p.subscribe(s)
	p.unsubscribes[id] = unsubscribe
}

func (d *dealer) stage() stage { return said(d, oneOf(d, logic, logic, derived)) }

func (d *dealer) topic() func(*player) topic {
	t := topic{Of: oneOf(d, ofEntities, ofWorld, ofComponent, ofComponent, ofComponent, ofGroup, ofGroup, ofGroup)}
	changed := d.reactive && d.below(4) != 0
	if changed {
		t.Of = ofComponent
	}
	switch t.Of {
	case ofEntities:
		t.Type = oneOf(d, database.Added, database.Removing, database.Removed)
	case ofComponent:
		t.Component = oneOf(d, d.palette...)
		t.Type = oneOf(d, 0, database.Added, database.Removing, database.Removed, database.Changed, database.Changed)
		if changed {
			t.Type = database.Changed
		}
		if form := d.below(3); t.Type == database.Changed {
			t.KeysOnly, t.Runs = form == 0, form == 1
		}
	case ofGroup:
		t.Type = oneOf(d, 0, 0, 0, database.Added, database.Removing, database.Removed)
		t.Replay = t.Type == 0 && d.below(3) != 0
	}
	said(d, t)
	n := d.number(4)
	return func(p *player) topic {
		t := t
		if t.Of == ofGroup {
			t.group = pick(p.groups, n).group
		}
		return t
	}
}
