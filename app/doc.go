// Package app runs a world: its systems in their order, its loop, and the way in
// from other goroutines. It wires them with fx, which it does not depend on to
// run.
//
// A server is a list of plugins, and a system is a constructor that asks for
// what it needs:
//
//	var Plugin = app.NewPlugin("motion", app.System("move", newMove))
//
//	func newMove(pos *database.Component[Position], vel *database.Component[Velocity]) app.Logic {
//		return app.Task(func(step core.Step) { ... })
//	}
//
//	fx.New(app.New(app.TickRate(60), Plugin)).Run()
//
// # By task
//
//   - Wire a world: [New], [NewPlugin], [Needs], [System], [Provide], [Service],
//     [Component], [Configure].
//     Without fx: [NewRoom] and [Room.Add].
//   - Write a system: [Task], [Drive], or a [Logic] with hooks.
//   - Order systems: [In], [Before], [After], [First], [Last], [Priority], [Every],
//     [PhaseAfter].
//   - Choose the loop: [TickRate], [OnDemand], or [Manual] with [Room.Step].
//   - Reach in from other goroutines: [Room.Post], [Room.Do], [Call], [ServiceOf].
//   - Be recorded and replayed: [Command], [Inlet], [SkipInReplay].
//   - Send events between systems: [Bus], [Subscribe].
//   - Send a stream off the loop: [Pipe].
//   - Look into a room: [Room.Timings], [Room.Pause], [Room.Advance].
//   - Run many worlds: [Open], [Rooms], [Host].
//
// # A tick
//
// A tick runs the [Early] phase, what waits in the inbox, then each other phase's
// systems in order. The world settles after each of those, so later logic sees
// their effects.
// Observers get one batch when the tick ends. A panic stops that room alone,
// with an error that names the system.
package app
