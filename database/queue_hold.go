package database

// Hold queues structural changes until the matching [DB.Release], so that rows
// and columns stay where they are. Loops and callbacks hold the world; holds
// nest. Other ECSs call this deferring.
func (db *DB) Hold() {
	if db.mode != 0 {
		db.holdChecked()
		return
	}
	db.held++
}

func (db *DB) holdChecked() {
	defer db.enter().leave()
	db.held++
}

// Release undoes one [DB.Hold]. The last applies what was queued.
func (db *DB) Release() {
	if db.mode != 0 || db.held <= 0 || db.queue.active {
		db.releaseSlow()
		return
	}
	db.held--
}

func (db *DB) releaseSlow() {
	if db.held <= 0 {
		panic("database: Release without Hold")
	}
	if db.mode != debugging {
		db.release()
		return
	}
	defer db.enter().leave()
	culprit := db.debugger.endLoops(db.held-1, true)
	if db.release(); culprit != nil {
		panic("database: a loop wrote to " + culprit.name + ", which it had declared read-only: remove ReadOnly from that term, or use Marked")
	}
}

// release is Release for the database's own holds, which begin with db.held++.
func (db *DB) release() {
	if db.held--; db.held == 0 && db.queue.active {
		db.applyQueue()
	}
}

// Held reports whether structural changes are being queued.
func (db *DB) Held() bool { return db.held != 0 }

// Share holds the world and calls fn, during which any number of goroutines may
// read it and write to columns that they were given. Anything else that writes
// or loops panics: record it in a [Buffer] instead.
func (db *DB) Share(fn func()) {
	db.Hold()
	func() {
		db.mode |= sharing
		defer func() { db.mode &^= sharing }()
		fn()
	}()
	db.Release()
}

func (db *DB) mustOwn() {
	if db.mode&sharing != 0 {
		panic("database: a write or a loop inside a parallel pass: record changes in the pass's Buffer, and gather what it reads beforehand")
	}
}

func (db *DB) mustBeAtRest(call string) {
	if db.held != 0 {
		panic("database: " + call + " inside a loop or a callback: call it after that ends (if a panic left one, use DB.Guard; and only the goroutine that owns the world may use it)")
	}
}
