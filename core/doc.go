// Package core is Shoal's vocabulary: keys, step time and streams.
//
// # Keys
//
// A [Key] names an object in 64 bits. A world allocates keys as it spawns
// entities; [Kind.Forge] derives one from an outside identity, the same on
// every machine. [NewKind] declares a kind of object, and [TypedKey] is a key
// whose kind the compiler knows. A [KeyMap] keeps data about entities.
//
// # Streams
//
// Whatever happens in a world is published on a [Stream], which has two faces:
//
//   - [Stream.Subscribe] is typed and synchronous, for logic on the goroutine
//     that owns the world. A channel could neither hold a removal open while its
//     values are read nor keep a tick deterministic.
//   - [Stream.Observe] is an RxGo observable of copies, for every other
//     goroutine. [Pipe] runs one through operators and cleans up after them.
//
// # For authors of plugins
//
// A [Source] is the publishing end of a stream, and an [AnySource] is one for generic code. The streams of one world share
// a [Hub], which sends observers their batches, orders subscribers by [Actor]
// and reports causes and effects to a trace hook.
package core
