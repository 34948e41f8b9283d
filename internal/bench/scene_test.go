package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type follows struct{}

// sceneOf has n entities under one parent, with their orders reversed. Each has a child
// from one of n/10 prefabs, and follows the next.
func sceneOf(n int) string {
	var text strings.Builder
	text.WriteString(`{"prefabs": {`)
	for i := range n / 10 {
		fmt.Fprintf(&text, `"p%d": {"components": {"Velocity": {"x": %[1]d}}, "children": [{"id": "c", "components": {"follows": "p%[1]d"}}]},`+"\n", i)
	}
	text.WriteString(`}, "entities": [{"id": "root"},`)
	for i := range n {
		fmt.Fprintf(&text, `{"id": "e%d", "prefab": "p%d", "components": {"Position": {"x": 1.5}, "ChildOf": {"target": "root", "order": %d}, "follows": ["e%d"]}}, // a comment`+"\n",
			i, i/10, n-i, (i+1)%n)
	}
	text.WriteString("]}")
	return text.String()
}

// BenchmarkScene times reading and spawning a scene with prefabs, children and links. The
// time for each entity should be about the same at both sizes.
func BenchmarkScene(b *testing.B) {
	for _, n := range []int{2000, 20000} {
		b.Run(fmt.Sprintf("n=%d", n), func(b *testing.B) {
			text := sceneOf(n)
			b.ReportAllocs()
			for b.Loop() {
				w := newWorld()
				tree := relations.HierarchyOf(w.DB)
				relations.Many[follows](w.DB)
				scene, err := snapshots.ReadScene(w.DB, strings.NewReader(text))
				require.NoError(b, err)
				keys, err := scene.Spawn()
				require.NoError(b, err)
				w.Settle()
				require.Equal(b, []int{2*n + 1, n}, []int{w.Count(), tree.ChildCount(keys["root"])})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(2*n), "ns/entity")
		})
	}
}
