package fxapp

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
)

func TestTheLinkedFxHasTheKnownLayout(t *testing.T) {
	assert.True(t, knownLayout())
	assert.Nil(t, typeAt("root", "renamed"))
	assert.Nil(t, typeAt("validate", "inner"))
}

func TestASiteThatKnowsNothingStillMakesAWorkingApp(t *testing.T) {
	site, invoked := new(Site), false
	assert.False(t, site.Known() || site.ChoosesLogger() || site.Decorates(nil))
	require.NoError(t, fx.New(fx.NopLogger,
		site.Later("later", func() fx.Option { panic("called") }),
		site.Inside("inside", fx.Invoke(func() {
			site.WatchHooks().MoveDependentsLast(nil)
			invoked = true
		})),
	).Err())
	assert.True(t, invoked)
}
