package commits

// LeastLog lets a test reach the size at which the log is trimmed.
func LeastLog(bytes int) Option { return func(c *config) { c.leastLog = bytes } }

// Seal gives a record's bytes their checksum, so that a fuzzer gets past it.
func Seal(data []byte) []byte { return seal(data) }
