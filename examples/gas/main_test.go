package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type report struct {
	collisions int
	z, drift   float64
	state      string
}

func gas(t *testing.T, args string) (r report) {
	t.Helper()
	var stdout, stderr strings.Builder
	require.Zero(t, run(strings.Fields(args), &stdout, &stderr), stderr.String())
	assert.Contains(t, stderr.String(), "100%")
	_, err := fmt.Sscanf(stdout.String(), "collisions %d\nZ %g\nenergy-drift %g\nstate %s\n", &r.collisions, &r.z, &r.drift, &r.state)
	require.NoError(t, err)
	return r
}

func TestThePressureIsThatOfTheory(t *testing.T) {
	const packing = 0.3
	for args, want := range map[string]float64{
		"-dim 3": (1 + packing + packing*packing - packing*packing*packing) / (1 - packing) / (1 - packing) / (1 - packing), // Carnahan and Starling
		"-dim 2": (1 + packing*packing/8) / (1 - packing) / (1 - packing),                                                   // Henderson
	} {
		r := gas(t, args+" -n 864 -packing 0.3 -time 25")
		assert.InEpsilon(t, want, r.z, 0.01, args)
		assert.Less(t, r.drift, 1e-9, args)
	}
}

func TestOnlyTheSeedChangesTheState(t *testing.T) {
	r := gas(t, "-n 200 -time 3 -step 1")
	assert.Equal(t, r, gas(t, "-n 200 -time 3 -step 0.001"))
	assert.Equal(t, r, gas(t, "-n 200 -time 3 -step 7"))
	assert.NotEqual(t, r.state, gas(t, "-n 200 -time 3 -seed 2").state)
}

func TestSmallAndDenseBoxesRun(t *testing.T) {
	for _, args := range []string{"-n 2 -packing 0.1", "-dim 2 -n 3", "-n 32 -packing 0.7 -time 1", "-dim 2 -n 100 -packing 0.7"} {
		assert.Positive(t, gas(t, args).collisions, args)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-dim 4": "-dim is 4", "-n 1": "-n is 1", "-packing NaN": "-packing is NaN", "-time 0": "-time is 0",
		"-step -1": "-step is -1", "extra": "unexpected argument", "-packing 0.8": "do not fit",
	} {
		var stdout, stderr strings.Builder
		assert.NotZero(t, run(strings.Fields(args), &stdout, &stderr))
		assert.Contains(t, stderr.String(), want)
		assert.Empty(t, stdout.String())
	}
}
