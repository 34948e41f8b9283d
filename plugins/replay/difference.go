package replay

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shoal-ecs/shoal/core"
)

// A Difference is the error of a replay that has gone otherwise than the recorded run.
type Difference struct {
	// Tick is the first after which the worlds are known to differ.
	Tick uint64
	// Agreed is the last tick after which they are known to be equal. That is the one before, unless [CheckEvery] was more than 1.
	Agreed uint64
	// Entity has the lowest key of those that differ. It is zero if the difference is not in the world, as when an input
	// was left over.
	Entity core.Key
	// Component is the first by name of the entity's that differ. It is empty if the entity lives in only one of the runs.
	Component string
	// Unrecorded is what the recording says that it lacks, in the latest frame that lacks anything. It is the likely cause.
	Unrecorded []string
	// UnrecordedAt is the tick of that frame.
	UnrecordedAt uint64

	how string
}

func (d *Difference) Error() string {
	text := fmt.Sprintf("replay: the run differs at tick %d: %s", d.Tick, d.how)
	if d.Agreed+1 < d.Tick {
		text += fmt.Sprintf("; the last check before was at tick %d (record with CheckEvery(1) for the very tick)", d.Agreed)
	}
	if len(d.Unrecorded) != 0 {
		text += fmt.Sprintf("; the recording lacks something at tick %d: %.2000q", d.UnrecordedAt, strings.Join(d.Unrecorded, "; "))
	}
	return text
}

// A cell is an entity's component or, if that is empty, the entity itself.
type cell struct {
	key       core.Key
	component string
}

func (c cell) compare(other cell) int {
	return cmp.Or(c.key.Compare(other.key), cmp.Compare(c.component, other.component))
}

// A comparer checks a replay's world against the recorded checksums.
type comparer struct {
	*checksums
	layouts  map[string]string  // the recording's
	compared map[string]*summed // the components that have the same layout in the recording and here
	seen     int                // of the checksums' components
	recorded map[cell]uint32    // the latest sums of one frame
}

func (c *comparer) matchComponents() {
	for _, s := range c.components[c.seen:] {
		if layout, ok := c.layouts[s.name]; ok && layout == s.layout {
			c.compared[s.name] = s
		}
	}
	c.seen = len(c.components)
}

// compare returns nil if the world has changed as the recorded one did.
func (c *comparer) compare(changes []change) (*Difference, error) {
	if _, err := c.update(); err != nil {
		return nil, err
	}
	c.matchComponents()
	clear(c.recorded)
	for _, recorded := range changes {
		c.recorded[cell{recorded.key, recorded.column.name}] = recorded.sum
	}
	var first *cell
	note := func(at cell) {
		if (at.component == "" || c.compared[at.component] != nil) && (first == nil || at.compare(*first) < 0) {
			first = &at
		}
	}
	for at, sum := range c.recorded {
		life, mentioned := c.recorded[cell{key: at.key}]
		if destroyedSince := at.component != "" && mentioned && life == absent; !destroyedSince && sum != c.sumOf(at) {
			note(at)
		}
	}
	for _, own := range c.take() {
		if _, mentioned := c.recorded[cell{own.key, own.column.name}]; !mentioned {
			note(cell{own.key, own.column.name})
		}
	}
	if first == nil {
		return nil, nil
	}
	return &Difference{Entity: first.key, Component: first.component, how: c.describe(*first)}, nil
}

func (c *comparer) sumOf(at cell) uint32 {
	switch s := c.compared[at.component]; {
	case s != nil:
		return s.sumOf(at.key)
	case c.db.Alive(at.key):
		return present
	}
	return absent
}

func (c *comparer) describe(at cell) string {
	recorded, changed := c.recorded[at]
	switch here := c.sumOf(at) != absent; {
	case at.component == "" && here:
		return fmt.Sprintf("entity %v lives only in the replay", at.key)
	case at.component == "":
		return fmt.Sprintf("entity %v lives only in the recording", at.key)
	case !here:
		return fmt.Sprintf("entity %v has %s only in the recording", at.key, at.component)
	case changed && recorded == absent:
		return fmt.Sprintf("entity %v has %s only in the replay", at.key, at.component)
	}
	value, _ := c.compared[at.component].component.GetAny(at.key)
	return fmt.Sprintf("%s of entity %v is %.500q in the replay, and was something else", at.component, at.key, fmt.Sprintf("%+v", value))
}
