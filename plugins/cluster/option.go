package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// An Option configures [Join] or [Host].
type Option func(*config)

type config struct {
	namespace string
	address   string
	lease     time.Duration
	replicas  int   // zero for the default
	capacity  int64 // zero for the default
	log       *slog.Logger

	transferLimit time.Duration // the constant, but in tests
}

const (
	shortestLease = 100 * time.Millisecond
	longestLease  = time.Minute
	mostReplicas  = 5 // JetStream's own limit
	addressLimit  = 1024
)

func configure(options []Option) (config, error) {
	c := config{namespace: "shoal", lease: 10 * time.Second, log: slog.Default(), transferLimit: transferLimit}
	for _, option := range options {
		option(&c)
	}
	switch {
	case !regexp.MustCompile(`^[a-z0-9-]{1,64}$`).MatchString(c.namespace):
		return c, fmt.Errorf("the namespace %.100q must be 1 to 64 lower-case letters, digits and hyphens", c.namespace)
	case len(c.address) > addressLimit:
		return c, fmt.Errorf("the address has %d bytes, and the limit is %d", len(c.address), addressLimit)
	case c.lease < shortestLease || c.lease > longestLease:
		return c, fmt.Errorf("a lease of %v is not between %v and %v", c.lease, shortestLease, longestLease)
	case c.replicas < 0 || c.replicas > mostReplicas:
		return c, fmt.Errorf("%d replicas is not between 1 and %d", c.replicas, mostReplicas)
	case c.capacity != 0 && c.capacity < leastCapacity:
		return c, fmt.Errorf("a capacity of %d bytes is less than the least, %d", c.capacity, leastCapacity)
	case c.log == nil:
		return c, errors.New("the logger is nil: for silence, use slog.New(slog.DiscardHandler)")
	}
	return c, nil
}

// Namespace keeps clusters apart that share a NATS account. It begins the name of
// every subject, stream and bucket. The default is "shoal".
func Namespace(name string) Option { return func(c *config) { c.namespace = name } }

// Address sets what [Node.Locate] says of this node's rooms: where clients should
// connect, in any form of up to 1,024 bytes.
func Address(address string) Option { return func(c *config) { c.address = address } }

// Lease sets how long this node may be silent before another takes its rooms, from
// 100 ms to a minute. The default is 10 seconds, which outlasts most elections among NATS
// servers. Give every node the same.
func Lease(d time.Duration) Option { return func(c *config) { c.lease = d } }

// Replicas sets how many NATS servers keep the streams and buckets that this node
// creates. The default is 3 in a NATS cluster, and otherwise 1.
func Replicas(n int) Option { return func(c *config) { c.replicas = n } }

// Capacity sets the size limits of the streams that this node creates: so many bytes each for snapshots and for commit logs,
// and a quarter of that each for hand-offs and the directory. The servers reserve that space.
// Allow for three snapshots of each room. The least is 4 MiB.
//
// In a NATS cluster the default is 8 GiB, halved until it is at most a third of what the servers have free.
// On a single server the default is no limit.
func Capacity(bytes int64) Option { return func(c *config) { c.capacity = bytes } }

// Logger sets where the node logs. The default is [slog.Default].
func Logger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// A RoomOption configures [Plugin] or [Attach].
type RoomOption func(*roomConfig)

type roomConfig struct {
	saving  []snapshots.Option
	logged  bool
	logging []commits.Option
}

func configureRoom(options []RoomOption) (c roomConfig) {
	for _, option := range options {
		option(&c)
	}
	return c
}

// Commits keeps a room in a commit log in place of snapshots. A fail-over then loses nothing that
// the room's *[commits.Log] has acknowledged, and a hand-off costs no save of the room.
//
// A room that has snapshots moves to the log as it starts. From then on a program without this option, or
// an earlier release, refuses to open it. The cluster decides what a room starts from, and its name, so [commits.From] and [commits.Name] have no effect.
func Commits(options ...commits.Option) RoomOption {
	options = slices.Clone(options)
	return func(c *roomConfig) { c.logged, c.logging = true, append(c.logging, options...) }
}

// Saving says how a room is saved, and how hand-offs are read: how often, with which
// migrations, and without which components.
func Saving(options ...snapshots.Option) RoomOption {
	options = slices.Clone(options)
	return func(c *roomConfig) { c.saving = append(c.saving, options...) }
}
