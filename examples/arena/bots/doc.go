// Package bots keeps the arena alive, with ships that chase whoever is nearest.
// A bot only sets its helm, as a player does.
package bots
