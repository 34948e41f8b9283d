package scenes

// This file reads numbers, booleans, strings, durations and times, and says what to write
// in place of the usual slips.

import (
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

var (
	nonFinite    = []string{"NaN", "+Inf", "-Inf"}
	quotedNumber = regexp.MustCompile(`^\s*-?[0-9]{1,20}([.,][0-9]{1,20})?\s*$`)
	inDays       = regexp.MustCompile(`^([0-9.]{1,9}) ?(d|days?|w|weeks?)([0-9].*)?$`)
)

func (f *filler) scalar(v reflect.Value, p *jsonc.Node) {
	switch {
	case v.CanInt() || v.CanUint():
		f.integer(v, p)
	case v.CanFloat():
		v.SetFloat(f.float(p, v.Type().Bits()))
	case v.CanComplex() && p.Kind == jsonc.List && len(p.Parts) == 2:
		v.SetComplex(complex(f.float(p.Parts[0], v.Type().Bits()/2), f.float(p.Parts[1], v.Type().Bits()/2)))
	case v.CanComplex():
		f.mismatch(p, "[real, imaginary]")
	case v.Kind() == reflect.Bool && (p.Kind == jsonc.True || p.Kind == jsonc.False):
		v.SetBool(p.Kind == jsonc.True)
	case v.Kind() == reflect.Bool:
		f.mismatch(p, "true or false")
	case v.Kind() == reflect.String && p.Kind == jsonc.String:
		v.SetString(p.Text)
	case v.Kind() == reflect.String:
		f.mismatch(p, "a string")
	default:
		f.mistakes.Add(p, "%s is a %v, which cannot be written in JSON", f.place(), v.Type())
	}
}

func (f *filler) integer(v reflect.Value, p *jsonc.Node) {
	if p.Kind == jsonc.Number && setInteger(v, p.Text) {
		return
	}
	want := fmt.Sprintf("a whole number that fits in %v", v.Kind())
	_, notDuration := time.ParseDuration(p.Text)
	_, hasString := pointerTo(v).(fmt.Stringer)
	switch {
	case p.Kind != jsonc.String || quotedNumber.MatchString(p.Text):
		f.notNumber(p, want)
	case notDuration == nil && v.Kind() == reflect.Int64:
		f.hint(p, want, "if it is a duration, tag its Go field `snapshots:\"duration\"`, or give its type a method SceneDuration()")
	case hasString:
		f.hint(p, want, adviseEnum(v.Type(), p.Text))
	default:
		f.mismatch(p, want)
	}
}

// setInteger takes 10, 10.0 and 1e1 alike, and never rounds.
func setInteger(v reflect.Value, number string) bool {
	const longest, mostExponentDigits = 64, 3 // so that the arithmetic is small
	if n, err := strconv.ParseInt(number, 10, 64); err == nil && v.CanInt() && !v.OverflowInt(n) && !strings.HasPrefix(strings.TrimLeft(number, "+-"), "0") {
		v.SetInt(n) // as below, without the cost of big numbers
		return true
	}
	_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	if len(number) > longest || len(exponent) > mostExponentDigits || strings.ContainsAny(number, "xX") {
		return false
	}
	var exact big.Rat
	if _, ok := exact.SetString(number); !ok || !exact.IsInt() {
		return false
	}
	switch n := exact.Num(); {
	case v.CanInt() && n.IsInt64() && !v.OverflowInt(n.Int64()):
		v.SetInt(n.Int64())
	case v.CanUint() && n.IsUint64() && !v.OverflowUint(n.Uint64()):
		v.SetUint(n.Uint64())
	default:
		return false
	}
	return true
}

// adviseEnum is for a name that is given to an integer type which can print its names, but not read them.
func adviseEnum(t reflect.Type, name string) string {
	const tried = 128
	remedy := fmt.Sprintf("or give %v the methods MarshalText and UnmarshalText, so that names can be read", t)
	for i := range tried {
		if v := reflect.New(t); setInteger(v.Elem(), strconv.Itoa(i)) && strings.EqualFold(stringOf(v.Interface().(fmt.Stringer)), name) {
			return fmt.Sprintf("write %d, %s", i, remedy)
		}
	}
	return "write its number, " + remedy
}

// stringOf allows for a String method that indexes a table of names, and so panics past its end.
func stringOf(s fmt.Stringer) string {
	defer func() { _ = recover() }()
	return s.String()
}

func (f *filler) float(p *jsonc.Node, bits int) float64 {
	x, err := strconv.ParseFloat(p.Text, bits)
	if err != nil || p.Kind != jsonc.Number && !slices.Contains(nonFinite, p.Text) {
		f.notNumber(p, fmt.Sprintf("a number that fits in float%d", bits))
	}
	return x
}

func (f *filler) notNumber(p *jsonc.Node, want string) {
	switch {
	case p.Kind != jsonc.String || !quotedNumber.MatchString(p.Text):
		f.mismatch(p, want)
	case strings.Contains(p.Text, ","):
		f.hint(p, want, "write it without quotes or a thousands separator, and a fraction with a point, as in "+
			strings.Replace(strings.TrimSpace(p.Text), ",", ".", 1))
	default:
		f.hint(p, want, "write it without quotes")
	}
}

func (f *filler) duration(v reflect.Value, p *jsonc.Node) {
	const want = `a duration with its unit, such as "1.5s"`
	d, err := time.ParseDuration(p.Text)
	if err == nil && (p.Kind == jsonc.String || p.Text == "0") {
		v.SetInt(int64(d))
		return
	}
	match := inDays.FindStringSubmatch(p.Text)
	switch {
	case match != nil:
		count, _ := strconv.ParseFloat(match[1], 64)
		if match[2][0] == 'w' {
			count *= 7
		}
		rest, _ := time.ParseDuration(match[3])
		hours := strconv.FormatFloat(24*count+rest.Hours(), 'f', -1, 64)
		f.hint(p, want, fmt.Sprintf(`the largest unit is the hour, so write "%sh"`, hours))
	case strings.Contains(p.Text, ","):
		f.hint(p, want, "write a fraction with a point, and no other commas")
	case p.Kind == jsonc.String:
		f.hint(p, want, "the units are ns, us, ms, s, m and h, with no spaces")
	default:
		f.mismatch(p, want)
	}
}

// moment takes the usual ways to type a time, but guesses no zone.
func (f *filler) moment(v reflect.Value, p *jsonc.Node) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(p.Text, " ", "T", 1)); err == nil {
			v.Set(reflect.ValueOf(t))
			return
		}
	}
	f.mismatch(p, `a time with its zone, such as "2001-02-03T04:05:06Z"`)
}
