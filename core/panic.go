package core

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
)

// A PanicError is a panic that was recovered. Its text leaves out the stack.
type PanicError struct {
	In    string // what panicked, such as the name of a system; may be empty
	Value any    // what was passed to panic
	Stack []byte

	site string // the innermost line of the program's own
}

// NewPanicError records a panic. Call it from the deferred function that
// recovered value, where the stack still shows the origin. A value that is
// already a *PanicError keeps its own stack.
func NewPanicError(in string, value any) *PanicError {
	if inner, ok := value.(*PanicError); ok {
		if inner.In != "" {
			return inner
		}
		return &PanicError{In: in, Value: inner.Value, Stack: inner.Stack, site: inner.site}
	}
	return &PanicError{In: in, Value: value, Stack: debug.Stack(), site: panicSite()}
}

// panicSite skips the frames of the runtime and of this module's library, which
// panics on behalf of its caller.
func panicSite() string {
	module := path.Dir(reflect.TypeFor[PanicError]().PkgPath()) + "/"
	_, here, _, _ := runtime.Caller(0)
	plugins := path.Dir(path.Dir(here)) + "/plugins/"
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		within, ours := strings.CutPrefix(frame.Function, module)
		ours = ours || strings.HasPrefix(frame.File, plugins) // an inlined iterator is named for its caller
		library := ours && !strings.HasPrefix(within, "examples/") && !strings.HasSuffix(frame.File, "_test.go")
		if !library && !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Sprintf(" (%s:%d)", path.Base(frame.File), frame.Line)
		}
	}
	return ""
}

func (e *PanicError) Error() string {
	if e.In == "" {
		return fmt.Sprintf("panic: %v%s", e.Value, e.site)
	}
	return fmt.Sprintf("panic in %s: %v%s", e.In, e.Value, e.site)
}

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
