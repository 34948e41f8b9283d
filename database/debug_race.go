//go:build race

package database

import "runtime"

const raceEnabled = true

// hideFromRaceDetector calls fn without letting its atomic operations count as
// synchronization, which would hide the very races that the detector should report.
func hideFromRaceDetector(fn func()) {
	runtime.RaceDisable()
	fn()
	runtime.RaceEnable()
}
