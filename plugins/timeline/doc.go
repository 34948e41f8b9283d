// Package timeline keeps values that change continuously, and runs a handler at
// the very nanosecond at which a condition on them begins or ends.
package timeline
