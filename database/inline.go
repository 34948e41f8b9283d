package database

// inline calls fn. The compiler does not count a function literal's body against
// the function that holds it, and inlines one that is called once. So a function
// whose body is wrapped in this is inlined whole, and a read by key makes no call.
func inline(fn func()) { fn() }

// inlineLookup is inline for a body that returns what it found.
func inlineLookup[T any](fn func() (T, bool)) (T, bool) { return fn() }
