package conventions

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Users pay about a millisecond for each function that Shoal's generic code makes them compile,
// for each of their types, in each package that mentions it.
func TestFewFunctionsAreCompiledForEachType(t *testing.T) {
	for name, c := range map[string]struct {
		imports []string
		use     string // of the type T
		most    int
	}{
		"component": {[]string{"database"}, `func(db *database.DB) { c := database.Register[T](db); c.Get(db.Spawn(c.Of(T{}))) }`, 120},
		"relation":  {[]string{"database", "plugins/relations"}, `func(db *database.DB) *relations.Relation[T] { return relations.One[T](db) }`, 290},
		"view": {
			[]string{"database", "plugins/views"},
			`func(m database.Members, h views.Handler[T]) *views.Resolver[T] { return views.NewPooled(m, views.NewPool(h)) }`, 70,
		},
		"event": {
			[]string{"app", "plugins/reactive"},
			`func(b *app.Bus[T]) app.Logic { return reactive.ToEvent(reactive.On(b.Stream()), func(T) {}) }`, 80,
		},
	} {
		t.Run(name, func(t *testing.T) {
			each := compiledFunctions(t, c.imports, c.use, 2) - compiledFunctions(t, c.imports, c.use, 1)
			t.Logf("%d functions for each type", each)
			assert.Positive(t, each)
			assert.LessOrEqual(t, each, c.most, "move what does not need the type into code that is not generic")
		})
	}
}

// compiledFunctions counts the functions of a package that uses some types, each with its own layout.
func compiledFunctions(t *testing.T, imports []string, use string, types int) (count int) {
	var source strings.Builder
	source.WriteString("package user\n")
	for _, path := range imports {
		fmt.Fprintf(&source, "import %q\n", module+path)
	}
	for i := range types {
		named := strings.NewReplacer("[T]", fmt.Sprintf("[T%d]", i), "(T", fmt.Sprintf("(T%d", i))
		fmt.Fprintf(&source, "type T%d struct{ F%[1]d float64 }\nvar Use%[1]d = %s\n", i, named.Replace(use))
	}
	file, archive := filepath.Join(t.TempDir(), "user.go"), filepath.Join(t.TempDir(), "user.a")
	require.NoError(t, os.WriteFile(file, []byte(source.String()), 0o600))
	goTool(t, "build", "-o", archive, file)
	for line := range strings.Lines(goTool(t, "tool", "nm", archive)) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[1] == "T" {
			count++
		}
	}
	return count
}

func goTool(t *testing.T, arguments ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", arguments...)
	command.Dir = root
	var problems strings.Builder
	command.Stderr = &problems
	output, err := command.Output()
	require.NoError(t, err, problems.String())
	return string(output)
}
