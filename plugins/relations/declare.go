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
// [core.Cloner].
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

// defaultName names the component after the relation's data, unless that name is taken,
// or an earlier declaration or an import has named the component already.
func defaultName(db *database.DB, component reflect.Type, name string) []database.ComponentOption {
	for c := range db.Components() {
		if c.Type() == component || c.Name() == name {
			return nil
		}
	}
	return []database.ComponentOption{database.Name(name)}
}

func declare[R any](component database.AnyComponent, s store[R], c config) *Relation[R] {
	made := false
	r := database.Local(component.DB(), func(*database.DB) *Relation[R] {
		made = true
		return newRelation(component, s, c)
	})
	if made {
		r.follow() // outside Local, because it may run callbacks that ask for the relation
	}
	if c.many != r.config.many || c.dies && !r.config.dies || c.acyclic && !r.config.acyclic {
		panic(fmt.Sprintf("relations: %v is already declared in another way: choose One or Many, and give its options where it is first declared", reflect.TypeFor[R]()))
	}
	return r
}

func newRelation[R any](component database.AnyComponent, s store[R], c config) *Relation[R] {
	db, name := component.DB(), component.Name()
	_, err := core.Cloner[R]()
	if err == nil {
		err = db.IncludeInJournals(component)
	}
	if err != nil {
		panic(fmt.Sprintf("relations: cannot declare %s: %v", name, err))
	}
	r := &Relation[R]{
		db: db, config: c, component: component, store: s,
		index:    index{db: db, edges: make([]edge, 1)},
		data:     make([]R, 1),
		reaper:   reaperOf(db),
		linked:   database.NewEmitter[Event[R]](db, name+" linked"),
		unlinked: database.NewEmitter[Event[R]](db, name+" unlinked"),
		refused:  database.NewEmitter[Event[R]](db, name+" refused"),
	}
	if c.many {
		r.index.byEnds = map[[2]core.Key]edgeID{}
	}
	r.requests = database.NewDeferred(db, "relation "+name, r.serve).OnDrop(func(request[R]) { r.queuedRequests-- })
	r.upkeep = database.NewDeferred(db, "upkeep of relation "+name, r.runTask).Derived()
	r.reaper.register(r, &r.index, c.dies)
	return r
}
