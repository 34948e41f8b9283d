package app

import "iter"

// A Measure is a metric that a plugin offers, with a value for each of some things that come and go, such as
// clients. The metrics plugin can export it, and neither has to import the other.
type Measure struct {
	// Name, Help and Label are as in Prometheus. Label names what the values are of, such as "client".
	Name, Help, Label string
	// Counter says that each value only grows.
	Counter bool
	// Values yields each thing once, with its value. It is for the goroutine that owns the world.
	Values iter.Seq2[string, float64]
}
