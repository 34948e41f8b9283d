// Command generate writes the batches of each arity to arity.go.
package main

import (
	"bytes"
	_ "embed"
	"go/format"
	"log"
	"os"
	"strconv"
	"strings"
	"text/template"
)

//go:embed arity.go.tmpl
var source string

// An arity is the number of a batch's typed terms.
type arity int

// Join repeats pattern for each term, with $T for its type, $t for its name and
// $i for its index.
func (n arity) Join(pattern, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.NewReplacer("$T", string(rune('A'+i)), "$t", string(rune('a'+i)), "$i", strconv.Itoa(i)).Replace(pattern)
	}
	return strings.Join(parts, separator)
}

// List is Join with commas.
func (n arity) List(pattern string) string { return n.Join(pattern, ", ") }

func main() {
	var text bytes.Buffer
	if err := template.Must(template.New("arity").Parse(source)).Execute(&text, []arity{1, 2, 3, 4, 5, 6}); err != nil {
		log.Fatal(err)
	}
	formatted, err := format.Source(text.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("arity.go", formatted, 0o644); err != nil {
		log.Fatal(err)
	}
}
