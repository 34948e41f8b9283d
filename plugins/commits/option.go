package commits

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// An Option configures a [Log].
type Option func(*config)

type config struct {
	name         string
	every        time.Duration
	timeout      time.Duration
	backlog      int
	remember     int
	leastLog     int // the bytes of records that may follow a snapshot, however small that is
	snapshotOnly []reflect.Type
	saving       []snapshots.Option
	from         snapshots.Store
	err          error // of every bad value
}

func configure(world string, options []Option) config {
	c := config{name: world, every: time.Minute, timeout: time.Minute, backlog: 16 << 20, remember: 100_000, leastLog: 4 << 20}
	for _, option := range options {
		option(&c)
	}
	return c
}

func (c *config) require(ok bool, format string, arguments ...any) {
	if !ok {
		c.err = errors.Join(c.err, fmt.Errorf(format, arguments...))
	}
}

// Name says which of a store's worlds this is. The default is the room's name.
func Name(world string) Option { return func(c *config) { c.name = world } }

// SnapshotEvery sets how often a snapshot is taken, in simulation time. The default is a minute, and zero means
// never. One is also taken at the start, at shutdown, and when the log has grown larger than the last.
func SnapshotEvery(period time.Duration) Option {
	return func(c *config) {
		c.require(period >= 0, "SnapshotEvery(%v): a period is not negative", period)
		c.every = period
	}
}

// SnapshotOnly leaves the writes to the components of type T out of the log. After a crash, an entity has such
// a component if it had it in the last durable tick. Its value is that of the last snapshot or, if the entity
// has gained the component since, the one that it had at the end of that tick.
func SnapshotOnly[T any]() Option { return snapshotOnly(reflect.TypeFor[T]()) }

func snapshotOnly(t reflect.Type) Option {
	return func(c *config) { c.snapshotOnly = append(c.snapshotOnly, t) }
}

// Saving says what is saved and how old data is read, with options such as [snapshots.Migrate],
// [snapshots.Transient] and [snapshots.Dormant]. They apply to snapshots and records alike.
func Saving(options ...snapshots.Option) Option {
	options = slices.Clone(options)
	return func(c *config) { c.saving = append(c.saving, options...) }
}

// From has a world that has no log yet start from its newest snapshot in a store, if there is one. It is
// for a program that used [snapshots.Plugin] before. The store is only read.
func From(store snapshots.Store) Option {
	return func(c *config) {
		c.require(store != nil, "From(nil): make a store with snapshots.Dir")
		c.from = store
	}
}

// Timeout sets how long the store may take over one write, or over the load. The default is a minute.
func Timeout(limit time.Duration) Option {
	return func(c *config) {
		c.require(limit > 0, "Timeout(%v): the limit must be positive", limit)
		c.timeout = limit
	}
}

// Backlog sets how many bytes of records may wait for the store. The default is 16 MiB. Beyond that, new calls wait
// before they run, and the changes of the ticks meanwhile become one record.
func Backlog(bytes int) Option {
	return func(c *config) {
		c.require(bytes > 0, "Backlog(%d): the size must be positive", bytes)
		c.backlog = bytes
	}
}

// Remember sets how many of the latest answers to a [Request] are kept. The default is 100,000.
func Remember(requests int) Option {
	return func(c *config) {
		c.require(requests > 0, "Remember(%d): the number must be positive", requests)
		c.remember = requests
	}
}
