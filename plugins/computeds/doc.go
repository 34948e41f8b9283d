// Package computeds keeps derived data true, with work in proportion to what
// changed. It needs only a database: there is nothing to install in an app.
//
//	points := computeds.Map(players, score, func(s Score) int { return s.Points })
//	total := computeds.Sum(points)
//	leaders := computeds.Top(points, 10, computeds.Descending)
//
// # By task
//
//   - One result, a [Value]: [NewProperty] is set by hand, and [New] is a function
//     of other computeds or of outside data. See also [FromStream],
//     [FromObservable] and [FromMembers].
//   - One element for each member, a [Collection]: [Map], [MapWithKey], [Map2] and [Convert].
//   - Aggregates: [Count], [Sum], [Min], [Max], [Fold], [SumBy] and [CountBy].
//   - Groups, which can drive systems, views and further computeds: [Filter],
//     [FilterWithKey], [Sorted] and [Top].
//   - Groups made from two sets: [Union], [Intersection] and [Difference].
//   - Groups across relations: [HavingSome], [HavingAll], [HavingNone] and [Reachable].
//   - Values across relations: [SumFor], [CountFor], [MinFor], [MaxFor], [FirstFor], [ReduceFor],
//     [Inherit], [RollUpSum], [RollUpMax] and [RollUp].
//   - Joins: [NewJoin] links entities with equal values, and [Rows2], [Rows3] and [Rows4] loop over links.
//   - Entities by value: [NewIndex] and [NewUniqueIndex].
//   - A component that follows others: [Derive].
//   - What is made from what: [Describe].
//
// # When a read is up to date
//
// Once the world has settled, every computed is. An app settles after each
// system; without one, call [database.DB.Settle]. Some changes show sooner:
//
//   - Setting a property shows at once in the values made from it.
//   - An entity that joins or leaves a group shows at once in collections, and so
//     in their aggregates, indexes and derived components.
//   - An entity that leaves its source leaves a computed group at once.
//
// Computeds catch up before logic hears "changed", so a system over a [Filter] is
// called for the write that brings an entity in, and not for the one that takes it
// out. The subscribers of a value are called last of all, and only with a result
// that differs from their last.
//
// # Panics
//
// Under [database.DB.Guard], a function that panics spoils no other computed and
// no other element. It is called again, and its own computed is true as soon as it
// returns. A panic that only repeats, for the same input, is not reported again.
//
// # Equal results
//
// Results are compared by their method Equal(T) bool if they are not pointers
// and have one, else by == if that cannot panic, else by [reflect.DeepEqual]. A
// result that is a float is equal if its bits are, or both are NaN.
//
// Computeds belong to the goroutine that owns the world, and must not be read in
// a parallel pass. Other goroutines observe their streams.
package computeds
