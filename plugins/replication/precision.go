// This file rounds floats to a declared precision.
//
// A float with a precision is sent as a whole number of steps, and a change of it as the
// difference from the number that the client has. With a precision of 1/64:
//
//	X is 500.3    32,019 steps    3 bytes
//	X is 500.8    32,051 steps    the difference, 32, takes 1 byte
//
// Precisions are no part of the schema's fingerprint. The server lists its own in the welcome,
// so a field can gain or change one without any client being built again.

package replication

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const (
	leastStep, greatestStep = 1e-12, 1e12
	maxSteps                = 1 << 50 // so that JavaScript's numbers can hold any difference
)

type precision struct {
	step   float64
	fields []string
}

// Precision has a component's floats rounded to multiples of step, and their changes sent as
// small differences. It applies to the floats within the named fields, such as "Position" or
// "Hull.Size", or without names to all that have no other precision. A field of your own type can
// have the tag `replicate:"precision=1/64"` instead. Only the server's precisions count.
func (e Entry) Precision(step float64, fields ...string) Entry {
	e.precisions = append(slices.Clip(e.precisions), precision{step, slices.Clone(fields)})
	return e
}

// compileType returns an entry's codec, and the precision of each float in it or nil.
func (e Entry) compileType() (*codec, []float64, error) {
	c := &compiler{input: e.role == input, named: map[string]float64{}}
	for _, p := range e.precisions {
		if c.input || !isStep(p.step) {
			return nil, nil, fmt.Errorf("%v has the Precision %v: give one from 1e-12 to 1e12, and only to a component", e.subject(), p.step)
		}
		if len(p.fields) == 0 {
			c.step = p.step
		}
		for _, name := range p.fields {
			c.named[name] = p.step
		}
	}
	compile := c.compile
	if e.relation != nil {
		compile = c.relationCodec
	}
	codec, err := compile(e.goType, e.subject())
	switch {
	case err != nil:
		return nil, nil, err
	case len(c.named) != 0:
		return nil, nil, fmt.Errorf("%v sends no field %q for its Precision", e.subject(), slices.Sorted(maps.Keys(c.named))[0])
	case c.step != 0 && len(c.steps) == 0:
		return nil, nil, fmt.Errorf("%v has a precision and no float: remove the precision", e.subject())
	case c.input || !slices.ContainsFunc(c.steps, isStep):
		return codec, nil, nil
	}
	return codec, c.steps, nil
}

// takePrecision makes a field's precision the current one, and reports whether it has one.
func (c *compiler) takePrecision(f reflect.StructField, path string, embedded bool) (declared bool, err error) {
	if tag := f.Tag.Get("replicate"); tag != "" {
		if c.step, declared = parsePrecision(tag), true; !isStep(c.step) {
			return false, fmt.Errorf(`%s has the tag replicate:%q: write "-", or a precision from 1e-12 to 1e12 such as "precision=0.01" or "precision=1/64"`, path, tag)
		}
	}
	if len(c.named) != 0 && !embedded {
		name := strings.Join(c.path, ".")
		if step, ok := c.named[name]; ok {
			c.step, declared = step, true
			delete(c.named, name)
		}
	}
	return declared, nil
}

// parsePrecision returns zero for a tag that gives none.
func parsePrecision(tag string) float64 {
	text, ok := strings.CutPrefix(tag, "precision=")
	text, inverse := strings.CutPrefix(text, "1/")
	step, err := strconv.ParseFloat(text, 64)
	switch {
	case !ok || err != nil:
		return 0
	case inverse:
		return 1 / step
	default:
		return step
	}
}

func isStep(step float64) bool { return step >= leastStep && step <= greatestStep }

// toSteps reports false for a value that is sent exactly, because it is too large or not finite.
func toSteps(value, step float64) (int64, bool) {
	n := math.RoundToEven(value / step)
	if !(math.Abs(n) <= maxSteps) {
		return 0, false
	}
	return int64(n), true
}

// fromSteps divides if it can, so that 7 steps of 0.01 are 0.07 and not 0.07000000000000001.
func fromSteps(n int64, step float64) float64 {
	if step < 1 {
		return float64(n) / (1 / step)
	}
	return float64(n) * step
}

// fits reports whether a welcome's precisions are valid for these components.
func (c *catalog) fits(precisions map[string][]float64) bool {
	return !slices.ContainsFunc(c.components, func(e compiled) bool {
		steps := precisions[e.name]
		return steps != nil && len(steps) != e.floats || slices.ContainsFunc(steps, func(step float64) bool { return step != 0 && !isStep(step) })
	})
}
