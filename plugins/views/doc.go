// Package views makes outside objects follow entities: a sprite, a row of a
// terminal, a player's connection.
//
// A [Handler] says how such a view is made, shown and ended. A [Resolver] keeps
// one for each member of a set, which may be a group or a computed one:
//
//	sprites := views.New(ships, views.Handler[*Sprite]{
//		Create:  func(core.Key) (*Sprite, error) { return scene.NewSprite() },
//		Update:  func(ship core.Key, s *Sprite) { s.At, _ = pos.Get(ship) },
//		Destroy: (*Sprite).Close,
//	}, views.UpdateOn(pos))
//
// # By task
//
//   - Run a resolver: [Resolver.System] in an app, or [Resolver.Start] and
//     [Resolver.Stop] with only a database.
//   - Look up: [Resolver.View], [Resolver.Entity], [Resolver.All].
//   - Follow the world: [UpdateOn], [ActiveIn].
//   - Follow the view: [Resolver.Drop], [DestroyEntity].
//   - Reuse views: [NewPool], [NewPooled].
//
// Views are not components, so an entity has one for each resolver that it is a
// member of, of any types, and none is saved. They follow events of every
// origin, which rebuilds them after a restore.
package views
