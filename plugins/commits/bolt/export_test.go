//go:build !wasm

package bolt

// StopSyncing breaks an open store, to show that the test of power cuts can fail.
func (s *Store) StopSyncing() { s.db.NoSync, s.db.NoGrowSync = true, true }

// LimitSize makes an open store behave as on a disk that is full at some size, or not at all with 0.
func (s *Store) LimitSize(bytes int) { s.db.MaxSize = bytes }
