package jsonc

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on what one [Parser] reads.
const (
	MaxSize   = 64 << 20
	maxDepth  = 64
	maxValues = 1 << 22 // each takes two bytes or more as text, but hundreds while it is parsed
)

// A path with single backslashes, such as "art\tree.png", may be valid JSON that means something else.
var (
	likePath      = regexp.MustCompile(`^"([A-Za-z]:[\\/]|[\pL\pN_./\\-]+\.[A-Za-z]\w{1,4}"$)`)
	controlEscape = regexp.MustCompile(`^(?:[^\\]|\\.)*?(\\[bfnrt])[^A-Z ]`)
)

// A Parser reads files, whose sizes count together towards its limits. The zero value is ready to use.
type Parser struct {
	// Warnings are about text that is valid, but probably not what was meant.
	Warnings     Mistakes
	size, values int
}

// Parse reads one value, in UTF-8 or, after a byte-order mark, UTF-16. It returns nil after a
// mistake that leaves the structure in doubt. A lesser one leaves an [Invalid] node in the tree.
func (p *Parser) Parse(name string, data []byte, mistakes *Mistakes) *Node {
	f := &file{name: Printable(name)}
	if p.size += len(data); p.size > MaxSize {
		mistakes.Add(f.at(0), "the scene is larger than the limit of %d MiB", MaxSize>>20)
		return nil
	}
	if !f.decode(data, mistakes) || !p.measure(f, mistakes) {
		return nil
	}
	r := repairer{file: f, text: f.text, mistakes: mistakes, replaced: map[int]bool{}}
	for !mistakes.Full() {
		value, err := hujson.Parse(r.text)
		if err == nil {
			return p.node(&value, &r)
		}
		if !r.repair(err) {
			break
		}
	}
	return nil
}

// Printable returns a file's name, quoted if it has characters that a terminal would act on.
func Printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// at returns a node that only marks a position.
func (f *file) at(offset int) *Node {
	return &Node{Kind: Null, file: f, start: int32(offset), end: int32(offset)}
}

// decode sets the file's text. That ends in a newline, as a last comment must.
func (f *file) decode(data []byte, mistakes *Mistakes) bool {
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		mistakes.Add(f.at(0), "%w", err)
		return false
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	f.text = append(slices.Clip(text), '\n')
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			mistakes.Add(f.at(i), "this is not UTF-8 text: save the file as UTF-8")
			return false
		}
		i += size
	}
	return true
}

// measure applies the limits on depth and on the number of values before the text is parsed,
// since hujson has none, and would run out of stack or memory.
func (p *Parser) measure(f *file, mistakes *Mistakes) bool {
	text, depth, last := f.text, 0, byte(0) // last is the latest byte outside spaces and comments
	skipTo := func(i int, end string) int {
		if n := bytes.Index(text[i:], []byte(end)); n >= 0 {
			return i + n + len(end) - 1
		}
		return len(text)
	}
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c <= ' ':
			continue
		case c == '/' && text[i+1] == '/':
			i = skipTo(i+2, "\n")
			continue
		case c == '/' && text[i+1] == '*':
			i = skipTo(i+2, "*/")
			continue
		case c == '"':
			i = endOfString(text, i) - 1
		case c == '[' || c == '{':
			if depth++; depth > maxDepth {
				mistakes.Add(f.at(i), "this is nested more than %d levels deep", maxDepth)
				return false
			}
		case c == ']' || c == '}':
			depth--
		}
		if c != ']' && c != '}' && (last == 0 || last == ',' || last == '[' || last == '{') {
			p.values++
		}
		last = c
	}
	switch {
	case last == 0:
		mistakes.Add(f.at(0), `it is empty: the least is {"entities": []}`)
	case p.values > maxValues:
		mistakes.Add(f.at(0), "it has %d values, and the limit is %d: split it, or use a snapshot", p.values, maxValues)
	default:
		return true
	}
	return false
}

// endOfString returns the offset after the string that opens at start, or the length of the text.
func endOfString(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

func (p *Parser) node(v *hujson.Value, r *repairer) *Node {
	n := &Node{file: r.file, start: int32(v.StartOffset), end: int32(v.EndOffset)}
	switch value := v.Value.(type) {
	case *hujson.Object:
		n.Kind, n.Parts = Object, make([]*Node, len(value.Members))
		for i := range value.Members {
			n.Parts[i] = p.node(&value.Members[i].Value, r)
			n.Parts[i].Name = p.node(&value.Members[i].Name, r)
		}
	case *hujson.Array:
		n.Kind, n.Parts = List, make([]*Node, len(value.Elements))
		for i := range value.Elements {
			n.Parts[i] = p.node(&value.Elements[i], r)
		}
	case hujson.Literal:
		if !r.replaced[v.StartOffset] {
			p.literal(n, value)
		}
	}
	return n
}

func (p *Parser) literal(n *Node, text hujson.Literal) {
	switch text.Kind() {
	case 'n':
		n.Kind = Null
	case 't':
		n.Kind = True
	case 'f':
		n.Kind = False
	case '0':
		n.Kind, n.Text = Number, string(text)
	default:
		if n.Kind = String; bytes.IndexByte(text, '\\') < 0 {
			n.Text = string(text[1 : len(text)-1])
			return
		}
		if n.Text = text.String(); !likePath.Match(text) {
			return
		}
		if escape := controlEscape.FindSubmatch(text); escape != nil {
			p.Warnings.Add(n, `this looks like a path, but %s in it is read as a control character: write each \ as \\, or use /`, escape[1])
		}
	}
}
