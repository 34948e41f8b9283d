// Package transforms gives things a position, a rotation and a scale, in 2D or
// 3D, and moves anything by its key. Its vectors, quaternions and matrices are
// those of [github.com/go-gl/mathgl/mgl64].
//
//	space, tree := transforms.Of2D(db), relations.HierarchyOf(db)
//	ship := db.Spawn(space.Local().Of(transforms.Transform2D{}))
//	turret := db.Spawn(space.Local().Of(onDeck), tree.Under(ship))
//
//	space.Kine(ship).SetPosition(mgl64.Vec2{10, 0})
//	at, ok := space.Kine(turret).Position()
//
// # The model
//
// An entity's [Transform2D] places it relative to its parent. When the world
// settles, its [Space] gives the entity a [World2D], and from then on recomputes
// that only when the entity or an ancestor has moved.
//
// Not all that has a place is an entity. The kind of a key says who owns the
// transform behind it: a [Swarm], an [Owner] of your own, or else the database. A
// [Kine], a [Queue] and an [Index] work on keys of every kind, in the coordinates
// of the world.
//
// Each name that ends in 2D has a twin that ends in 3D.
//
// # By task
//
//   - Get a space: [Plugin2D] in an app, [Attach2D] for a room without fx, or [Of2D]
//     with only a database.
//   - Loop over entities, or subscribe: [Space.Local], [Space.World].
//   - Aim: [Transform2D.Direction], [Transform2D.LookAt].
//   - Convert: [World2D.ToWorld], [World2D.ToLocal], [World2D.Matrix].
//   - Change a parent without moving: [Space.Reparent].
//   - Read or move anything: [Space.Kine].
//   - Keep transforms elsewhere: [Space.NewSwarm], [Space.Own].
//   - Move things from another goroutine: [Space.Queue].
//   - Find what is near: [Space.NewIndex].
package transforms
