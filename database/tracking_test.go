package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/database"
)

// Rule 15: logic that skips other origins must not miss a live write that was
// coalesced with one of them.
func TestAChangeIsLiveIfAnyOfItsWritesWas(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.health.Of(0))
	var got []database.Origin
	w.health.ChangedKeys().Subscribe(func(e database.Event) { got = append(got, e.Origin) })
	for _, writes := range [][]database.Origin{
		{database.Rewound, database.Live}, {database.Live, database.Rewound}, {database.Rewound, database.Rewound},
	} {
		for _, origin := range writes {
			w.WithOrigin(origin, func() { w.health.Set(key, 1) })
		}
		w.Settle()
	}
	assert.Equal(t, []database.Origin{database.Live, database.Live, database.Rewound}, got)
}
