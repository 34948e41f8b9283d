package apptest

import (
	"testing"

	"go.uber.org/goleak"
)

// CheckLeaks fails the test if a goroutine that starts after this call outlives
// the test and its rooms. Call it first. It sees the whole process, so it is not
// for parallel tests; nor for a synctest bubble, which makes this check itself.
func CheckLeaks(t testing.TB) {
	t.Helper()
	earlier := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		t.Helper()
		if err := goleak.Find(earlier); err != nil {
			t.Errorf("apptest: %v", err)
		}
	})
}
