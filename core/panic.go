package core

import (
	"fmt"
	"runtime/debug"
)

// A PanicError is a panic that was recovered.
type PanicError struct {
	In    string // what panicked, such as the name of a system; may be empty
	Value any    // what was passed to panic
	Stack []byte
}

// NewPanicError records a panic. Call it from the deferred function that
// recovered value, where the stack still shows the origin. A value that is
// already a *PanicError keeps its own stack.
func NewPanicError(in string, value any) *PanicError {
	if inner, ok := value.(*PanicError); ok {
		if inner.In != "" {
			return inner
		}
		return &PanicError{In: in, Value: inner.Value, Stack: inner.Stack}
	}
	return &PanicError{In: in, Value: value, Stack: debug.Stack()}
}

func (e *PanicError) Error() string {
	if e.In == "" {
		return fmt.Sprintf("panic: %v\n\n%s", e.Value, e.Stack)
	}
	return fmt.Sprintf("panic in %s: %v\n\n%s", e.In, e.Value, e.Stack)
}

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
