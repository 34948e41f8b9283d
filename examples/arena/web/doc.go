// Package web is all of the arena's networking: the page, the list of players,
// and a WebSocket for each of them. No other plugin knows of it.
//
// A connection has two goroutines. One reads the player's helm and posts it to
// the room. The other sends the latest frame that the loop has left for it, so
// a slow client misses frames, and the loop never waits.
package web
