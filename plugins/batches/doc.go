// Package batches loops over components at the speed of plain slices.
//
// A batch is a group with up to six typed terms, which [New1] to [New6] make.
// It can be visited in four ways:
//
//	moving := batches.New2(pos, vel, batches.ReadOnly(vel), batches.Without(frozen))
//
//	for p, v := range moving.All() { ... }                          // one or two terms
//	moving.Each(func(key core.Key, p *Position, v *Velocity) { ... }) // with keys
//	for chunk := range moving.Chunks() { ... }                      // as slices
//	moving.Parallel(func(chunk batches.Chunk2[Position, Velocity], changes *database.Buffer) { ... })
//
// Each is a loop: structural changes are queued until it ends. All that a loop
// hands out counts as written, except terms that are [ReadOnly] or [Marked].
//
// The methods System, ChunkSystem and ParallelSystem make the last three into
// systems for an app. [Flat] and [AddScaled] put columns of floats on vector
// instructions.
package batches

//go:generate go run ./internal/generate
