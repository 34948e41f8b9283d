package conventions

import (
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

// mailboxUsers lists the layers that may import internal/mailbox. A plugin may
// not, as it uses only what a stranger's plugin could.
var mailboxUsers = []string{"core", "database", "app"}

// pluginNeeds lists the other plugins that a plugin may import. plugins/internal has code that several of them share, and is
// held to the same rules as a plugin.
var pluginNeeds = map[string][]string{
	"cluster":     {"snapshots", "commits", "relations", "reactive", "internal"},
	"commits":     {"snapshots", "relations", "reactive", "internal"},
	"inspector":   {"computeds"},
	"internal":    {"relations"},
	"replay":      {"snapshots"},
	"replication": {"relations"},
	"transforms":  {"relations"},
}

// linkers lists, for each heavy dependency, the folders whose packages may link it.
var linkers = map[string][]string{
	"go.uber.org/fx":                 {"app", "plugins", "examples", "internal/banktest"},
	"go.uber.org/dig":                {"app", "plugins", "examples", "internal/banktest"},
	"github.com/coder/websocket":     {"plugins/replication", "examples"},
	"github.com/prometheus":          {"plugins/inspector/metrics", "examples"},
	"github.com/nats-io":             {"plugins/cluster", "examples/zones", "examples/dungeon"},
	"github.com/nats-io/nats-server": {"plugins/cluster/embedded", "examples/zones"},
	"github.com/fxamacker/cbor":      {"plugins/snapshots", "plugins/replay", "plugins/cluster", "plugins/commits", "examples", "internal/banktest"},
	"github.com/tailscale/hujson":    {"plugins/snapshots", "plugins/replay", "plugins/cluster", "plugins/commits", "examples", "internal/banktest"},
	"go.etcd.io/bbolt":               {"plugins/commits/bolt", "examples/lobby", "examples/dungeon"},
	"github.com/jackc":               {"plugins/commits/postgres", "examples/dungeon"},
	"github.com/anishathalye":        {"internal/banktest"},
	"github.com/santhosh-tekuri":     {}, // only tests use it
	"github.com/go-gl/mathgl":        {"plugins/transforms", "examples"},
	"gonum.org/v1/gonum":             {"plugins/batches", "examples"},
}

func goList(t *testing.T, arguments ...string) []string {
	t.Helper()
	return strings.Split(strings.TrimSpace(goTool(t, append([]string{"list"}, arguments...)...)), "\n")
}

// mayImport takes paths within the module.
func mayImport(importer, imported string) bool {
	from, to := strings.Split(importer, "/"), strings.Split(imported, "/")
	above, below := slices.Index(layers, to[0]), slices.Index(layers, from[0])
	switch {
	case from[0] == "internal":
		return true
	case imported == "internal/mailbox":
		return slices.Contains(mailboxUsers, from[0])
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
		{"plugins/batches", "internal/mailbox"},
		{"examples/hello", "internal/mailbox"},
		{"app", "internal/bench"},
		{"examples/hello", "examples/arena"},
	} {
		assert.False(t, mayImport(pair[0], pair[1]), "%s imports %s", pair[0], pair[1])
	}
}

func within(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }

// mayLink takes a path within the module, and any import path.
func mayLink(linker, linked string) bool {
	for dependency, folders := range linkers {
		if within(linked, dependency) && !slices.ContainsFunc(folders, func(folder string) bool { return within(linker, folder) }) {
			return false
		}
	}
	return true
}

// A program pays only for the plugins that it imports, and one with only the
// database and groups for none.
func TestHeavyDependenciesStayWithTheirPlugins(t *testing.T) {
	links := map[string][]string{}
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...") {
		paths := strings.Fields(line)
		linker := strings.TrimPrefix(paths[0], module)
		links[linker] = paths[1:]
		assert.Empty(t, forbidden(linker, paths[1:]), "%s links what it may not", linker)
	}

	require.Contains(t, links["groups"], "github.com/reactivex/rxgo/v2", "indirect imports are listed")
	assert.Contains(t, forbidden("groups", links["app"]), "go.uber.org/fx")
	assert.Contains(t, forbidden("plugins/views", links["plugins/replication"]), "github.com/coder/websocket")
	assert.Contains(t, forbidden("plugins/inspector", links["plugins/inspector/metrics"]), "github.com/prometheus/client_golang/prometheus")
}

func forbidden(linker string, linked []string) []string {
	return slices.DeleteFunc(slices.Clone(linked), func(path string) bool { return mayLink(linker, path) })
}

func TestTheLinkRuleRefuses(t *testing.T) {
	const client, server = "github.com/nats-io/nats.go", "github.com/nats-io/nats-server/v2/server"
	both := []string{client, server}
	for linker, want := range map[string][]string{
		"database":                 both,
		"groups":                   both,
		"plugins/snapshots":        both,
		"examples/arena":           both,
		"plugins/cluster":          {server},
		"plugins/cluster/embedded": {},
		"examples/zones":           {},
	} {
		assert.Equal(t, want, forbidden(linker, both), linker)
	}
}
