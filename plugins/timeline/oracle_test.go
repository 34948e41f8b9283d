package timeline_test

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/timeline"
)

type (
	vec2 = [2]float64
	vec3 [3]float64 // named, as a maths package's would be
	run  = [2]time.Duration
)

// An oracleCase is a prediction whose answer was worked out exactly.
type oracleCase struct {
	Name, Kind     string
	A, B           json.RawMessage
	Distance       float64
	Horizon        float64         `json:"horizon_s"`
	Runs           []run           `json:"ranges_ns"`
	Tolerance      time.Duration   `json:"tolerance_ns"`
	IllConditioned bool            `json:"ill_conditioned"`
	Grazes         []time.Duration `json:"grazes_ns"`
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &value))
	return value
}

func motionOf[V timeline.Vec](axes [][]float64) (v timeline.Vector[V]) {
	for axis, terms := range axes {
		for power, term := range terms {
			v.Terms[power][axis] = term
		}
	}
	return v
}

func (c oracleCase) predict(t *testing.T) timeline.Prediction {
	if c.Kind == "below" {
		return timeline.Polynomial(0, decode[[]float64](t, c.A)...).Below(timeline.Polynomial(0, decode[[]float64](t, c.B)...))
	}
	require.Equal(t, "within", c.Kind)
	a, b := decode[[][]float64](t, c.A), decode[[][]float64](t, c.B)
	if len(a) == 2 {
		return motionOf[vec2](a).Within(motionOf[vec2](b), timeline.Constant(c.Distance))
	}
	return motionOf[vec3](a).Within(motionOf[vec3](b), timeline.Constant(c.Distance))
}

func runsOf(p timeline.Prediction) []run {
	runs := []run{}
	for first, last := range p.Runs() {
		runs = append(runs, run{first, last})
	}
	return runs
}

// TestOracle checks the cases in testdata, or in the file that
// SHOAL_PREDICTION_CASES names.
func TestOracle(t *testing.T) {
	data, err := os.ReadFile(cmp.Or(os.Getenv("SHOAL_PREDICTION_CASES"), "testdata/cases.json"))
	require.NoError(t, err)
	cases := decode[[]oracleCase](t, data)
	require.NotEmpty(t, cases)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			got := c.predict(t).And(timeline.During(0, time.Duration(c.Horizon*1e9)))
			require.NoError(t, got.Err())
			switch {
			case strings.HasPrefix(c.Name, "sliding_contact_"): // rounding alone decides these
			case strings.HasPrefix(c.Name, "on_grid_"):
				assert.Equal(t, c.Runs, runsOf(got))
			case c.IllConditioned:
				assert.Empty(t, runsOf(c.inexcusable(got)))
			default:
				runs := runsOf(got)
				require.Len(t, runs, len(c.Runs))
				for i, want := range c.Runs {
					assert.LessOrEqual(t, (runs[i][0] - want[0]).Abs(), c.Tolerance, "the start of run %d", i)
					assert.LessOrEqual(t, (runs[i][1] - want[1]).Abs(), c.Tolerance, "the end of run %d", i)
				}
			}
		})
	}
}

// inexcusable returns where got is wrong, far from any graze or end of a run.
func (c oracleCase) inexcusable(got timeline.Prediction) timeline.Prediction {
	var want timeline.Prediction
	doubtful := c.Grazes
	for _, r := range c.Runs {
		want, doubtful = want.Or(timeline.During(r[0], r[1])), append(doubtful, r[:]...)
	}
	wrong := got.Xor(want)
	for _, at := range doubtful {
		wrong = wrong.And(timeline.During(at-c.Tolerance, at+c.Tolerance).Not())
	}
	return wrong
}
