package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// An Option configures a [Recorder].
type Option func(*config)

type config struct {
	last          time.Duration // zero to write everything
	maxBytes      int
	snapshotEvery time.Duration
	checkEvery    int
	labels        map[string]string
	saving        []snapshots.Option
	err           error // of every bad value
}

func configure(options []Option) config {
	c := config{maxBytes: 64 << 20, snapshotEvery: 30 * time.Second, labels: map[string]string{}}
	for _, option := range options {
		option(&c)
	}
	if c.last != 0 {
		c.snapshotEvery, c.checkEvery = min(c.snapshotEvery, c.last), cmp.Or(c.checkEvery, 60)
	}
	c.checkEvery = max(c.checkEvery, 1)
	return c
}

func (c *config) requirePositive(positive bool, option string, value any) {
	if !positive {
		c.err = errors.Join(c.err, fmt.Errorf("%s(%v): it must be positive", option, value))
	}
}

// Last keeps the recording in memory, and only so much of it as covers the last span of the room's time. The file is
// written when the room fails, and by [Recorder.Save].
func Last(span time.Duration) Option {
	return func(c *config) {
		c.last = span
		c.requirePositive(span > 0, "Last", span)
	}
}

// MaxBytes limits the part of the recording that is in memory. The default is 64 MiB. With [Last], the oldest part is
// dropped to keep within it, but never the latest snapshot. Without, the recording ends with an error if the disk falls that
// far behind.
func MaxBytes(n int) Option {
	return func(c *config) {
		c.maxBytes = n
		c.requirePositive(n > 0, "MaxBytes", n)
	}
}

// SnapshotEvery sets the room's time between snapshots, at which a replay can begin. The default is 30 seconds.
// The loop waits for each.
func SnapshotEvery(period time.Duration) Option {
	return func(c *config) {
		c.snapshotEvery = period
		c.requirePositive(period > 0, "SnapshotEvery", period)
	}
}

// CheckEvery takes checksums only after every so many ticks, which costs less time and space. A replay then names the first
// of those ticks that differs. The default is 1 or, with [Last], 60.
func CheckEvery(ticks int) Option {
	return func(c *config) {
		c.checkEvery = ticks
		c.requirePositive(ticks > 0, "CheckEvery", ticks)
	}
}

// Labels stores text in the recording, for [Recording.Labels]. It suits the settings that a program needs in order to list the same plugins again.
func Labels(labels map[string]string) Option {
	labels = maps.Clone(labels)
	return func(c *config) { maps.Copy(c.labels, labels) }
}

// Saving gives the options of the recording's snapshots, such as [snapshots.Transient]. A replay loads with those of the
// [Record] plugin that it lists, if any.
func Saving(options ...snapshots.Option) Option {
	return func(c *config) { c.saving = append(c.saving, options...) }
}
