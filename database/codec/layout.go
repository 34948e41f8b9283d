package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const (
	maxLayoutBytes = 64 << 10
	maxLayoutDepth = 64
	layoutLimits   = "a layout of at most 64 KiB and 64 levels"
)

const remedy = "give the type that holds it the methods MarshalBinary and UnmarshalBinary"

// describe returns the layout of t, which lies within the outer types.
func describe(t reflect.Type, path string, outer []reflect.Type) (string, error) {
	if i := slices.Index(outer, t); i >= 0 {
		return "^" + strconv.Itoa(len(outer)-i), nil
	}
	outer = append(outer, t)
	var prefix string
	switch s, word := shapeOf(t); s.form {
	case formless:
		return "", fmt.Errorf("%s (%v) cannot be saved: %s", path, t, remedy)
	case structForm:
		return describeStruct(t, path, outer)
	case arrayForm:
		prefix, path = fmt.Sprintf("[%d]", t.Len()), path+"[i]"
	case sliceForm:
		prefix, path = "[]", path+"[i]"
	case pointerForm:
		prefix = "*"
	case mapForm:
		path += "[key]"
		key, err := describe(t.Key(), path, outer)
		if err != nil {
			return "", err
		}
		prefix = "map[" + key + "]"
	default:
		return word, nil
	}
	elem, err := describe(t.Elem(), path, outer)
	return prefix + elem, err
}

func describeStruct(t reflect.Type, path string, outer []reflect.Type) (string, error) {
	var fields []string
	for _, field := range fieldsOf(t) {
		if hidden(field) {
			return "", fmt.Errorf("%s.%s is unexported: export it, or %s", path, field.Name, remedy)
		}
		layout, err := describe(field.Type, path+"."+field.Name, outer)
		if err != nil {
			return "", err
		}
		fields = append(fields, field.Name+" "+layout)
	}
	return "{" + strings.Join(fields, ",") + "}", nil
}

// A node is a layout that has been parsed. Those of recursive types form cycles.
type node struct {
	shape
	text      string
	length    int
	key, elem *node
	names     []string
	fields    []*node
}

type parser struct {
	rest  string
	outer []*node
	bad   bool
}

func parse(layout string) (*node, error) {
	p := parser{rest: layout, bad: len(layout) > maxLayoutBytes}
	n := p.node()
	if p.bad || p.rest != "" {
		return nil, fmt.Errorf("%w: %.40q is not %s", ErrMalformed, layout, layoutLimits)
	}
	return n, nil
}

func (p *parser) node() *node {
	if p.bad = p.bad || len(p.outer) == maxLayoutDepth; p.bad {
		return nil
	}
	if p.accept("^") {
		up := p.number()
		if p.bad = p.bad || up < 1 || up > len(p.outer); p.bad {
			return nil
		}
		return p.outer[len(p.outer)-up]
	}
	n, start := new(node), p.rest
	p.outer = append(p.outer, n)
	switch {
	case p.accept("*"):
		n.form, n.elem = pointerForm, p.node()
	case p.accept("[]"):
		n.form, n.elem = sliceForm, p.node()
	case p.accept("["):
		n.form, n.length = arrayForm, p.number()
		p.expect("]")
		n.elem = p.node()
	case p.accept("map["):
		n.form, n.key = mapForm, p.node()
		p.expect("]")
		n.elem = p.node()
	case p.accept("{"):
		n.form = structForm
		for !p.bad && !p.accept("}") {
			if len(n.names) > 0 {
				p.expect(",")
			}
			n.names = append(n.names, p.word())
			p.expect(" ")
			n.fields = append(n.fields, p.node())
		}
	default:
		n.shape = words[p.word()]
		p.bad = n.form == formless
	}
	p.outer, n.text = p.outer[:len(p.outer)-1], start[:len(start)-len(p.rest)]
	return n
}

func (p *parser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) expect(prefix string) { p.bad = !p.accept(prefix) || p.bad }

func (p *parser) word() string {
	end := strings.IndexAny(p.rest, " ,]}")
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return word
}

func (p *parser) number() int {
	n, err := strconv.ParseUint(p.word(), 10, 31)
	p.bad = p.bad || err != nil
	return int(n)
}
