package snapshots

// Limit lowers the size of the largest snapshot, so that a test need not fill 2 GiB.
func Limit(bytes int) Option { return func(c *config) { c.limit = int64(bytes) } }

// SyncFolder is the last step of a save, for a test that has a folder which takes no files.
var SyncFolder = syncFolder
