package core

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// A Kind says what sort of object a key names. Its number is declared rather
// than assigned, so that it agrees across processes. The zero Kind is "not an
// object".
type Kind struct {
	number uint8
	name   string
}

// Entity returns kind 1, that of an entity spawned with no other.
func Entity() Kind { return Kind{1, "entity"} }

// Number returns the number that keys of this kind carry.
func (k Kind) Number() uint8 { return k.number }

// String returns the kind's name.
func (k Kind) String() string { return k.name }

// Forge returns the key that stands for an outside identity, such as an account
// id or a path. It is the first 56 bits of the identity's SHA-256, so it is
// equal on every machine; among a million identities of one kind, the chance
// that any two collide is about 1 in 140,000.
func (k Kind) Forge(identity string) Key {
	sum := sha256.Sum256([]byte(identity))
	return Key{uint64(k.number)<<kindShift | forgedBit | binary.BigEndian.Uint64(sum[:])>>8}
}

// A TypedKind is a [Kind] tied to a Go type T, which tells its keys from others at
// compile time. T is only a label.
type TypedKind[T any] struct{ Kind }

// NewKind declares a kind, usually in a package-level variable:
//
//	var Ships = core.NewKind[Ship](2, "ship")
//
// It panics unless number is from 2 to 127. Two kinds with one number are an
// error in the world that is given both.
func NewKind[T any](number uint8, name string) TypedKind[T] {
	if number <= Entity().number || number > maxKind {
		panic(fmt.Sprintf("core: kind %q has number %d: choose one from 2 to %d", name, number, maxKind))
	}
	return TypedKind[T]{Kind{number, name}}
}

// Narrow returns key as a typed key, if it is of this kind.
func (k TypedKind[T]) Narrow(key Key) (TypedKey[T], bool) {
	if key.KindNumber() != k.number {
		return TypedKey[T]{}, false
	}
	return TypedKey[T]{key}, true
}

// A TypedKey is a key known to be of the kind declared for T, or else zero. It
// comes from [TypedKind.Narrow] or [TypedKey.UnmarshalText], which both check that.
type TypedKey[T any] struct{ key Key }

// Key widens t, at no cost.
func (t TypedKey[T]) Key() Key { return t.key }

// String is [Key.String].
func (t TypedKey[T]) String() string { return t.key.String() }

// MarshalText is [Key.MarshalText].
func (t TypedKey[T]) MarshalText() ([]byte, error) { return t.key.MarshalText() }

// UnmarshalText is [Key.UnmarshalText], but refuses a key of another kind. Kinds are
// in no global table, so T must say which is its own, with a method
//
//	func (Ship) KeyKind() core.Kind { return Ships.Kind }
func (t *TypedKey[T]) UnmarshalText(text []byte) error {
	key, err := ParseKey(string(text))
	if err == nil && !key.IsZero() {
		err = checkKind(key, new(T))
	}
	if err == nil {
		t.key = key
	}
	return err
}

func checkKind(key Key, label any) error {
	labelled, ok := label.(interface{ KeyKind() Kind })
	if !ok {
		return fmt.Errorf("core: cannot check the kind of a typed key: give %T a method KeyKind() core.Kind, or read a core.Key and narrow that", label)
	}
	if kind := labelled.KeyKind(); key.KindNumber() != kind.number {
		return fmt.Errorf("core: a key of kind %d is not of kind %d, %q", key.KindNumber(), kind.number, kind)
	}
	return nil
}
