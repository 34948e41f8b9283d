// Package unfused is arithmetic that gives the same bits under every GOARCH and GOAMD64.
//
// Where a processor can, the Go compiler turns x*y + z into one instruction, which rounds once
// rather than twice. It does so in packages math and mgl64 too, and across inlined calls. An explicit
// conversion forbids it, so every product here goes through [Mul].
package unfused

// Mul returns a product that is rounded before it is used.
func Mul(a, b float64) float64 { return float64(a * b) }
