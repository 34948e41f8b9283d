// Package historytest holds property tests of rewinding and restoring a database,
// with groups, subscribers and states following, and with several journals at once.
//
// A rewound or restored world must equal the world as it was, down to the order of
// rows and free slots, and must go on like one that never left that moment. Each
// seed is played twice, with the database's fast paths on and off, and subscribers
// must hear the same both times. The database's invariants are checked after every
// step. For a longer run:
//
//	go test ./internal/historytest -seeds 2000
package historytest
