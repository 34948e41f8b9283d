// Package modeltest holds the database, groups and batches to their contract, by
// playing random scenarios on them and on a naive model.
//
// A scenario is a tree of operations: loops, callbacks and guards have bodies of
// further operations. A player performs it on a world, and writes all that it
// sees to a transcript. Every scenario is played on
//
//   - the real world, which leads;
//   - the model, which has maps and lists and no archetypes;
//   - the real world with its fast paths off, and again with a journal open;
//   - the real world through the calls that return no keys;
//   - the real world with RxGo observers and mirrors, and again with a trace hook;
//
// and the transcripts must be equal. The contract leaves two things open, the
// bits of a new key and the order of iteration. The leader notes those on a tape,
// and the model checks that they are allowed and then adopts them. After every
// operation, also inside bodies, the real world checks its own invariants.
//
// # Adding operations
//
// Write a function that returns a list of moves, in a file of its own, and name
// it in repertoire. A move that is made of existing calls needs nothing more. One
// that needs a new call adds a method to the world interface, the real world and
// the model.
//
// # Longer runs
//
// The seed is fixed unless a flag gives another:
//
//	go test ./internal/modeltest -rapid.checks=100000 -rapid.seed=7
package modeltest
