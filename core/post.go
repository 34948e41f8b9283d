package core

// Post has fn called on the goroutine that owns the world, at the next
// [Hub.Admit], and wakes a loop that sleeps. Any goroutine may call it. Posts
// are not limited, so keep at most a few waiting.
func (h *Hub) Post(fn func()) { h.leaveErrand(fn) }
