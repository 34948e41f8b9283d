package relations

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An Option configures [One] or [Many].
type Option func(*config)

type config struct {
	many    bool
	dies    bool // a source dies with a target
	acyclic bool // only for a relation to one target
	stored  []database.ComponentOption
}

// DieWithTarget has a source destroyed when a target of its is. By default it is
// only unlinked.
//
// All who die of one death, through any number of such relations and to any
// depth, are destroyed as one bulk change that follows it. Only a [database.Live]
// death has this effect.
func DieWithTarget() Option { return func(c *config) { c.dies = true } }

// Stored gives options to the relation's component: [database.Sparse] for links
// that come and go often, or a [database.Name] other than the data type's.
func Stored(options ...database.ComponentOption) Option {
	return func(c *config) { c.stored = append(c.stored, options...) }
}

// One returns the world's relation R, in which a source has at most one target.
// R is the data of each link: an empty struct if there is none.
//
// The first call declares the relation, and later ones return the same handle.
// It panics if they contradict the first, or if copies of an R would alias; see
// [core.Cloner]. Declare a relation before subscribing to anything that reads it,
// so that it hears of each change first.
func One[R any](db *database.DB, options ...Option) *Relation[R] {
	c := configure(options)
	component := register[one[R]](db, reflect.TypeFor[R](), c)
	return declare[R](component, &oneStore[R]{component: component}, c)
}

// Many is like [One], but a source has any number of targets.
func Many[R any](db *database.DB, options ...Option) *Relation[R] {
	c := configure(options)
	c.many = true
	component := register[many[R]](db, reflect.TypeFor[R](), c)
	return declare[R](component, manyStore[R]{component}, c)
}

func configure(options []Option) (c config) {
	for _, option := range options {
		option(&c)
	}
	return c
}

func register[T any](db *database.DB, data reflect.Type, c config) *database.Component[T] {
	return database.Register[T](db, slices.Concat(defaultName(db, reflect.TypeFor[T](), data.String()), c.stored)...)
}

// defaultName offers a name, unless it is taken or the component has one. An
// import registers what a world lacks, so a component may precede its relation.
func defaultName(db *database.DB, component reflect.Type, name string) []database.ComponentOption {
	for c := range db.Components() {
		if c.Type() == component || c.Name() == name {
			return nil
		}
	}
	return []database.ComponentOption{database.Name(name)}
}

func declare[R, T any](component *database.Component[T], s store[R], c config) *Relation[R] {
	r := database.Local(component.DB(), func(*database.DB) *Relation[R] {
		r := newRelation(component, s, c)
		component.Added().Subscribe(func(e database.ValueEvent[T]) { r.added(e.Event) })
		component.Removed().Subscribe(func(e database.ValueEvent[T]) { r.removed(e.Key) })
		component.ChangedKeys().Subscribe(func(e database.Event) { r.review(e.Key) })
		r.load()
		return r
	})
	if c.many != r.config.many || c.dies && !r.config.dies || c.acyclic && !r.config.acyclic {
		panic(fmt.Sprintf("relations: %v is already declared in another way: choose One or Many, and give its options where it is first declared", reflect.TypeFor[R]()))
	}
	return r
}

func newRelation[R any](component database.AnyComponent, s store[R], c config) *Relation[R] {
	db, name := component.DB(), component.Name()
	if _, err := core.Cloner[R](); err != nil {
		panic(fmt.Sprintf("relations: cannot declare %s: %v", name, err))
	}
	r := &Relation[R]{
		db: db, config: c, component: component, store: s,
		index:    index{db: db, edges: make([]edge, 1)},
		data:     make([]R, 1),
		linked:   core.NewSource[Event[R]](db.Hub(), name+" linked"),
		unlinked: core.NewSource[Event[R]](db.Hub(), name+" unlinked"),
		refused:  core.NewSource[Event[R]](db.Hub(), name+" refused"),
	}
	if c.many {
		r.index.byEnds = map[[2]core.Key]edgeID{}
	}
	r.requests = database.NewDeferred(db, "relation "+name, r.serve)
	reaperOf(db).enrol(r, &r.index, c.dies)
	return r
}
