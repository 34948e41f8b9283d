// Package relations links entities to each other, and arranges them in trees.
//
// A relation is named by a Go type, which is also the data that each link
// carries. A link goes from a source to a target, and is found from either:
//
//	type Aims struct{}
//
//	aims := relations.One[Aims](db)
//	aims.Link(turret, rock, Aims{})
//	for turret := range aims.Sources(rock) {
//		...
//	}
//
// # By task
//
//   - Declare a relation: [One], [Many]. Have sources end with their target:
//     [DieWithTarget]. Refuse cycles: [Acyclic].
//   - Link and unlink: [Relation.Link], [Relation.Unlink], and [Relation.To] in a
//     spawn.
//   - Look up: [Relation.Target], [Relation.Targets], [Relation.Sources],
//     [Relation.Get].
//   - Hear of it: [Relation.Linked], [Relation.Unlinked]. Make a group of the
//     sources: [Relation.Component].
//   - Parents and children: [HierarchyOf], or [Plugin] in an app. Give a prefab
//     children: [Hierarchy.WithChildren]. Copy or end a tree as one change:
//     [Hierarchy.Duplicate], [Hierarchy.Destroy].
//
// # When links change
//
// Linking and unlinking are structural changes: inside a loop or a callback they
// are queued in call order, and reads do not see the queue. No link outlives
// either of its ends.
//
// # Where links live
//
// A source keeps its links in one ordinary component, whatever their targets, so
// they make no archetypes of their own, and are saved, rewound, exported and
// cloned with it. What answers look-ups is an index that follows that component.
package relations
