// Package groups keeps live sets of entities, defined by the components that
// they have and lack.
//
//	targets := groups.New(db, groups.With(pos, health), groups.Without(shielded))
//	targets.Added().Subscribe(func(e database.Event) { ... })
//
// A [Group] is a set of archetypes rather than of entities. It takes no memory
// per entity, and a change costs nothing for the groups that it does not affect.
// Terms may be sparse components too, at a cost per entity.
//
// A group belongs to the goroutine that owns its world. A [Mirror] follows the
// same terms from the world's RxGo observables, for all other goroutines.
package groups
