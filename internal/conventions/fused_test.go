package conventions

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var crossBuilds = flag.Bool("cross", false, "run the tests that compile for other processors, which takes minutes the first time")

var (
	fusedInstruction = regexp.MustCompile(`\((\S+)\)\t(FN?M(?:ADD|SUB)\w+)\t`)
	arithmeticCall   = regexp.MustCompile(`\((\S+)\)\t(?:CALL|JMP)\t((?:math|math/cmplx|github.com/go-gl/\S+|gonum.org/\S+)\.\S+|math/rand\S+(?:Norm|Exp)Float64)\(SB\)`)
	// These have one right answer, or only move numbers about, so it does not matter how they are compiled.
	exactFunction = regexp.MustCompile(`^math\.(?i:arch)?(?i:float64bits|float64frombits|abs|ceil|floor|trunc|round|mod|modf|remainder|frexp|ldexp|nextafter|min|max|sqrt)$` +
		`|mgl64\.\(?\*?\w+\)?\.(Mat[234]|SetCol|Cols|String)$|^gonum.org/v1/gonum/internal/asm/f64.AxpyUnitaryTo$`)
)

// mayFuse lists the files and folders whose arithmetic is no part of a tick of the simulation.
var mayFuse = []string{
	"plugins/replication",                         // rates in real time, and what each client is sent
	"plugins/snapshots/internal/scenes/scalar.go", // reading a duration that is given in days
	"plugins/cluster", "plugins/commits",          // these only move bytes, and their drivers take long to compile
}

func isExempt(path string) bool {
	return slices.ContainsFunc(mayFuse, func(exempt string) bool { return strings.HasPrefix(path, module+exempt) })
}

// fusions compiles packages for arm64, where the compiler fuses more than for amd64. It returns their fused
// instructions, and their calls of other libraries' arithmetic, which may be fused out of sight.
func fusions(t *testing.T, packages ...string) (found []string) {
	command := exec.CommandContext(t.Context(), "go", append([]string{"build", "-trimpath", "-gcflags=-S", "-o", os.DevNull}, packages...)...)
	command.Dir, command.Env = root, append(os.Environ(), "GOARCH=arm64", "GOOS=linux", "CGO_ENABLED=0")
	listing, err := command.CombinedOutput()
	require.NoError(t, err, "%.2000s", listing)
	var function string
	for line := range strings.Lines(string(listing)) {
		if name, _, starts := strings.Cut(line, " STEXT"); starts {
			function = name
		}
		if strings.Contains(line, "\tTEXT\t") && strings.Contains(line, "WRAPPER") {
			function = "" // the compiler makes one for each method of an embedded vector, called or not
		}
		var match []string
		if strings.Contains(line, "FM") || strings.Contains(line, "FNM") {
			match = fusedInstruction.FindStringSubmatch(line)
		} else if strings.Contains(line, "\tmath") || strings.Contains(line, "\tgithub.com/go-gl") || strings.Contains(line, "\tgonum") {
			match = arithmeticCall.FindStringSubmatch(line)
		}
		if match == nil || function == "" || exactFunction.MatchString(match[2]) {
			continue
		}
		if !isExempt(match[1]) {
			found = append(found, function+": "+match[2]+" at "+match[1])
		}
	}
	return slices.Compact(found)
}

// Rule 14. Generic code is seen as far as the library and the arena instantiate it.
func TestNoArithmeticIsFused(t *testing.T) {
	if !*crossBuilds {
		t.Skip("needs -cross")
	}
	planted := strings.Join(fusions(t, "./internal/conventions/testdata/fused"), "\n")
	for _, function := range []string{"Plain", "Inlined", "Called", "Library"} {
		require.Contains(t, planted, "fused."+function+":")
	}
	require.NotContains(t, planted, "fused.Rounded:")

	packages := goList(t, "./core/...", "./database/...", "./groups/...", "./app/...", "./plugins/...", "./examples/arena/...")
	found := fusions(t, slices.DeleteFunc(packages, isExempt)...)
	assert.Empty(t, strings.Join(found, "\n"), "round each product that feeds a sum, as in float64(x*y) + z")
}

// Rule 14.
func TestTheArenaHasOneStateUnderEveryGOAMD64(t *testing.T) {
	if !*crossBuilds || runtime.GOARCH != "amd64" {
		t.Skip("needs -cross, and an x86-64 processor")
	}
	state := func(level string) string {
		t.Setenv("GOAMD64", level)
		program := filepath.Join(t.TempDir(), "arena.exe")
		goTool(t, "build", "-trimpath", "-o", program, "./examples/arena")
		output, err := exec.CommandContext(t.Context(), program, "-bodies", "2000", "-bots", "30", "-ticks", "1200").CombinedOutput()
		if strings.Contains(string(output), "microarchitecture support") {
			t.Skip("the processor cannot run GOAMD64=" + level)
		}
		require.NoError(t, err, "%s", output)
		line := regexp.MustCompile(`(?m)^state \w+$`).Find(output)
		require.NotEmpty(t, line, "%s", output)
		return string(line)
	}
	assert.Equal(t, state("v1"), state("v3"))
}
