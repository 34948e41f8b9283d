package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
)

// The room really sleeps, so this fails if a WakeAt is forgotten.
func TestTheWizardWakesOnTimeAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		dir := t.TempDir()
		for range 2 {
			room, err := app.Open(t.Context(), game(dir, &out))
			require.NoError(t, err)
			time.Sleep(4500 * time.Millisecond) // only the bubble's clock moves
			require.NoError(t, room.Close())
		}
		require.Equal(t, "0s fireball\n2s fireball\n4s fireball\n6s fireball\n8s fireball\n", out.String())
	})
}
