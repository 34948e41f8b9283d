package snapshots

// Limit lowers the size of the largest snapshot, so that a test need not fill 2 GiB.
func Limit(bytes int) Option { return func(c *config) { c.limit = int64(bytes) } }
