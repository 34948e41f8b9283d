package batches_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// Rule 6.
func TestDebugNamesAWriteToAReadOnlyTerm(t *testing.T) {
	type mass float64
	for _, options := range [][]database.ComponentOption{nil, {database.Sparse()}} {
		db := database.New(database.Debug(true))
		masses := database.Register[mass](db, append(options, database.Name("mass"))...)
		key := db.Spawn(masses.Of(1))
		reader, writer := batches.New1(masses, batches.ReadOnly(masses)), batches.New1(masses)
		const mistake = "a loop wrote to mass, which it had declared read-only"

		require.ErrorContains(t, db.Guard(func() {
			for m := range reader.All() {
				*m++
			}
		}), mistake)
		require.ErrorContains(t, db.Guard(func() {
			for m := range writer.All() {
				*m++
			}
			reader.Each(func(_ core.Key, m *mass) { *m++ })
		}), mistake)

		for name, legal := range map[string]func(){
			"a write by key": func() { reader.Each(func(_ core.Key, m *mass) { masses.Set(key, *m+1) }) },
			"an outer loop": func() {
				writer.Each(func(_ core.Key, outer *mass) { reader.Each(func(_ core.Key, m *mass) { *outer += *m }) })
			},
			"an inner loop": func() {
				reader.Each(func(_ core.Key, m *mass) { writer.Each(func(_ core.Key, inner *mass) { *inner += *m }) })
			},
			"an earlier Ref": func() { p, _ := masses.Ref(key); reader.Each(func(_ core.Key, m *mass) { *p += *m }) },
		} {
			require.NoError(t, db.Guard(legal), name)
			db.Settle()
		}
	}
}
