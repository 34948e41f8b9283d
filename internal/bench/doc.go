// Package bench holds Shoal's benchmarks. They use only the public API, and check
// their own results so that no work is optimised away:
//
//	go test ./internal/bench -run '^$' -bench .
package bench
