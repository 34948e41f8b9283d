// Package space is the arena's physics: a round field of drifting bodies, and
// the hulls that run into them.
//
// Whatever has a [Position] and a [Velocity] moves. Whatever has a [Hull] is
// given a [Contact] when it touches a [Body]; what follows from that is up to
// other plugins.
package space
