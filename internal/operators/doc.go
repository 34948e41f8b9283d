// Package operators tests rooms with every operator that RxGo has. Some operators strand
// goroutines of their own, so these tests cannot share a process with those that allow none.
package operators
