// Package cluster spreads rooms over many processes, on NATS with JetStream. Each room
// has one owner at a time, survives that owner, and can send entities to any other.
//
//	conn, err := cluster.Connect("nats://10.0.0.2:4222")
//	node, err := cluster.Join(ctx, conn, cluster.Address("10.0.0.7:8080"))
//	room, err := app.Open(ctx, app.Name("north"), fx.Supply(node), cluster.Plugin(), game.Plugin)
//
// A system of that room asks for its *[Gate], and calls gate.Send(ship, "south").
//
// # By task
//
//   - Reach NATS: [Connect], any connection of your own, or package embedded.
//   - Take part: [Join], or [Host] with fx.
//   - Put a room in the cluster: [Plugin], or [Attach] without fx.
//   - Lose nothing that was acknowledged: [Commits]. For rooms outside the cluster, [Node.Store].
//   - Find a room: [Node.Locate], [Node.Locations].
//   - Resume the rooms of nodes that stop or die: [Node.StandBy], [Node.Recipe].
//   - End a room: [Gate.Retire], [Node.Retired], [Node.Delete].
//   - Move entities: [Gate.Send], [Arrived], [Gate.Refused].
//   - Put entities away, and find them: [commits.Travel] beside [Commits], and [commits.Where] with [Node.Store].
//   - Carry a stream to other processes: [Publish] and [Observe], or in systems
//     [Publisher] and [From]. What is lost on the way is a [Gap].
//
// # What holds
//
// A room's snapshot counts once the directory lists it, and only the holder of the
// room's lease can change that list. So two owners never both commit, however long one
// was frozen. A room that stops cleanly loses nothing; one that dies goes back to its
// last snapshot. With [Commits] it goes back only to its last durable tick, and the log
// itself refuses the writes of an owner that has been replaced.
//
// An entity that is sent leaves the world for an outbox, which is saved with it, and is
// published only when no snapshot that the room could resume from still has it. The
// other room remembers what it has received in the same way. So the entity is in
// exactly one room, or on its way to one, whoever dies at whatever step.
//
// The loop never waits for the network, except to start and to stop.
package cluster
