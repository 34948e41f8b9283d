package snapshots

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxSceneSize   = 64 << 20
	maxSceneDepth  = 64
	maxSceneValues = 1 << 22 // each takes two bytes or more as text, but over a hundred as a node
)

// A jsonNode is a JSON value, and where it was written.
type jsonNode struct {
	token json.Token // the opening delimiter of an object or a list
	text  []byte     // all of it, as written
	line  int
	name  string // if it is a member of an object
	parts []*jsonNode
}

func (p *jsonNode) isObject() bool { return p.token == json.Delim('{') }
func (p *jsonNode) isList() bool   { return p.token == json.Delim('[') }

func (p *jsonNode) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", p.line, fmt.Errorf(format, args...))
}

// isNot returns the error for a node that is not what its place wants.
func (p *jsonNode) isNot(what any, want string) error {
	found := fmt.Sprintf("%.40s", p.text)
	switch text, isString := p.token.(string); {
	case p.isObject():
		found = "an object"
	case p.isList():
		found = "a list"
	case isString:
		found = fmt.Sprintf("the string %.40q", text)
	}
	return p.errorf("%v wants %s, not %s", what, want, found)
}

// readJSON reads one value, in any of the encodings that editors save in.
func readJSON(r io.Reader) (*jsonNode, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxSceneSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSceneSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxSceneSize>>20)
	}
	if text, err = toUTF8(text); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New(`it is empty: the least is {"entities": []}`)
	}
	if n := countValues(text); n > maxSceneValues {
		return nil, fmt.Errorf("it has %d values, and the limit is %d: split it, or use a snapshot", n, maxSceneValues)
	}
	// Only a whole reading says exactly where a mistake is. Its limit on depth is far
	// beyond a scene's, which the jsonReader will meet and name.
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if ok && !strings.Contains(syntax.Error(), "exceeded max depth") {
		return nil, explain(text, syntax)
	}
	reader := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	reader.UseNumber()
	return reader.node(1)
}

// countValues returns the number of nodes in valid JSON. Each but the outermost
// is followed by a comma or a closing bracket.
func countValues(text []byte) int {
	n, quoted, last := 1, false, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted, last = !quoted, c
		case quoted || c <= ' ':
		default:
			if c == ',' || c == ']' && last != '[' || c == '}' && last != '{' {
				n++
			}
			last = c
		}
	}
	return n
}

func toUTF8(text []byte) ([]byte, error) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(text) >= 2 && len(text)%2 == 0 && order.Uint16(text) == '\ufeff' {
			units := make([]uint16, len(text)/2)
			for i := range units {
				units[i] = order.Uint16(text[2*i:])
			}
			text = []byte(string(utf16.Decode(units)))
		}
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d: this is not UTF-8 text: save the file as UTF-8", number)
		}
	}
	return text, nil
}

func explain(text []byte, syntax *json.SyntaxError) error {
	at := min(max(int(syntax.Offset)-1, 0), len(text)-1)
	hint := ""
	switch c := text[at]; {
	case strings.Contains(syntax.Error(), "unexpected end"):
	case c == '/' || c == '#':
		hint = ": JSON has no comments"
	case (c == '}' || c == ']') && bytes.HasSuffix(bytes.TrimSpace(text[:at]), []byte(",")):
		hint = ": remove the comma before it"
	case bytes.HasPrefix(text[at:], []byte("NaN")) || bytes.HasPrefix(text[at:], []byte("Inf")):
		hint = `: write "NaN", "+Inf" or "-Inf", in quotes`
	case c == '\'' || c >= utf8.RuneSelf:
		hint = `: use straight double quotes (") and plain spaces`
	}
	return fmt.Errorf("line %d: %w%s", 1+bytes.Count(text[:at], []byte("\n")), syntax, hint)
}

type jsonReader struct {
	*json.Decoder
	text []byte
	end  int // of the last token
	line int // that it is on
}

// next returns a token and where it starts.
func (r *jsonReader) next() (token json.Token, start int, err error) {
	if token, err = r.Token(); err != nil {
		return nil, 0, err
	}
	passed := r.text[r.end:r.InputOffset()]
	r.end, r.line = r.end+len(passed), r.line+bytes.Count(passed, []byte("\n"))
	return token, r.end - len(bytes.TrimLeft(passed, " \t\n,:")), nil
}

func (r *jsonReader) node(depth int) (*jsonNode, error) {
	token, start, err := r.next()
	if err != nil {
		return nil, err
	}
	p := &jsonNode{token: token, line: r.line}
	if p.isObject() || p.isList() {
		if depth > maxSceneDepth {
			return nil, p.errorf("this is nested more than %d levels deep", maxSceneDepth)
		}
		for r.More() {
			part, err := r.part(p.isObject(), depth+1)
			if err != nil {
				return nil, err
			}
			p.parts = append(p.parts, part)
		}
		_, _, err = r.next()
	}
	p.text = r.text[start:r.end]
	return p, err
}

func (r *jsonReader) part(named bool, depth int) (*jsonNode, error) {
	if !named {
		return r.node(depth)
	}
	name, _, err := r.next()
	if err != nil {
		return nil, err
	}
	line := r.line
	p, err := r.node(depth)
	if err == nil {
		p.name, _ = name.(string)
		p.line = line
	}
	return p, err
}
