package batches_test

import (
	"bytes"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

func TestWorkersCarryTheirSystemsLabels(t *testing.T) {
	onCores(t, 2, func(t *testing.T) {
		w := newWorld(t)
		w.populate(3)
		var data bytes.Buffer
		w.run(batches.New2(w.a, w.b).ParallelSystem(func(_ core.Step, chunk batches.Chunk2[A, B], _ *database.Buffer) {
			time.Sleep(time.Duration(1+chunk.From/chunkRows) * time.Second)
			if chunk.From == chunkRows { // the third chunk is under way
				assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&data, 0))
			}
		}))

		parsed, err := profile.Parse(&data)
		require.NoError(t, err)
		var workers []map[string][]string
		for _, sample := range parsed.Sample {
			for _, location := range sample.Location {
				if strings.HasSuffix(location.Line[0].Function.Name, "(*crew).work") {
					workers = append(workers, sample.Label)
				}
			}
		}
		labels := map[string][]string{"room": {"main"}, "system": {"system"}}
		assert.Equal(t, []map[string][]string{labels, labels}, workers)
	})
}
