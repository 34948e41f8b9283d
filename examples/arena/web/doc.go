// Package web is the arena's HTTP server: the page, the list of players, and the
// route to the replication server. No other plugin knows of it.
package web
