package apptest

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Agree runs two rooms side by side for some ticks, and ends the test at the first
// difference between their worlds, which it names. They are compared before the
// first tick and after each: the living keys, and every entity's components, by
// name and value.
func Agree(first, second *Room, ticks int) {
	first.t.Helper()
	for done := 0; ; done++ {
		if what := difference(first.DB(), second.DB()); what != "" {
			first.t.Fatalf("apptest: the runs differ after tick %d: %s", first.Now().Tick, what)
		}
		if done >= ticks {
			return
		}
		first.Tick(1)
		second.Tick(1)
	}
}

// difference describes the first difference, or is empty.
func difference(first, second *database.DB) string {
	keys := slices.AppendSeq(slices.Collect(first.All()), second.All())
	slices.SortFunc(keys, core.Key.Compare)
	for _, key := range slices.Compact(keys) {
		for _, side := range []struct {
			name        string
			this, other *database.DB
		}{{"first", first, second}, {"second", second, first}} {
			if side.other.ArchetypeOf(key) == nil {
				return fmt.Sprintf("entity %v lives only in the %s", key, side.name)
			}
			for _, c := range side.this.ComponentsOf(key) {
				if twin, ok := side.other.Component(c.Name()); !ok || !twin.Has(key) {
					return fmt.Sprintf("entity %v has %s only in the %s", key, c.Name(), side.name)
				}
			}
		}
		for _, c := range first.ComponentsOf(key) {
			twin, _ := second.Component(c.Name())
			a, _ := c.GetAny(key)
			if b, _ := twin.GetAny(key); !same(a, b) {
				return fmt.Sprintf("%s of entity %v is %+v in the first, and %+v in the second", c.Name(), key, a, b)
			}
		}
	}
	return ""
}

// same is [reflect.DeepEqual], except that a NaN or a func, which that finds
// unequal even to itself, goes by how the value prints.
func same(a, b any) bool {
	return reflect.DeepEqual(a, b) || fmt.Sprintf("%#v", a) == fmt.Sprintf("%#v", b)
}
