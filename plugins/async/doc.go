// Package async does slow work for entities off the loop: a request, a file, a compiler.
//
// For each member of a set, a [Pool] reads an input on the loop, runs a function with it on
// another goroutine, and applies the result on the loop:
//
//	pool := async.New(unfetched,
//		func(key core.Key) URL { u, _ := url.Get(key); return u },
//		func(ctx context.Context, u URL) (Page, error) { return fetch(ctx, u) },
//		func(r async.Result[Page]) { page.Set(r.Key, r.Value) }, // and so it leaves the set
//		async.Workers(8), async.Timeout(time.Minute))
//	return pool.System()
//
// The set says which work is unfinished, so the pool saves nothing. After a restart it
// begins again with whichever entities are still members.
//
// # By task
//
//   - Limit the work: [Workers], [Timeout].
//   - Try again: [Retry], [RetryIf].
//   - Begin again when an input changes: [RestartOn].
//   - Show what is in progress: [Pool.Running].
package async
