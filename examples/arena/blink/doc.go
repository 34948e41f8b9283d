// Package blink is an ability: a short jump ahead, and then a wait.
//
// It is an attribute, so it serves anything that has a place. Its [Table]
// holds ships, which are entities, beside wisps, which are not, and moves either
// through a kine without asking which it is.
package blink
