// Package reactive makes systems that run because something happened, and do
// work only for what did.
//
// Each constructor returns an [app.Logic], for [app.System] or [app.Room.Add]:
//
//	func newDeath(db *database.DB, health *database.Component[Health]) app.Logic {
//		ships := groups.New(db, groups.With(health))
//		return reactive.ToData(ships, reactive.Values(health), func(ship core.Key, h Health) {
//			if h.Points <= 0 {
//				db.Destroy(ship)
//			}
//		})
//	}
//
// # By task
//
//   - Act when members join and leave: [Setup], [Teardown], or both in a
//     [Lifecycle].
//   - React to a [Trigger]: [ToEvent] once, [ToGroup] for every member, [ToEntity]
//     and [ToData] for the member that it is about, [ToChunks] for many at a time.
//   - Make a trigger: [On] a stream, [From] an observable, [Through] RxGo
//     operators, by [Interval] or [Delay], or with [NewTrigger]. Make one that is
//     about a member: [Changes], [Values], [PerMember], [Trigger.For].
//   - Thin one out: [Trigger.Filter], [Trigger.Throttle], [Trigger.ThrottleLatest], [Trigger.Debounce].
//   - Read and restart members' timers: [Timers].
//   - Adjust a system: [When], [Collect], [Backfill], [AllOrigins], [Unsaved], [BeforePass],
//     [AfterPass], [PauseTimers], [Travel].
//
// A manual system, which only starts and stops, is a plain [app.Logic].
//
// # When handlers run
//
// A handler runs at the moment of its event or, with [Collect], in its system's
// turn. Systems that react to one event run in the app's order, and skip a
// member that an earlier one has destroyed. Either way the handler is a
// callback: its structural changes are queued until it has returned.
//
// # Saving and rewinding
//
// What a system waits on is a [database.State]: its timers, its throttled,
// debounced and collected values, and which members are set up. So it is saved
// and rewound with the world.
package reactive
