package conventions

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/shoal-ecs/shoal/"
	root   = "../.."
)

// layers lists the top folders. Each may import only those before it.
var layers = []string{"core", "database", "groups", "app", "plugins", "examples"}

// pluginNeeds lists the other plugins that a plugin may import.
var pluginNeeds = map[string][]string{"inspector": {"computeds"}, "transforms": {"relations"}}

func goList(t *testing.T, arguments ...string) []string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", append([]string{"list"}, arguments...)...)
	command.Dir = root
	output, err := command.Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

// mayImport takes paths within the module.
func mayImport(importer, imported string) bool {
	from, to := strings.Split(importer, "/"), strings.Split(imported, "/")
	above, below := slices.Index(layers, to[0]), slices.Index(layers, from[0])
	switch {
	case from[0] == "internal":
		return true
	case above < 0 || below < 0:
		return false
	case above != below:
		return above < below
	case from[0] == "plugins":
		return from[1] == to[1] || slices.Contains(pluginNeeds[from[1]], to[1])
	default:
		return from[0] != "examples" || from[1] == to[1]
	}
}

func TestImportsPointUpwards(t *testing.T) {
	packages := goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	require.Greater(t, len(packages), len(layers))
	for _, line := range packages {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		assert.Contains(t, append(layers, "internal"), strings.Split(importer, "/")[0])
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours {
				assert.True(t, mayImport(importer, imported), "%s imports %s", importer, imported)
			}
		}
	}
}

func TestTheImportRuleRefuses(t *testing.T) {
	for _, pair := range [][2]string{
		{"database", "groups"},
		{"app", "plugins/batches"},
		{"plugins/batches", "plugins/views"},
		{"plugins/batches", "internal/bench"},
		{"examples/hello", "examples/arena"},
	} {
		assert.False(t, mayImport(pair[0], pair[1]), "%s imports %s", pair[0], pair[1])
	}
}

func TestDatabaseAndGroupsLinkNoFx(t *testing.T) {
	linked := goList(t, "-deps", "./database", "./groups")
	require.Contains(t, linked, "github.com/reactivex/rxgo/v2")
	for _, path := range linked {
		assert.NotRegexp(t, `go\.uber\.org/(fx|dig)|websocket|gonum`, path)
	}
}
