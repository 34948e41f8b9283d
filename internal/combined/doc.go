// Package combined holds tests of the plugins working together, and of each
// without the others.
//
// # Against a model
//
// One room has every simulation plugin on: sparse and table components, bulk
// changes, relations, transforms, batches, reactive systems, computeds, views and
// the timeline, with a replication client on loopback. Random operations are made
// both to it and to a model of plain slices, which has its own account of what
// each system does. Calls are made singly, in bulk, with the world held, in a Together,
// and in transactions that a journal rolls back. Between ticks the room is now and then
// rewound, by the timeline or by a second journal, restored, or replaced by a new one
// that loads a save.
//
// After every tick, and every return to the past, all components, links, groups, derived
// values and views must be as the model says, and the database's invariants must hold.
// So must the client's mirror after every update, and a copy of the world that is kept
// only from a Reader. Logic that hears "changed" must find derived state true already.
//
// Three things are done to disturb the room, and none may leave anything wrong:
//
//   - Callbacks panic under a guard: subscribers to every type of event, Clone, the
//     functions of computeds, view handlers and a state's methods (panics_test.go).
//   - Callbacks make and close groups, computeds, rankings, views, spatial indexes,
//     relations and readers in the middle of a change (late_test.go).
//   - Cascades run away through the queue, through "changed" and through computed groups.
//     That stops a room, so it is kept for each room's last tick (runaways_test.go).
//
// Each world lives for 150 ticks, and its seed decides its size, its pace and which
// components are sparse. A failure prints the command that repeats its world
// alone. An operation is one call by the test that changed a world, however many
// entities it touched; the log counts them by kind, and the disturbances apart. The
// default run takes seconds, and this one about a quarter of an hour on one core:
//
//	go test ./internal/combined -run Model -v -timeout 0 -seed 2 -operations 100000000
//
// Disturbances are rare in that run, because they are slow. The flag -restless has them
// in every tick.
//
// # Against itself
//
// What a model cannot foretell, such as the order of rows and the bits of curved
// motion, must at least repeat. A seeded simulation, in which each plugin feeds the
// others, must come out the same when it is observed, rewound or restored, and with
// the database's fast paths off. The flag -seeds sets how many are run.
//
// # Apart
//
// Every subset of batches, reactive, computeds and views starts, works and stops
// without leaving a goroutine, and so does each other plugin alone.
package combined
