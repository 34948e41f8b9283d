package groups_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func TestMirrorEqualsTheGroup(t *testing.T) {
	inEachStorage(t, func(t *testing.T, w world) {
		random := rand.New(rand.NewPCG(1, 2))
		values := []database.Value{w.a.Of(1), w.b.Of(1), w.x.Of(1), w.a.Without(), w.b.Without(), w.x.Without()}
		some := func() database.Value { return values[random.IntN(len(values))] }
		keys := make([]core.Key, 10)
		w.SpawnInto(keys, w.a.Of(1))
		terms := []groups.Term{groups.WithAny(w.a, w.b), groups.Without(w.x)}
		g, m := groups.New(w.DB, terms...), groups.NewMirror(t.Context(), w.DB, terms...)
		for range 100 {
			updated, i := m.Updated(), random.IntN(len(keys))
			w.Destroy(keys[i])
			keys[i] = w.Spawn(some(), some())
			w.EditMany(keys[i/2:i], some(), some())
			w.Settle()
			<-updated
			require.Equal(t, slices.SortedFunc(g.All(), core.Key.Compare), m.Keys())
			require.Equal(t, g.Count(), m.Count())
			require.Equal(t, g.Contains(keys[i]), m.Contains(keys[i]))
		}
		w.Close()
		assert.NoError(t, m.Wait())
	})
}

// Rule 7: an HTTP handler reads a mirror while the world runs, and never sees half
// of a tick.
func TestMirrorInAnHTTPHandler(t *testing.T) {
	db := database.New()
	defer db.Close()
	a := database.Register[A](db)
	db.SpawnMany(5, a.Of(1))
	m := groups.NewMirror(t.Context(), db, groups.With(a))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, m.Count()) }))
	defer server.Close()

	for range 50 {
		db.Clear()
		db.SpawnMany(5, a.Of(1))
		db.Settle()
		response, err := server.Client().Get(server.URL)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		require.NoError(t, err)
		require.Equal(t, "5", string(body))
	}
}

// Rule 17: a cancelled mirror says so, and leaves no goroutine.
func TestMirrorEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		m := groups.NewMirror(ctx, database.New())
		cancel()
		<-m.Done()
		assert.ErrorIs(t, m.Wait(), context.Canceled)
	})
}
