// Package replication shows a room's world to clients over WebSocket, and brings
// their inputs to its systems.
//
// A [Schema] says what crosses the wire. A [Server] is an [net/http.Handler] that
// sends each client the state that it may see, and from then on what changed:
//
//	var game = replication.Schema{
//		replication.Public[Position](),
//		replication.OwnerOnly[Purse](),
//		replication.Input[Move](),
//	}
//
//	server, err := replication.Attach(room, game)
//	http.Handle("/play", server)
//
// # By task
//
//   - Serve: [Attach], or [Plugin] with fx. Guard the door: [Authenticate],
//     [Origins], [MaxClients], [Server.Kick].
//   - Hear of clients, on the room's buses: [Joined], [Dropped], [Reconnected],
//     [Left], and their inputs as [From].
//   - Tell clients what has happened: [Event], [EmitterOf]. Answer their calls: [Request], [Handle].
//   - Wait for a commit log: [HandleDurably], [Server.ShowOnlyDurable].
//   - Give a client entities: [Owner], [Server.Owned], [InheritOwner], [Server.OwnerOf].
//   - Send links: [Hierarchy], [ToOne], [ToMany].
//   - Choose what clients see: [Server.Show] and [Server.ShowTo], with [Everything],
//     [Among], [Near], [NearIn], [Chosen] and [Interest.Where]. Widen that:
//     [InheritVisibility], [Server.Share].
//   - Limit what they are sent: [Entry.Precision], [Budget], [Server.Prioritize].
//   - Be a client in Go: [Dial], [Client.Next], [Client.System], [Send], [Call], [Begin], [Received], [Rounded].
//   - Be one in JavaScript: import the server's own URL as a module. For its types: [Schema.TypeScript].
//   - Hide the round trip: [Entry.Interpolated], [Client.Interpolate], [Entry.EachTick], [Entry.Predicted], [Predict], [NewHistory].
//   - Serve clients that have an earlier schema: [AlsoAccept].
//   - Test with no socket: [Server.Connect], which apptest.Join calls.
//
// # What a client knows
//
// A client never sees a key of the server's. It knows each entity in its view by a
// number of its own, and the keys within components and inputs are translated to
// and from those numbers. One that leads out of the view arrives as the zero key.
// An entity that leaves the view and comes back is a new entity.
//
// The loop never waits for a client, and keeps no history for one. An update is
// the difference between the world and what that client was last sent, so one that
// falls behind just gets fewer updates. The server hears of writes as subscribers do, so
// mark those that are made through [database.Component.Peek].
package replication
