// Package space is the arena's physics: a round field of drifting bodies, and
// the hulls that run into them.
//
// The many bodies have a [Position], which moves by their [Velocity] in each tick.
// Whatever has a [Hull] is placed by a transform instead, so that it can carry
// children, and is given a [Contact] when it touches a [Body]; what follows from
// that is up to other plugins.
//
// A [Track] says where something will be, for predictions and for clients. A body
// gets one when a hull first comes near, so the far ones cost neither anything.
package space
