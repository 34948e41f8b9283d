//go:build !race

package database

const raceEnabled = false

func hideFromRaceDetector(fn func()) { fn() }
