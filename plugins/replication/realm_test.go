package replication_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

type (
	Body struct {
		At      [2]float64 `replicate:"precision=1/64"`
		Heading float32    `replicate:"precision=0.25"`
		Health  int
		Exact   float64
		Aim     core.Key
	}
	Route struct {
		Stops []float64 `replicate:"precision=2"`
	}
	Likes struct{ Much float64 }
	Holds struct{ Hand uint8 }
)

func (r Route) Clone() Route { return Route{slices.Clone(r.Stops)} }

const helloWithDeltas = `{"protocol":1,"features":["deltas"]}`

var realmSchema = replication.Schema{
	replication.Public[Label](), replication.Public[Position]().Precision(0.5), replication.Public[Body](), replication.Public[Route](),
	replication.OwnerOnly[Purse](), replication.Hierarchy(), replication.ToMany[Likes]().Precision(0.5, "Data.Much"),
	replication.ToOne[Holds](relations.DieWithTarget()).OwnerOnly(),
}

// A realm is a world with relations and precisions, on either side.
type realm struct {
	world
	body  *database.Component[Body]
	route *database.Component[Route]
	tree  *relations.Hierarchy
	likes *relations.Relation[Likes]
	holds *relations.Relation[Holds]
}

func realmOf(w world) realm {
	return realm{
		w, database.Register[Body](w.db), database.Register[Route](w.db),
		relations.HierarchyOf(w.db), relations.Many[Likes](w.db), relations.One[Holds](w.db),
	}
}

func newRealmHost(t tester, options ...replication.Option) (*host, realm) {
	h := newHostOf(t, realmSchema, app.Manual(), nil, options...)
	return h, realmOf(h.world)
}

// A portrait is what a client knows of an entity, with labels in place of keys.
type portrait struct {
	Label                    string
	Position, Body, Route    []float64
	Purse, Owner             []int
	Aim, Parent, Holds       string
	Likes, Children, LikedBy []string
}

// A sight says what a client may see of a realm.
type sight struct {
	entity, owned, purse, holds func(core.Key) bool
	round                       func(value, step float64) float64
}

func (w realm) wholeSight() sight {
	return sight{w.db.Alive, w.owner.Has, w.db.Alive, w.db.Alive, func(value, _ float64) float64 { return value }}
}

func rounded(value, step float64) float64 { return math.RoundToEven(value/step)*step + 0 }

func (w realm) portraits(s sight) (all []portrait) {
	name := func(key core.Key, ok bool) string {
		if key, _ = w.db.Resolve(key); !ok || !w.db.Alive(key) || !s.entity(key) {
			return ""
		}
		return cmp.Or(get(w.label, key).Text, "?")
	}
	names := func(keys iter.Seq[core.Key], detail func(core.Key) string) (list []string) {
		for key := range keys {
			if s.entity(key) {
				list = append(list, name(key, true)+detail(key))
			}
		}
		return list
	}
	plain := func(core.Key) string { return "" }
	for _, key := range slices.Collect(w.db.All()) {
		if !s.entity(key) {
			continue
		}
		p := portrait{Label: name(key, true), Parent: name(w.tree.Parent(key))}
		if at, ok := w.pos.Get(key); ok {
			p.Position = []float64{s.round(at.X, 0.5), s.round(at.Y, 0.5)}
		}
		if b, ok := w.body.Get(key); ok {
			p.Body = []float64{s.round(b.At[0], 1.0/64), s.round(b.At[1], 1.0/64), s.round(float64(b.Heading), 0.25), float64(b.Health), b.Exact}
			p.Aim = name(b.Aim, true)
		}
		for _, stop := range get(w.route, key).Stops {
			p.Route = append(p.Route, s.round(stop, 2))
		}
		if purse, ok := w.purse.Get(key); ok && s.purse(key) {
			p.Purse = []int{purse.Coins}
		}
		if s.owned(key) {
			p.Owner = []int{1}
		}
		if s.holds(key) {
			p.Holds = name(w.holds.Target(key))
		}
		p.Children, p.LikedBy = names(w.tree.Children(key), plain), names(w.likes.Sources(key), plain)
		p.Likes = names(w.likes.Targets(key), func(target core.Key) string {
			liking, _ := w.likes.Get(key, target)
			return fmt.Sprint(" ", s.round(liking.Much, 0.5))
		})
		all = append(all, p)
	}
	return all
}

func sortedTexts(portraits []portrait) (texts []string) {
	for _, p := range portraits {
		texts = append(texts, fmt.Sprintf("%+v", p))
	}
	slices.Sort(texts)
	return texts
}

// A saga makes random changes to a realm, and says plainly what each client may see of it.
type saga struct {
	*scenario
	realm                    realm
	space                    *transforms.Space3D
	inheritOwner, inheritSee bool
	mood                     uint32 // what the rules and the positions of Near depend on, besides the world
	sharing                  bool
}

func newSaga(t tester, seed uint64, options ...replication.Option) *saga {
	s := &saga{scenario: &scenario{dice: rand.New(rand.NewPCG(seed, 0)), keys: []core.Key{{}}}}
	if s.inheritOwner = s.intn(3) != 0; s.inheritOwner {
		options = append(options, replication.InheritOwner())
	}
	if s.inheritSee = s.intn(2) != 0; s.inheritSee {
		options = append(options, replication.InheritVisibility())
	}
	s.host, s.realm = newRealmHost(t, append(options, replication.ReconnectWindow(time.Hour))...)
	if s.intn(4) != 0 {
		s.PreferPartial()
	}
	s.space = transforms.Of3D(s.db)
	var err error
	s.journal, err = s.db.NewJournal()
	require.NoError(t, err)
	require.NoError(t, s.journal.Include(s.pos, s.purse, s.label, s.owner, s.realm.body, s.realm.route, s.space.Local()))
	s.checkpoint = s.journal.Checkpoint()
	on(s.host, func(e replication.Joined) { s.ShowTo(e.Client, s.interests...) })

	drifting := func(p Position) (x, y float64) { return p.X + p.Y*float64(s.mood%2), p.Y }
	onPlane := s.near(func(key core.Key) (mgl64.Vec3, bool) {
		p, ok := s.pos.Get(key)
		x, y := drifting(p)
		return mgl64.Vec3{x, y}, ok
	})
	inSpace := s.near(func(key core.Key) (mgl64.Vec3, bool) { w, ok := s.space.World().Get(key); return w.Position, ok })
	moody := func(_ replication.ID, key core.Key) bool { return (key.Slot()+s.mood)%3 == 0 }
	flagged := groups.New(s.db, groups.With(s.flag))
	near := replication.Near(s.pos, reach, drifting)
	s.rules = []rule{
		{replication.Everything(), func(replication.ID, core.Key) bool { return true }},
		{replication.Among(flagged), func(_ replication.ID, key core.Key) bool { return s.flag.Has(key) }},
		{near, onPlane},
		{near.Where(moody), func(id replication.ID, key core.Key) bool { return onPlane(id, key) && moody(id, key) }},
		{replication.NearIn(s.space.NewIndex(2), reach), inSpace},
		{replication.NearIn(s.space.NewIndex(2, transforms.Among(flagged)), reach), func(id replication.ID, key core.Key) bool {
			return inSpace(id, key) && s.flag.Has(key)
		}},
		{replication.Chosen(func(id replication.ID, see func(core.Key)) {
			for _, key := range s.keys {
				if moody(id, key) {
					see(key)
				}
			}
		}), moody},
	}
	return s
}

func (s *saga) near(locate func(core.Key) (mgl64.Vec3, bool)) func(replication.ID, core.Key) bool {
	return func(id replication.ID, key core.Key) bool {
		at, placed := locate(key)
		return placed && slices.ContainsFunc(s.keys, func(own core.Key) bool {
			eye, ok := locate(own)
			return ok && s.owns(id, own) && at.Sub(eye).LenSqr() <= reach*reach
		})
	}
}

func (s *saga) inParty(id replication.ID, key core.Key) bool {
	return s.sharing && (uint32(id)+key.Slot()+s.mood)%3 == 0
}

func (s *saga) sightOf(id replication.ID, rules []rule) sight {
	owned := func(key core.Key) bool {
		for ancestor := range s.realm.tree.Ancestors(key) {
			if s.inheritOwner && !s.owner.Has(key) {
				key = ancestor
			}
		}
		return s.owns(id, key)
	}
	private := func(key core.Key) bool { return owned(key) || s.inParty(id, key) }
	var visible func(core.Key) bool
	visible = func(key core.Key) bool {
		something := s.label.Has(key) || s.pos.Has(key) || s.realm.body.Has(key) || s.realm.route.Has(key) || s.purse.Has(key) && private(key)
		parent, isChild := s.realm.tree.Parent(key)
		picked := slices.ContainsFunc(rules, func(r rule) bool { return r.picks(id, key) })
		return owned(key) || something && (picked || s.inheritSee && isChild && visible(parent))
	}
	return sight{visible, owned, private, private, rounded}
}

// number is small as a rule, and now and then too large for a number of steps.
func (s *saga) number() float64 {
	if s.intn(20) == 0 {
		return 0x1p90
	}
	return float64(s.intn(8000)-4000) / 1000
}

func (s *saga) value(key core.Key, owners []replication.ID) database.Value {
	w := s.realm
	switch s.intn(14) {
	case 0, 1:
		return s.pos.Of(Position{float64(s.intn(33)-16) / 4, float64(s.intn(9) - 4)})
	case 2:
		return s.ownedBy(append(owners, 0)[s.intn(len(owners)+1)])
	case 3, 4:
		return s.label.Of(Label{Text: s.text()})
	case 5, 6, 7:
		b := get(w.body, key)
		for range 1 + s.intn(8) {
			[]func(){
				func() { b.At[s.intn(2)] = s.number() }, func() { b.Heading = float32(s.number()) }, func() { b.Health = s.intn(300) },
				func() { b.Exact = s.number() }, func() { b.Aim = s.key() },
			}[s.intn(5)]()
		}
		return w.body.Of(b)
	case 8:
		return []database.Value{w.route.Of(Route{[]float64{s.number(), s.number()}}), s.flag.Of(Flag{})}[s.intn(2)]
	case 9:
		return s.purse.Of(Purse{s.intn(3)})
	case 10, 11:
		return s.space.Local().Of(transforms.Transform3D{Position: mgl64.Vec3{float64(s.intn(5) - 2), float64(s.intn(5) - 2), float64(s.intn(5) - 2)}})
	default:
		return []database.AnyComponent{
			s.pos, s.purse, s.label, s.flag, s.owner, w.body, w.route, w.tree.Component(), w.likes.Component(), w.holds.Component(), s.space.Local(),
		}[s.intn(11)].Without()
	}
}

func (s *saga) change(owners []replication.ID) {
	t, w, key := s.host.t, s.realm, s.key()
	switch s.intn(48) {
	case 0, 1, 2, 3, 4, 5, 6:
		s.keys = append(s.keys, s.db.Spawn(s.value(key, owners), s.value(key, owners), s.value(key, owners), s.value(key, owners)))
	case 7:
		s.db.Destroy(key)
	case 8:
		s.db.Settle()
		s.checkpoint = s.journal.Checkpoint()
	case 9:
		if s.journal.Reaches(s.checkpoint) {
			require.NoError(t, s.journal.Rewind(s.checkpoint))
		}
	case 10:
		if s.db.Settle(); s.image == nil {
			s.image = new(database.Image)
			require.NoError(t, s.db.Capture(s.image))
		} else {
			require.NoError(t, s.db.Restore(s.image))
			s.image = nil
		}
	case 11:
		s.mood++
	case 12:
		s.sharing = true
		s.Share(s.purse, s.inParty)
		s.Share(w.holds.Component(), s.inParty)
	case 13, 14, 15, 16, 17, 18:
		if s.intn(3) == 0 {
			w.tree.RemoveParent(key)
		}
		_ = w.tree.SetParent(key, s.key()) // it may close a cycle
	case 19, 20, 21, 22:
		w.likes.Link(key, s.key(), Likes{float64(s.intn(40)) / 8})
	case 23:
		if first, ok := w.likes.Target(key); ok && w.likes.Unlink(key, first) && s.intn(2) == 0 {
			w.likes.Link(key, first, Likes{}) // now the last
		}
	case 24, 25:
		w.holds.Link(key, s.key(), Holds{})
	default:
		s.db.Edit(key, s.value(key, owners))
	}
}

func (s *saga) changeSome(owners []replication.ID) {
	for range s.intn(14) {
		s.change(owners)
	}
	s.db.Settle()
}

// comeAndGo has clients join with and without features, lose their connections and change their interests.
func (s *saga) comeAndGo() {
	if len(s.players) == 0 || len(s.players) < 4 && s.intn(3) == 0 {
		p, options := &player{rules: s.chooseRules()}, []replication.DialOption{replication.WithoutFeatures()}
		db := database.New(database.OnError(func(err error) { require.NoError(s.t, err, "in a mirror") }))
		p.guest, s.players = s.joinInto(db, options[:s.intn(3)/2]...), append(s.players, p)
		return
	}
	s.scenario.comeAndGo()
}

func (s *saga) clients() (ids []replication.ID) {
	for _, p := range s.players {
		ids = append(ids, p.ID())
	}
	return ids
}

func (s *saga) compare(t require.TestingT) {
	for _, p := range s.players {
		if mirror := realmOf(p.world); !p.offline {
			require.Equal(t, sortedTexts(s.realm.portraits(s.sightOf(p.ID(), p.rules))), sortedTexts(mirror.portraits(mirror.wholeSight())))
		}
	}
}

func TestEachMirrorIsItsVisiblePartOfARealm(t *testing.T) {
	for name, options := range map[string][]replication.Option{"at once": nil, "within a budget": {replication.Budget(1000)}} {
		t.Run(name, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				s := newSaga(t, rapid.Uint64().Draw(t, "seed"), options...)
				s.t = t
				for range 25 {
					s.changeSome(s.clients())
					s.comeAndGo()
					if s.sendToAll(); options != nil && s.intn(4) != 0 {
						continue
					}
					for slices.ContainsFunc(s.players, func(p *player) bool { return !p.offline && s.Withheld(p.ID()) != 0 }) {
						s.sendToAll()
					}
					s.compare(t)
				}
			})
		})
	}
}

// Here nothing waits for the clients. So the world changes while updates are composed, and clients
// skip different rounds, as their windows fill and their connections come and go.
func TestEachMirrorConvergesAfterABadNetwork(t *testing.T) {
	for seed := range uint64(3) {
		s := newSaga(t, seed)
		relay := s.behind(t, apptest.Link{Latency: time.Millisecond, Jitter: 2 * time.Millisecond})
		for i := range 4 {
			p := &player{rules: s.chooseRules()}
			p.guest, s.players = s.join([]replication.DialOption{replication.WithoutFeatures()}[:i/3]...), append(s.players, p)
		}
		for range 4 {
			for range 60 {
				s.changeSome(s.clients())
				require.NoError(t, s.room.StepBy(period))
				_, _, err := s.players[s.intn(4)].Poll()
				require.NoError(t, err)
				if fault := s.intn(40); fault < 3 {
					[]func(){relay.Stall, relay.Resume, relay.Cut}[fault]()
				}
			}
			relay.Resume()
			for _, p := range s.players {
				from := s.room.Now().Tick
				s.until(func() bool {
					require.NoError(t, s.room.StepBy(period/10))
					update, _, err := p.Poll()
					require.NoError(t, err)
					return update.Tick > from
				})
			}
			s.compare(t)
		}
	}
}

// testdata/client1.js is the JavaScript client of release 1, which knows no features.
func TestEachScriptHasItsVisiblePartOfARealm(t *testing.T) {
	node := lookFor(t, "node")
	for script, hello := range map[string]string{"client.js": helloWithDeltas, "testdata/client1.js": `{"protocol":1}`} {
		type session struct {
			Welcome string
			Updates [][]byte
		}
		var sessions []session
		var want [][]string
		for seed := range uint64(12) {
			s := newSaga(t, seed)
			rules := s.chooseRules()
			socket := s.joinSaying(hello)
			recorded := session{Welcome: string(socket.welcome)}
			for range 30 { // fewer than need acknowledging
				update := socket.next()
				for len(update) == 0 { // a heartbeat
					require.NoError(t, socket.say())
					update = socket.next()
				}
				recorded.Updates = append(recorded.Updates, update)
				want = append(want, sortedTexts(s.realm.portraits(s.sightOf(socket.id, rules))))
				if len(recorded.Updates)%8 == 0 {
					require.NoError(t, socket.say(0))
				}
				s.changeSome([]replication.ID{socket.id})
				s.send()
			}
			sessions = append(sessions, recorded)
			require.NoError(t, socket.CloseNow())
		}
		input, err := json.Marshal(sessions)
		require.NoError(t, err)
		program := exec.CommandContext(t.Context(), node, "testdata/portraits.mjs", script)
		program.Stdin = strings.NewReader(string(input))
		output, err := program.CombinedOutput()
		require.NoError(t, err, "%s", output)
		var got [][]portrait
		require.NoError(t, json.Unmarshal(output, &got))
		require.Len(t, got, len(want))
		for i := range want {
			require.Equal(t, want[i], sortedTexts(got[i]), "%s, update %d", script, i)
		}
	}
}
