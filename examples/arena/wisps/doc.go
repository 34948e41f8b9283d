// Package wisps is the arena's wildlife: lights that wander, and blink away from
// ships. A wisp is no entity. It is a row of a swarm, with a key of its own kind.
package wisps
