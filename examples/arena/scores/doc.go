// Package scores counts kills, and keeps the leaderboard as a computed: nothing
// is sorted in a tick in which nobody scored, joined or left.
package scores
