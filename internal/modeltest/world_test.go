package modeltest

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A world is what a scenario is played on. Parameters named hint or order come
// from the tape: the model needs them, and the real world does not.
type world interface {
	reader
	writer
	looper
	publisher
}

type reader interface {
	count() int
	holders(c component) int
	get(key core.Key, c component) (value int, ok bool)
	componentsOf(key core.Key) []component
	resolve(key core.Key) (core.Key, bool)
	nameOf(key core.Key) (core.Key, bool)
	doomed(key core.Key) bool
	all() []core.Key
}

type writer interface {
	spawn(hint core.Key, parts []part) core.Key
	spawnMany(hint []core.Key, n int, parts []part) []core.Key
	clone(hint, key core.Key, parts []part) core.Key
	getOrSpawn(hint, name core.Key, parts []part) (key core.Key, spawned bool)
	newPrefab(parts []part)
	bind(name, key core.Key) bool
	set(key core.Key, c component, value int) bool
	ref(key core.Key, c component, value int) bool
	mark(key core.Key, c component)
	remove(key core.Key, c component) bool
	removeOnce(key core.Key, c component) bool
	update(key core.Key, c component, fn func(old int, write func(int))) bool
	edit(key core.Key, parts []part) bool
	editMany(keys []core.Key, parts []part)
	destroy(key core.Key) bool
	destroyMany(keys []core.Key)
	clear(order []core.Key)
}

type looper interface {
	hold()
	release()
	held() bool
	together(fn func())
	each(order []core.Key, visit func(core.Key) bool)
	newGroup(t terms) group
	// scan loops over a batch that marks its own writes, and sweep gives a value
	// to all of one that does not.
	scan(b batch, order []core.Key, visit func(key core.Key, value int, write func(int)) bool)
	sweep(b batch, order []core.Key, value int)
	guard(fn func()) (panicked any)
	withOrigin(origin database.Origin, fn func())
}

type publisher interface {
	subscribe(s subscription) (unsubscribe func())
	newReader(components []component) changeReader
	later(call deferredCall)
	atSettle(fn func())
	settle()
}

type deferredCall struct {
	stage        stage
	run, dropped func() // dropped may be nil
}

type changeReader interface {
	read() difference
	close()
}

// A difference stands for a database.Changes. Its lists are sorted.
type difference struct {
	Spawned, Destroyed []core.Key
	Components         []componentDifference
}

type componentDifference struct{ Added, Removed, Written []core.Key }

type group interface {
	count() int
	contains(key core.Key) bool
	all() []core.Key
	each(order []core.Key, visit func(core.Key) bool)
	edit(order []core.Key, parts []part)
	destroy(order []core.Key)
	release()
}

// A part stands for a database.Value.
type part struct {
	role      role
	component component
	value     int // or the number of a prefab
	name      core.Key
}

type role string

const (
	of      role = "Of"
	ofEach  role = "OfEach" // the values count up from part.value
	without role = "Without"
	prefab  role = "Prefab"
	ofKind  role = "OfKind" // ships
	named   role = "Named"
)

var ships = core.NewKind[struct{}](2, "ship").Kind

func (p part) String() string {
	switch p.role {
	case of, ofEach:
		return fmt.Sprintf("%v.%s(%d)", p.component, p.role, p.value)
	case without:
		return fmt.Sprintf("%v.Without()", p.component)
	case named:
		return fmt.Sprintf("Named(%v)", p.name)
	case prefab:
		return fmt.Sprintf("Prefab(%d)", p.value)
	default:
		return "OfKind(ships)"
	}
}

// terms define a group.
type terms struct{ All, None, Any []component }

func (t terms) with(c component) terms {
	none := slices.DeleteFunc(slices.Clone(t.None), func(other component) bool { return other == c })
	return terms{append(slices.Clone(t.All), c), none, t.Any}
}

// A batch has one typed term, which its Terms include.
type batch struct {
	Component component
	Terms     terms
	Form      string // the method that loops
}

// A topic names a stream.
type topic struct {
	Of        source
	Component component
	Type      database.EventType // zero for the stream of all types
	KeysOnly  bool               // ChangedKeys rather than Changed
	Runs      bool               // SubscribeRuns rather than Changed
	Replay    bool
	group     group
}

type source string

const (
	ofEntities  source = "entities"
	ofWorld     source = "world"
	ofComponent source = "component"
	ofGroup     source = "group"
)

type subscription struct {
	topic
	stage    stage
	liveOnly bool
	rank     int         // of its actor, or zero to subscribe with none
	present  *[]core.Key // the order of a replay, known when its turn comes
	fn       func(event)
}

type event struct {
	database.Event
	component component // in the world's stream
	value     int       // in a component's streams
}
