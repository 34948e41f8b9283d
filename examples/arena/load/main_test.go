package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func load(t *testing.T, args string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = run(t.Context(), strings.Fields(args), &out, &errs)
	return code, out.String(), errs.String()
}

func TestLoadReportsAndStops(t *testing.T) {
	code, stdout, stderr := load(t, "-clients 3 -time 1s")
	require.Zero(t, code, stderr)
	assert.Regexp(t, `^clients 3\ntick p50 .* p99 .*\nlatency p50 .* p99 .*\nupdates [1-9]`, stdout)
}

func TestLoadIsBounded(t *testing.T) {
	for _, args := range []string{"-clients 0", "-clients 1001", "-time 0s", "-time 11m", "-fast", "now"} {
		code, _, stderr := load(t, args)
		assert.Equal(t, 2, code, args)
		assert.Contains(t, stderr, strings.Fields(args)[0])
	}
}

func TestPercentiles(t *testing.T) {
	var samples []time.Duration
	for i := range time.Duration(200) {
		samples = append(samples, (200-i)*time.Millisecond)
	}
	assert.Equal(t, "p50 100ms p90 180ms p99 198ms max 200ms samples 200", percentiles(samples))
	assert.Contains(t, percentiles(nil), "no samples")
}
