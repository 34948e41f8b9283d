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
	acyclic bool
	stored  []database.ComponentOption
}

// DieWithTarget has a source destroyed when a target of its is. By default it is
// only unlinked.
//
// All who die of one death, through any number of such relations and to any
// depth, are destroyed as one bulk change that follows it. Only a [database.Live]
// death has this effect.
func DieWithTarget() Option { return func(c *config) { c.dies = true } }

// Acyclic refuses every link that would close a cycle, such as one from an entity to
// itself. The source keeps its other links or, with [One], the link that it had. The
// world's error handler gets an [ErrCycle] that lists the entities of the cycle.
func Acyclic() Option { return func(c *config) { c.acyclic = true } }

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
//
//go:noinline
func One[R any](db *database.DB, options ...Option) *Relation[R] {
	c := configure(options)
	data := pointee((*R)(nil))
	component := database.Register[one[R]](db, c.storage(db, (*one[R])(nil), data)...)
	return declare(component, data, c, func(r *relation) any { return newOne(r, component) }).(*Relation[R])
}

// Many is like [One], but a source has any number of targets.
//
//go:noinline
func Many[R any](db *database.DB, options ...Option) *Relation[R] {
	c := configure(options)
	c.many = true
	data := pointee((*R)(nil))
	component := database.Register[many[R]](db, c.storage(db, (*many[R])(nil), data)...)
	return declare(component, data, c, func(r *relation) any { return newMany(r, component) }).(*Relation[R])
}

func configure(options []Option) (c config) {
	for _, option := range options {
		option(&c)
	}
	return c
}

// storage returns the options of a relation's component, given a pointer to its type.
func (c config) storage(db *database.DB, component any, data reflect.Type) []database.ComponentOption {
	return slices.Concat(defaultName(db, pointee(component), data.String()), c.stored)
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

// declared is a world's relations, by the type of their data.
type declared map[reflect.Type]*relation

// declare returns the world's *Relation for a type of data, which newHandle makes on first use.
func declare(component database.AnyComponent, data reflect.Type, c config, newHandle func(*relation) any) any {
	db := component.DB()
	known := *database.Local(db, func(*database.DB) *declared { return &declared{} })
	r := known[data]
	if r == nil {
		mustOwn(db)
		r = newUntyped(component, data, c)
		r.handle = newHandle(r)
		known[data] = r
		r.setTraits(data)
		r.follow() // last, because it may run callbacks that ask for the relation
	}
	if c.many != r.config.many || c.dies && !r.config.dies || c.acyclic && !r.config.acyclic {
		panic(fmt.Sprintf("relations: %v is already declared in another way: choose One or Many, and give its options where it is first declared", data))
	}
	return r.handle
}

func newUntyped(component database.AnyComponent, data reflect.Type, c config) *relation {
	db, name := component.DB(), component.Name()
	_, err := core.AnyCloner(data)
	if err == nil {
		err = db.IncludeInJournals(component)
	}
	if err != nil {
		panic(fmt.Sprintf("relations: cannot declare %s: %v", name, err))
	}
	r := &relation{
		db: db, config: c, component: component, reaper: reaperOf(db),
		index: index{db: db, edges: make([]edge, 1), ceilings: map[listID]uint64{}}, dataCount: 1, hasData: data.Size() != 0,
	}
	if c.many {
		r.index.byEnds = map[[2]core.Key]edgeID{}
	}
	r.requests = database.NewDeferred(db, "relation "+name, r.serve).OnDrop(r.drop)
	r.undo = database.NewUndo(db, func(source core.Key) { r.rewound = append(r.rewound, source) })
	r.upkeep = database.NewDeferred(db, "upkeep of relation "+name, r.runTask).Derived()
	r.reaper.relations = append(r.reaper.relations, r)
	return r
}

// mustOwn panics in a parallel pass.
func mustOwn(db *database.DB) {
	db.Hold()
	db.Release()
}

// pointee is reflect.TypeFor for generic code, which would compile that again for each type.
func pointee(pointer any) reflect.Type { return reflect.TypeOf(pointer).Elem() }
