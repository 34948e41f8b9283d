package cluster

import "errors"

var (
	// ErrOwned says that a room could not start because it has a living owner.
	ErrOwned = errors.New("the room has an owner")
	// ErrFenced says that a room has stopped because another node has taken it. Nothing
	// that it did since its last save counts.
	ErrFenced = errors.New("another node has taken the room")
	// ErrInUse says that a room was not deleted, because it is still needed.
	ErrInUse = errors.New("the room is in use")
	// ErrClosed says that a node has been closed.
	ErrClosed = errors.New("the node has been closed")
	// ErrFull says that an entity was not sent because 4,096 hand-offs, or 32 MiB of
	// them, have yet to reach NATS.
	ErrFull = errors.New("too many hand-offs are waiting")
	// ErrSetAside says that something that was received could not be used, and has been
	// kept. It goes to an error handler.
	ErrSetAside = errors.New("a message was set aside")
)
