package codec

import "github.com/shoal-ecs/shoal/database"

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
	value, err := unmarshal[T](data)
	if err == nil {
		*s.variable = value
	}
	return err
}
