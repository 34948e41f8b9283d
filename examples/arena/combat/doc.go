// Package combat is shots, shields, health, death and respawn.
//
// Nothing here runs in every tick. A shot is a line through time, and the timeline
// predicts the nanosecond at which it hits. A shield is a curve, which recharges by
// being read later. The rest are reactive systems, which run because something
// happened: a trigger was pulled, a shot hit, health ran out.
//
// A wait is a component that goes at a set moment, so "the guns have reloaded" is
// just a ship joining the group of those with no [Reload]. That also keeps every
// wait in the world, where it is saved.
package combat
