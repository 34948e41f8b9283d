package inspector

import (
	"cmp"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The limits on what is shown of one value.
const (
	deepest      = 12
	mostElements = 100
	mostParts    = 2000
	longestText  = 4096
	keyDepth     = 3
	keysPerPart  = 5 // all of a map's keys must be sorted, so they count against mostParts
)

// A part is a value, or a piece of one, as text. Numbers are text too, since JSON
// has no NaN and its readers round large integers.
type part struct {
	Name     string `json:"name,omitempty"`
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Note     string `json:"note,omitempty"`   // why something is not shown, or is odd
	Number   bool   `json:"number,omitempty"` // whatever its type is called
	Editable bool   `json:"editable,omitempty"`
	Parts    []part `json:"parts,omitempty"`
}

// A viewer turns one value into parts.
type viewer struct {
	budget int
	trail  []reference // what is being shown, outermost first
}

type reference struct {
	address uintptr
	of      reflect.Type
}

// An access says how a part was reached.
type access struct {
	depth  int
	shared bool // through a pointer, so other goroutines may be using it
	fixed  bool // it cannot be edited
}

func view(value reflect.Value, budget int) part {
	return (&viewer{budget: budget}).show(value, access{})
}

func (w *viewer) show(v reflect.Value, by access) part {
	p := part{Type: v.Type().String()}
	w.budget--
	if by.depth++; by.depth > deepest {
		p.Note = "nested too deeply to show"
		return p
	}
	if isLeaf(v) {
		return showLeaf(v, by)
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice, reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		if v.IsNil() {
			p.Text = "nil"
			return p
		}
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice:
		here := reference{v.Pointer(), v.Type()}
		if slices.Contains(w.trail, here) {
			p.Note = "a cycle: this leads back to a value that holds it"
			return p
		}
		w.trail = append(w.trail, here)
		defer func() { w.trail = w.trail[:len(w.trail)-1] }()
	}
	switch v.Kind() {
	case reflect.Interface:
		return w.show(v.Elem(), by)
	case reflect.Pointer:
		by.shared, by.fixed = true, by.fixed || !isCopyable(v.Type().Elem())
		p = w.show(v.Elem(), by)
		p.Type = v.Type().String()
	case reflect.Struct:
		w.showFields(&p, v, by)
	case reflect.Slice, reflect.Array:
		w.showEach(&p, v.Len(), by, func(i int) (string, reflect.Value) { return strconv.Itoa(i), v.Index(i) })
	case reflect.Map:
		w.showMap(&p, v, by)
	default:
		p.Note = "a " + v.Kind().String() + " cannot be shown"
	}
	return p
}

// showFields leaves the unexported fields behind a pointer alone. They may belong
// to a connection or the like, and to read a map that is being written is fatal.
func (w *viewer) showFields(p *part, v reflect.Value, by access) {
	var open []int
	for i := range v.NumField() {
		if field := v.Type().Field(i); field.IsExported() || !by.shared {
			open = append(open, i)
		} else {
			p.Note = "unexported fields behind a pointer are not read"
		}
	}
	w.showEach(p, len(open), by, func(i int) (string, reflect.Value) { return v.Type().Field(open[i]).Name, v.Field(open[i]) })
}

func (w *viewer) showEach(p *part, n int, by access, element func(int) (string, reflect.Value)) {
	for i := range n {
		if i == mostElements || w.budget <= 0 {
			p.Note = fmt.Sprintf("%d more not shown", n-i)
			return
		}
		name, value := element(i)
		inner := w.show(value, by)
		inner.Name = name
		p.Parts = append(p.Parts, inner)
	}
}

func (w *viewer) showMap(p *part, v reflect.Value, by access) {
	if v.Len() > keysPerPart*w.budget {
		p.Note = fmt.Sprintf("%d entries are too many to show", v.Len())
		return
	}
	type entry struct {
		name  string
		value reflect.Value
	}
	var entries []entry
	for key, value := range v.Seq2() {
		// Only the top of a key is shown, or a graph of pointers would be walked for each.
		shown := (&viewer{budget: briefParts}).show(key, access{depth: max(by.depth, deepest-keyDepth), shared: by.shared})
		if !shown.Editable {
			shown.Text, by.fixed = shown.brief(), true
		}
		entries = append(entries, entry{shown.Text, value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	by.fixed = by.fixed || v.Type().Key().Kind() == reflect.Interface || v.Type().Key().Kind() == reflect.Pointer
	w.showEach(p, len(entries), by, func(i int) (string, reflect.Value) { return entries[i].name, entries[i].value })
	w.budget -= len(entries) / keysPerPart
}

func showLeaf(v reflect.Value, by access) part {
	p := part{Type: v.Type().String()}
	text, err := format(v)
	switch {
	case err != nil:
		p.Note = "cannot be shown: " + err.Error()
	case len(text) > longestText || !utf8.ValidString(text):
		p.Text, p.Note = excerpt(text)
	default:
		p.Text, p.Editable = text, !by.fixed && v.CanInterface() && isParsable(v.Type())
	}
	p.Number = (v.CanInt() || v.CanUint() || v.CanFloat()) && !isTextual(v.Type()) && v.Type() != reflect.TypeFor[time.Duration]()
	if v.CanFloat() && !isFinite(v.Float()) {
		p.Note = "not a finite number"
	}
	return p
}

// excerpt returns what can be shown of text that is too long or is not UTF-8, and a
// note that says which.
func excerpt(text string) (shown, note string) {
	end := min(len(text), longestText)
	for end < len(text) && end > longestText-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	var notes []string
	if shown = text[:end]; !utf8.ValidString(shown) {
		shown, notes = strconv.Quote(shown), append(notes, "quoted, because it is not UTF-8")
	}
	if end < len(text) {
		notes = append(notes, fmt.Sprintf("%d more bytes not shown", len(text)-end))
	}
	return shown, strings.Join(notes, "; ")
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func isLeaf(v reflect.Value) bool {
	return isScalar(v.Type()) || v.CanInterface() && isTextual(v.Type())
}

func isScalar(t reflect.Type) bool {
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

// isTextual reports whether t is best shown by its own MarshalText, as a key or a
// time is. A struct with exported fields may merely embed such a type.
func isTextual(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.IsExported() {
				return false
			}
		}
	}
	return t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface && t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func format(v reflect.Value) (text string, err error) {
	defer survive(&err)
	switch {
	case v.CanInterface() && isTextual(v.Type()):
		marshaler, _ := reflect.TypeAssert[encoding.TextMarshaler](v)
		data, err := marshaler.MarshalText()
		return string(data), err
	case v.Type() == reflect.TypeFor[time.Duration]():
		return time.Duration(v.Int()).String(), nil
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()), nil
	case v.CanComplex():
		return strconv.FormatComplex(v.Complex(), 'g', -1, v.Type().Bits()), nil
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool()), nil
	default:
		return v.String(), nil
	}
}

// survive turns a panic in a user's method into an error. It must be deferred.
func survive(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic: %v", value)
	}
}

// The limits on a value that is shown in one line.
const (
	briefParts = 12
	briefRunes = 80
)

// brief returns the part in one short line.
func (p part) brief() string {
	text := p.Text
	if len(p.Parts) > 0 {
		inner := make([]string, len(p.Parts))
		for i, q := range p.Parts {
			inner[i] = q.brief()
		}
		if p.Note != "" { // some parts are left out
			inner = append(inner, "…")
		}
		if text = strings.Join(inner, ", "); len(inner) > 1 || len(p.Parts[0].Parts) == 0 {
			text = "{" + text + "}"
		}
	} else if x, err := strconv.ParseFloat(text, 64); err == nil && p.Number && strings.ContainsAny(text, ".e") {
		text = strconv.FormatFloat(x, 'g', 5, 64)
	}
	if runes := []rune(text); len(runes) > briefRunes || text == "" && p.Note != "" {
		text = string(runes[:min(len(runes), briefRunes)])
		if end := strings.LastIndex(text, ", "); end >= 0 && len(p.Parts) > 0 && strings.ContainsAny(text[len(text)-1:], "0123456789.e+-") {
			text = text[:end+len(", ")] // a number without its end would mislead
		}
		return text + "…"
	}
	return text
}
