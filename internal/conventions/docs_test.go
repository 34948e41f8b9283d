package conventions

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	goBlock   = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	localLink = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	codeSpan  = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	elision   = regexp.MustCompile(`(?m)^\s*// \.\.\.$`)
)

// read returns the repository's files that have an extension, by path.
func read(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// isExcerpt reports whether source has snippet's lines, apart from spacing. A
// line "// ..." stands for any others.
func isExcerpt(snippet, source string) bool {
	for _, part := range elision.Split(snippet, -1) {
		var found bool
		if _, source, found = strings.Cut(source, squeeze(part)); !found {
			return false
		}
	}
	return true
}

func TestSnippetsAreExcerptsOfCompiledCode(t *testing.T) {
	var sources []string
	for _, source := range read(t, ".go") {
		sources = append(sources, squeeze(source))
	}
	snippets := 0
	for path, page := range read(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
			snippets++
			found := slices.ContainsFunc(sources, func(source string) bool { return isExcerpt(block[1], source) })
			assert.True(t, found, "%s has a snippet that no Go file has:\n%s", path, block[1])
		}
	}
	assert.Positive(t, snippets)
}

func TestAnExcerptKeepsItsOrder(t *testing.T) {
	assert.True(t, isExcerpt("a()\n// ...\n\tc()", "a() b() c()"))
	assert.False(t, isExcerpt("c()\n// ...\na()", "a() b() c()"))
	assert.False(t, isExcerpt("a()\nc()", "a() b() c()"))
}

func TestLinksLeadSomewhere(t *testing.T) {
	for path, page := range read(t, ".md") {
		for _, link := range localLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(page, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link[1]))
			assert.NoError(t, err, "in %s", path)
		}
	}
}
