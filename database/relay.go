package database

// Relay calls fn under the origin of an earlier event, for work that the event
// caused and that was put off, as by [DB.AtSettle]. Unlike [DB.WithOrigin], it
// begins no new history.
func (db *DB) Relay(origin Origin, fn func()) {
	db.mustOwn()
	outer := db.origin
	db.origin = origin
	fn()
	db.origin = outer
}
