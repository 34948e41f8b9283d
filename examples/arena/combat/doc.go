// Package combat is shots, health, death and respawn.
//
// Each rule is a reactive system, which runs because something happened: a
// trigger was pulled, a shot hit, health ran out. A wait is a component that
// counts down and then goes, so "the gun has reloaded" is just a ship joining the
// group of those with no [Reload]. That also keeps every wait in the world, where
// it can be saved.
package combat
