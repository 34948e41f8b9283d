package replication_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// Every text in a scenario is a mark of its own, to look for on the wire.
var mark = regexp.MustCompile(`<<\d+>>`)

const reach = 3

// A rule is an interest, and the same thing said plainly.
type rule struct {
	interest replication.Interest
	picks    func(replication.ID, core.Key) bool
}

type player struct {
	*guest
	rules   []rule
	offline bool
}

type scenario struct {
	*host
	t         *rapid.T
	rules     []rule
	interests []replication.Interest // of whoever joins next
	players   []*player
	keys      []core.Key // all that there ever were
	marks     int
	dice      *rand.Rand

	journal    *database.Journal
	checkpoint database.Checkpoint
	image      *database.Image
}

func TestEachMirrorIsItsVisiblePartOfTheServer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newScenario(t)
		for _, seed := range rapid.SliceOfN(rapid.Uint64(), 10, 30).Draw(t, "rounds") {
			// Rapid's own draws favour small numbers, and would seldom reach the later choices.
			s.dice = rand.New(rand.NewPCG(seed, uint64(s.marks)))
			for range s.intn(16) {
				s.change()
			}
			s.db.Settle()
			s.comeAndGo()
			s.verify()
		}
	})
}

// The budget is 50 bytes an update, so most news waits, and is overtaken by further changes.
func TestEachMirrorCatchesUpWithinABudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newScenario(t, replication.Budget(1000))
		s.Prioritize(func(_ replication.ID, key core.Key) float64 { return float64(key.Slot() % 3) })
		for _, seed := range rapid.SliceOfN(rapid.Uint64(), 10, 30).Draw(t, "rounds") {
			s.dice = rand.New(rand.NewPCG(seed, uint64(s.marks)))
			for range s.intn(16) {
				s.change()
			}
			s.db.Settle()
			s.comeAndGo()
			s.sendToAll()
			if s.intn(4) == 0 {
				for slices.ContainsFunc(s.players, func(p *player) bool { return !p.offline && s.Withheld(p.ID()) != 0 }) {
					s.sendToAll()
				}
				s.compare(false)
			}
		}
	})
}

func newScenario(t *rapid.T, options ...replication.Option) *scenario {
	s := &scenario{host: newHost(t, append(options, replication.ReconnectWindow(time.Hour))...), t: t, keys: []core.Key{{}}}
	var err error
	s.journal, err = s.db.NewJournal()
	require.NoError(t, err)
	require.NoError(t, s.journal.Include(s.pos, s.purse, s.label, s.links, s.diary, s.owner, s.target))
	s.checkpoint = s.journal.Checkpoint()
	on(s.host, func(e replication.Joined) { s.ShowTo(e.Client, s.interests...) })

	near := replication.Near(s.pos, reach, xy)
	odd := func(_ replication.ID, key core.Key) bool { return key.Slot()%2 == 1 }
	flagged := func(_ replication.ID, key core.Key) bool { return s.flag.Has(key) }
	s.rules = []rule{
		{replication.Everything(), func(replication.ID, core.Key) bool { return true }},
		{replication.Among(groups.New(s.db, groups.With(s.flag))), flagged},
		{near, s.isNear},
		{near.Where(odd).Where(flagged), func(id replication.ID, key core.Key) bool {
			return s.isNear(id, key) && odd(id, key) && flagged(id, key)
		}},
		{replication.Chosen(func(id replication.ID, see func(core.Key)) {
			for _, key := range s.keys {
				if odd(id, key) {
					see(key)
				}
			}
		}), odd},
	}
	return s
}

func (s *scenario) owns(id replication.ID, key core.Key) bool {
	owner, _ := s.owner.Get(key)
	return owner.Client == id
}

func (s *scenario) isNear(id replication.ID, key core.Key) bool {
	p, placed := s.pos.Get(key)
	return placed && slices.ContainsFunc(s.keys, func(own core.Key) bool {
		eye, ok := s.pos.Get(own)
		return ok && s.owns(id, own) && (p.X-eye.X)*(p.X-eye.X)+(p.Y-eye.Y)*(p.Y-eye.Y) <= reach*reach
	})
}

func (s *scenario) text() string {
	s.marks++
	return fmt.Sprintf("<<%d>>", s.marks)
}

func (s *scenario) intn(n int) int { return s.dice.IntN(n) }

// key is of a living entity, as a rule.
func (s *scenario) key() core.Key {
	keys := slices.Collect(s.db.All())
	if len(keys) == 0 || s.intn(8) == 0 {
		keys = s.keys
	}
	return keys[s.intn(len(keys))]
}

func (s *scenario) someLinks() Links {
	return Links{s.text(), s.key(), []core.Key{s.key(), s.key()}, map[core.Key]int{s.key(): 1, s.key(): 2}}
}

func (s *scenario) value() database.Value {
	switch s.intn(10) {
	case 0, 1:
		return s.pos.Of(Position{float64(s.intn(9) - 4), float64(s.intn(9) - 4)})
	case 2:
		if len(s.players) != 0 {
			return s.ownedBy(s.players[s.intn(len(s.players))].ID())
		}
		return s.ownedBy(1)
	case 3:
		return s.label.Of(Label{s.text(), s.text()})
	case 4:
		return s.links.Of(s.someLinks())
	case 5:
		return s.diary.Of(Diary(s.someLinks()))
	case 6:
		return s.purse.Of(Purse{s.intn(3)})
	case 7:
		return s.flag.Of(Flag{})
	case 8:
		return s.target.Of(Target{s.key()})
	default:
		return []database.AnyComponent{s.pos, s.purse, s.label, s.flag, s.links, s.diary, s.owner, s.target}[s.intn(8)].Without()
	}
}

func (s *scenario) change() {
	switch s.intn(40) {
	case 0, 1, 2, 7, 8:
		s.keys = append(s.keys, s.db.Spawn(s.value(), s.value(), s.value(), s.value()))
	case 3:
		s.db.Destroy(s.key())
	case 4:
		s.db.Settle()
		s.checkpoint = s.journal.Checkpoint()
	case 5:
		if s.journal.Reaches(s.checkpoint) {
			require.NoError(s.t, s.journal.Rewind(s.checkpoint))
		}
	case 6:
		if s.image == nil {
			s.image = new(database.Image)
			require.NoError(s.t, s.db.Capture(s.image))
		} else {
			require.NoError(s.t, s.db.Restore(s.image))
			s.image = nil
		}
	case 9:
		// A passer-by is sent a state that the players never are, as happens when
		// their updates fall in different ticks.
		s.interests = []replication.Interest{replication.Everything()}
		g := s.join()
		g.Close()
		s.await(replication.Left{Client: g.ID(), Cause: replication.ErrQuit})
	default:
		s.db.Edit(s.key(), s.value(), s.value())
	}
}

func (s *scenario) chooseRules() (rules []rule) {
	s.interests = nil
	for range (s.intn(5) + 1) / 2 {
		r := s.rules[s.intn(len(s.rules))]
		rules, s.interests = append(rules, r), append(s.interests, r.interest)
	}
	return rules
}

func (s *scenario) comeAndGo() {
	if len(s.players) == 0 || len(s.players) < 4 && s.intn(3) == 0 {
		p := &player{rules: s.chooseRules()}
		p.guest, s.players = s.join(), append(s.players, p)
		return // its first update is checked by these rules
	}
	i := s.intn(len(s.players))
	switch p := s.players[i]; s.intn(12) {
	case 0, 1:
		p.rules = s.chooseRules()
		require.True(s.t, s.ShowTo(p.ID(), s.interests...))
	case 2, 3:
		if p.offline = !p.offline; p.offline {
			p.cut()
			s.await(replication.Dropped{Client: p.ID()})
		} else {
			p.mend()
			s.await(replication.Reconnected{Client: p.ID()})
		}
	case 4:
		if !p.offline {
			p.Close()
			s.await(replication.Left{Client: p.ID(), Cause: replication.ErrQuit})
			s.players = slices.Delete(s.players, i, i+1)
		}
	}
}

func (s *scenario) sendToAll() {
	s.ForgiveDebts() // or a client might not be due
	var online []*guest
	for _, p := range s.players {
		if !p.offline {
			online = append(online, p.guest)
		}
	}
	s.send(online...)
}

func (s *scenario) verify() {
	s.sendToAll()
	s.compare(true)
}

// compare checks each mirror and, if it is verified in every round, what has been on the wire.
func (s *scenario) compare(wire bool) {
	for _, p := range s.players {
		if p.offline {
			continue
		}
		owned := func(key core.Key) bool { return s.owns(p.ID(), key) }
		want := s.describe(owned, func(key core.Key) bool {
			public := s.pos.Has(key) || s.label.Has(key) || s.flag.Has(key) || s.links.Has(key) || s.target.Has(key)
			return owned(key) || public && slices.ContainsFunc(p.rules, func(r rule) bool { return r.picks(p.ID(), key) })
		})
		require.Equal(s.t, want, p.describe(p.db.Alive, p.db.Alive))
		if wire {
			require.Subset(s.t, mark.FindAllString(strings.Join(want, ""), -1), mark.FindAllString(string(p.traffic()), -1), "on the wire")
		}
	}
}

// describe lists the visible entities in words that do not depend on their keys.
func (w world) describe(owned, visible func(core.Key) bool) []string {
	plain := func(key core.Key) string {
		if !w.db.Alive(key) || !visible(key) {
			return "nothing"
		}
		label, labelled := w.label.Get(key)
		pos, placed := w.pos.Get(key)
		return fmt.Sprint(label.Text, labelled, pos, placed, w.flag.Has(key))
	}
	linked := func(l Links, ok bool) string {
		var many, by []string
		for _, key := range l.Many {
			many = append(many, plain(key))
		}
		for key := range maps.Keys(l.By) {
			if key.IsZero() || plain(key) != "nothing" {
				by = append(by, fmt.Sprint(plain(key), l.By[key]))
			}
		}
		slices.Sort(by)
		return fmt.Sprint(ok, l.Note, plain(l.One), many, by)
	}
	var all []string
	for _, key := range slices.Collect(w.db.All()) {
		if !visible(key) {
			continue
		}
		target, aimed := w.target.Get(key)
		text := fmt.Sprint(plain(key), linked(w.links.Get(key)), aimed, plain(target.At))
		if owned(key) && (w.owner.Has(key) || w.diary.Has(key) || w.purse.Has(key)) {
			diary, written := w.diary.Get(key)
			text += linked(Links(diary), written) + fmt.Sprint(w.purse.Get(key)) + fmt.Sprint(w.owner.Get(key))
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return all
}
