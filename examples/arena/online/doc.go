// Package online lets people play, through the replication plugin. It says what
// crosses the wire and who sees what, and gives each client a ship.
//
// It opens no socket: package web does. A run with no network lists it too, so
// that both kinds of run can open each other's saves.
package online
