package replication

// An ID names a client's session, from its joining to its leaving. It is random,
// so that one in a saved world never names a later client, and it is no secret.
// Zero names nobody.
type ID uint64

// These are published on the room's buses at the start of its Input phase, and the world
// is settled after each. A client is Joined, then Dropped and Reconnected in turn any
// number of times, then Left.
type (
	// Joined says that a client is new. It has been sent nothing yet.
	Joined struct {
		Client ID
		User   string // from [Authenticate]
	}

	// Dropped says that a client's connection is lost, and that it may come back.
	Dropped struct {
		Client ID
		User   string
	}

	// Reconnected says that a dropped client is back.
	Reconnected struct {
		Client ID
		User   string
	}

	// Left says that a client is gone for good. What it owns is yours to destroy
	// or give away. If a client that is gone has entities after a restore or a
	// rewind, it leaves again, with [ErrExpired] and no User.
	Left struct {
		Client ID
		User   string
		Cause  Cause
	}

	// From is an [Input] and its sender. Each client's come in the order they were
	// sent, and at most once: those in flight when a connection drops are lost.
	From[T any] struct {
		Client ID
		Input  T
	}
)
