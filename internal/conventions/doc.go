// Package conventions holds the tests of what the compiler cannot check: which
// package may import which, and that the code in the docs is real.
package conventions
