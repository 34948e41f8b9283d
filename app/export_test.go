package app

import "time"

// Patience sets how long a wait may be before it is logged. A goroutine that waits
// for a lock keeps the clock of a synctest bubble from moving.
func Patience(d time.Duration) Option { return simple("Patience", func(c *config) { c.patience = d }) }
