package batches_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// Rule 6: no write slips past a subscriber, even in an archetype whose columns the
// loop had fetched before that came.
func TestASubscriberThatComesMidLoopHearsOfTheArchetypesLaterRuns(t *testing.T) {
	w := newWorld(t)
	flagged := w.flag.Of(Flag{})
	w.spawn(1, flagged)
	w.spawn(2)
	last := w.spawn(3, flagged)
	var changed func() []core.Key
	batches.New1(w.a, batches.With(w.flag)).Each(func(_ core.Key, a *A) {
		if a.N++; changed == nil {
			changed = changes(w.a)
		}
	})
	assert.Contains(t, changed(), last)
}
