package core_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
)

func TestATraceSaysWhoSkippedAnEventAndWhoKeptIt(t *testing.T) {
	hub := core.NewHub(nil)
	source, picky := core.NewSource[int](hub, "numbers"), hub.NewActor("picky")
	picky.SkipByDefault()
	source.Stream().Subscribe(func(int) {}, core.For(hub.NewActor("later")))
	source.Stream().Subscribe(func(int) {}, core.As(hub.NewActor("never")), core.If(func() bool { return false }))
	source.Stream().Subscribe(func(n int) {
		if n == 2 {
			picky.Act()
		}
	}, core.As(picky))
	names := map[core.SpanType][]string{}
	hub.Trace(func(s core.Span) {
		names[s.Type] = append(names[s.Type], s.Name)
		assert.Equal(t, s.Type == core.SpanEvent, hub.Recipient() != nil)
	})
	source.Publish(1)
	source.Publish(2)
	picky.Run(func() {}) // for no event

	assert.Equal(t, []string{"never", "picky", "never"}, names[core.SpanSkip])
	assert.Equal(t, []string{"later", "later"}, names[core.SpanHandOff])
	assert.Equal(t, []string{"later", "never", "picky"}, hub.DescribeStreams()[0].Actors)
}
