package batches

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

const maxTerms = 6

// A Batch is the part of [Batch1] to [Batch6] that does not depend on the number
// of terms. C is the type of its chunks.
type Batch[C any] struct {
	loop  loop
	chunk func(database.Rows) C
	crew  *crew                     // made by the first Parallel
	work  func(C, *database.Buffer) // of the last Parallel
}

// loop finds a batch's rows, and accounts for the writes to them.
type loop struct {
	db          *database.DB
	hub         *core.Hub
	untrackedAt uint64 // the hub's revision when no written term was tracked
	group       *groups.Group
	among       *subset // nil unless the batch was given Among
	written     []database.AnyComponent
	columns     []func(database.Rows) unsafe.Pointer // by typed term
	marked      []database.AnyComponent              // those whose writes the caller marks
	audited     []database.AnyComponent              // the read-only terms, if the world checks for writes to them
	byKey       bool                                 // a typed term is sparse, so each row is a run of its own
	runs        []database.Rows                      // reused; nested loops fill it alike
	whole       []database.Rows                      // the runs before they are split by key
}

// identity is what makes two batches equal.
type identity struct {
	group      *groups.Group
	components [maxTerms]database.AnyComponent
	uses       [maxTerms]use
}

// registry holds a world's batches, each as its *BatchN.
type registry map[identity]any

// share returns the world's batch with these terms, which build makes on first
// use.
func share(options []Option, build func(loop) any, components ...database.AnyComponent) any {
	for _, c := range components {
		if reflect.ValueOf(c).IsNil() {
			panic(fmt.Sprintf("batches: a typed term is a nil %T: get one from database.Register", c))
		}
	}
	l := loop{db: components[0].DB(), hub: components[0].DB().Hub()}
	l.db.Hold() // panics in a parallel pass, where the registries must not be touched
	l.db.Release()

	given := config{components: components}
	for _, option := range options {
		option(&given)
	}
	id, terms := identity{uses: given.uses}, given.terms
	copy(id.components[:], components)
	for i, c := range components {
		if slices.Index(components, c) != i {
			panic(fmt.Sprintf("batches: %s is a typed term twice: list it once", c.Name()))
		}
		if c.DB() != l.db {
			panic(fmt.Sprintf("batches: %s and %s belong to different worlds", components[0].Name(), c.Name()))
		}
		if id.uses[i]&optional == 0 {
			terms = append(terms, groups.With(c))
		}
		switch {
		case id.uses[i]&marked != 0:
			l.marked = append(l.marked, c)
		case id.uses[i]&readOnly == 0:
			l.written = append(l.written, c)
		case l.db.Debugging():
			l.audited = append(l.audited, c)
		}
		l.byKey = l.byKey || c.IsSparse()
	}
	l.group = groups.New(l.db, terms...)
	id.group = l.group
	if len(given.among) != 0 { // sets need not be comparable, so such a batch is not shared
		l.among = newSubset(l.group, given.among, l.byKey)
		return build(l)
	}

	batches := *database.Local(l.db, func(*database.DB) *registry { return &registry{} })
	batch, ok := batches[id]
	if ok {
		l.group.Release() // the batch has its own hold on it
	} else {
		batch = build(l)
		batches[id] = batch
	}
	return batch
}

// Group returns the batch's entities as a group, for counting, subscribing and
// bulk changes. It belongs to the batch: do not release it. It panics if the batch
// was given [Among], because no plain group has those entities.
func (b *Batch[C]) Group() *groups.Group { return b.loop.wholeGroup() }

func (l *loop) wholeGroup() *groups.Group {
	if l.among != nil {
		panic("batches: a batch that is Among " + l.among.sets[0].Name() + " has no Group: use that set, or its computeds.Intersection with a group")
	}
	return l.group
}

// Chunks yields the batch's entities in runs whose values lie side by side: one
// per archetype, unless sparse terms split them.
func (b *Batch[C]) Chunks() iter.Seq[C] {
	return func(yield func(C) bool) { b.visit(yield) }
}

func (b *Batch[C]) visit(yield func(C) bool) {
	inline(func() {
		for _, rows := range b.loop.begin() {
			b.loop.mark(rows)
			if !yield(b.chunk(rows)) {
				break
			}
		}
		b.loop.db.Release()
	})
}

// begin holds the world, and returns the rows to visit. No run is empty.
func (l *loop) begin() []database.Rows {
	l.db.Hold()
	if l.among != nil {
		runs := l.among.rows()
		l.audit(runs)
		return runs
	}
	if !l.byKey {
		l.runs = l.group.AppendRows(l.runs[:0])
		l.audit(l.runs)
		return l.runs
	}
	l.whole, l.runs = l.group.AppendRows(l.whole[:0]), l.runs[:0]
	l.audit(l.whole)
	for _, rows := range l.whole {
		for row := rows.From; row < rows.To; row++ {
			l.runs = append(l.runs, database.Rows{Archetype: rows.Archetype, From: row, To: row + 1})
		}
	}
	return l.runs
}

// audit has the end of the loop panic if it has written to a read-only term; see [database.Debug].
func (l *loop) audit(runs []database.Rows) {
	for _, c := range l.audited {
		for _, rows := range runs {
			l.db.ExpectUnchanged(c, rows)
		}
	}
}

// untracked reports whether rows are known to need no marking. It is asked for
// each run, because a subscriber can arrive in the middle of a loop.
func (l *loop) untracked() bool { return l.untrackedAt == l.hub.Revision() }

// mark counts rows as written.
func (l *loop) mark(rows database.Rows) {
	if !l.untracked() {
		l.markTracked(rows)
	}
}

func (l *loop) markTracked(rows database.Rows) {
	revision, tracked := l.hub.Revision(), database.AnyComponent.Tracked
	if !l.db.Debugging() && !slices.ContainsFunc(l.written, tracked) && (l.db.Journal() == nil || !slices.ContainsFunc(l.marked, tracked)) {
		l.untrackedAt = revision
	}
	for _, c := range l.written {
		c.MarkRows(rows)
	}
	for _, c := range l.marked {
		c.Preserve(rows)
	}
}

// inline calls fn. The compiler does not count a function literal's body against
// the function that holds it, and inlines one that is called once, so a loop
// wrapped in this is inlined at its call site, and its callback with it.
func inline(fn func()) { fn() }
