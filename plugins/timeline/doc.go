// Package timeline keeps values that change continuously, and runs a handler at
// the very nanosecond at which a condition on them begins or ends. Nothing
// tunnels, a world in which nothing is due costs nothing, and the outcome does
// not depend on the tick rate.
//
// A value says how it changes, and lives in an ordinary component:
//
//	type Shield struct{ Charge timeline.Scalar }
//
//	shield.Set(ship, Shield{timeline.Polynomial(line.Now(), 40, 8)}) // 40, and 8 more a second
//
// Comparing values gives a [Prediction]: all the moments at which the comparison
// holds. A [Rule] makes one for each member of a group, or each pair, and makes it
// again only when a component that it has [Read] changes. [Timeline.AdvanceTo] runs
// the handlers in order of time.
//
// # By task
//
//   - Make a value: [Constant], [Polynomial], [Exponential], [Motion]. Write one
//     at a moment: [Scalar.With], [Scalar.WithRate], [Scalar.Toward].
//   - Predict: [Scalar.Below], [Scalar.Meets], [Vector.Within], [Vector.Contact],
//     [During], [Search]. Combine: [Prediction.And] and its siblings.
//   - Run rules with only a database: [Of], [Timeline.Add], [Timeline.AdvanceTo].
//     In an app: [System], [Plugin], [Attach].
//   - Scale a rule over pairs, or wrap space around: [Grid].
//   - Have one value follow another: [NewField], [Field.Follow].
//   - Go back, or look back: [Timeline.Remember], [Timeline.RememberAll],
//     [Timeline.Rewind], [Past].
//
// # Order
//
// Events run by time, then ends before begins, then by rule, then by keys. The
// world settles after each handler, and the predictions catch up, so an event
// that an earlier one has prevented never runs. A change made between two calls
// of AdvanceTo happens at [Timeline.Now], and the events that it causes at that
// moment are the first of the next call.
//
// # The same bits
//
// A prediction is solved from its values' own base times, never from the present,
// in arithmetic that no processor may fuse or approximate. So one step and a
// million give the same bits, and so does a world that was restored or rewound.
package timeline
