package core_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
)

func TestABatchThatPanicsDoesNotHoldBackLaterFlushes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := core.NewHub(nil)
		defer hub.Close()
		source := core.NewSource[int](hub, "numbers")
		items := source.Stream().Observe(t.Context()).Observe()
		assert.Panics(t, func() { hub.Batch(func() { panic("boom") }) })
		source.Publish(1)
		hub.Flush()
		synctest.Wait()
		assert.Len(t, items, 1)
	})
}

func TestPostedTasksRunThroughTheProtector(t *testing.T) {
	hub, ran := core.NewHub(nil), false
	hub.SetProtector(func(fn func()) {
		defer func() { _ = recover() }()
		fn()
	})
	hub.Post(func() { panic("boom") })
	hub.Post(func() { ran = true })
	hub.Admit()
	assert.True(t, ran)
}
