// Package database stores the components of a world's entities, and publishes
// every change to them. It knows nothing of groups, systems or fx.
//
// # By task
//
//   - Make a world: [New]. Declare a component: [Register], or [Define] for several of one type.
//   - Create and end entities: [DB.Spawn], [DB.Clone], [DB.Destroy], [DB.Clear],
//     [DB.NewPrefab]. Give one a kind or a name: [OfKind], [Named], [DB.GetOrSpawn].
//   - Read and write: [Component.Get], [Component.Set], [Component.Ref], [Component.Update],
//     [Component.Remove], and [DB.Edit] for several components at once.
//   - Do so in bulk: [DB.SpawnMany], [DB.EditMany], [DB.DestroyMany], [DB.Together].
//   - Hear of it: [Component.Added], [Component.Changed], [DB.Events] and their
//     siblings; [SubscribeRuns] for many writes at a time. Or ask when it suits you: [DB.NewReader].
//   - Go back in time: [DB.NewJournal]. Copy and replace the whole world:
//     [DB.Capture], [DB.Restore]. Leave an entity out of saves: [Unsaved].
//   - Manage memory: [DB.Reserve], [DB.Shrink].
//   - Move entities to another world: [DB.Export], [DB.Import].
//   - Find mistakes: [Debug].
//
// # When changes happen
//
// One goroutine owns a world. A structural change (spawning, destroying, adding
// or removing a component) is applied, and its subscribers have run, before the
// call returns. Inside a loop or a callback it is queued instead, and applied in
// call order when the outermost of them ends. Reads do not see the queue.
// Setting a component that is present is immediate, unless a change to it is
// queued.
//
// [DB.Settle] brings derived state up to date, delivers "changed" events, and sends
// observers their batches. An app calls it after every system.
//
// # For authors of plugins
//
//   - [Selection], [Rows] and [DB.Hold] are what loops are made of, and [Buffer]
//     and [DB.Share] make them parallel.
//   - Derived state subscribes with [core.Derived], catches up in a [Job], and publishes
//     through an [Emitter].
//   - [DB.Watch] sees the moves between archetypes, and [Feed] publishes a set of
//     [Members].
//   - [Deferred] (with [DB.EditInTurn] and [DB.DestroyInTurn]) and [DB.AtSettle]
//     put off work, and [DB.Protect] shields it from a user's panic.
//   - [DB.History] tells of restores, rewinds, imports and abandoned cascades.
//   - [Local] keeps a plugin's state with the world; [State] has it saved and
//     rewound.
//   - [AnyComponent] is a component without its type.
package database
