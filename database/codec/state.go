package codec

import (
	"reflect"

	"github.com/shoal-ecs/shoal/database"
)

// State returns a variable as a state, for [database.DB.AddState]. A restore or a
// rewind replaces its value whole or, if that fails, not at all.
func State[T any](variable *T) database.State {
	if variable == nil {
		panic("codec: State of a nil pointer: give it the address of a variable")
	}
	return state[T]{variable}
}

type state[T any] struct{ variable *T }

func (s state[T]) MarshalBinary() ([]byte, error) { return marshal(*s.variable) }

func (s state[T]) UnmarshalBinary(data []byte) error {
	commit, err := s.Decode(data)
	if err == nil {
		commit()
	}
	return err
}

// WithoutUnknownFields returns stored bytes without the fields that T lacks, and their paths.
func (state[T]) WithoutUnknownFields(data []byte) ([]byte, []string, error) {
	return withoutUnknownFields(reflect.TypeFor[T](), data)
}

// Decode makes it a [database.StagedState].
func (s state[T]) Decode(data []byte) (commit func(), err error) {
	value, err := unmarshal[T](data)
	if err != nil {
		return nil, err
	}
	used := false
	return func() {
		if used { // the variable has shared value's maps and slices, and may have changed them
			value, _ = unmarshal[T](data)
		}
		*s.variable, used = value, true
	}, nil
}
