package core

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	kindShift       = 57
	forgedBit       = 1 << 56
	generationShift = 32
	maxKind         = 1<<7 - 1
	maxGeneration   = 1<<24 - 1
	maxKeyText      = len("127-4294967295-16777215")
)

// A Key names an object. It is either allocated by a world, and means something
// only there, or forged from an outside identity by [Kind.Forge]. The zero Key
// names nothing.
//
// Keys are comparable, and any 64 bits are safe to use as one: a world answers
// "absent" to a key that it does not know.
type Key struct{ bits uint64 }

// KeyFromBits is the inverse of [Key.Bits].
func KeyFromBits(bits uint64) Key { return Key{bits} }

// Bits returns the key's binary form, for storage and the wire. From the top it
// holds 7 bits of kind, one bit that is set if the key is forged, and then
// either 56 bits of hash, or 24 of generation and 32 of slot.
func (k Key) Bits() uint64 { return k.bits }

// IsZero reports whether k is the zero Key.
func (k Key) IsZero() bool { return k.bits == 0 }

// IsForged reports whether k is a name made by [Kind.Forge].
func (k Key) IsForged() bool { return k.bits&forgedBit != 0 }

// KindNumber returns the number of the key's kind. Zero means "not an object".
func (k Key) KindNumber() uint8 { return uint8(k.bits >> kindShift) }

// Slot returns a small index that no two living entities of a world share, for
// keeping data about them in a slice. It means nothing for a forged key.
func (k Key) Slot() uint32 { return uint32(k.bits) }

// Compare orders keys, in the same way on every machine.
func (k Key) Compare(other Key) int { return cmp.Compare(k.bits, other.bits) }

// String returns the key's text form: kind-slot-generation for an allocated key
// ("1-42-0") and kind-xhash for a forged one ("1-x3fa85f6457174b").
func (k Key) String() string { return string(k.appendText(make([]byte, 0, maxKeyText))) }

func (k Key) appendText(text []byte) []byte {
	text = append(strconv.AppendUint(text, uint64(k.KindNumber()), 10), '-')
	if k.IsForged() {
		return strconv.AppendUint(append(text, 'x'), k.bits&(forgedBit-1), 16)
	}
	text = append(strconv.AppendUint(text, uint64(k.Slot()), 10), '-')
	return strconv.AppendUint(text, k.bits>>generationShift&maxGeneration, 10)
}

// MarshalText makes a key a string in JSON, where a number would lose bits.
func (k Key) MarshalText() ([]byte, error) { return k.appendText(nil), nil }

// UnmarshalText is [ParseKey]. It leaves k alone if it fails.
func (k *Key) UnmarshalText(text []byte) error {
	const enough = 64 // to be refused, and quoted
	key, err := ParseKey(string(text[:min(len(text), enough)]))
	if err == nil {
		*k = key
	}
	return err
}

// ParseKey is the inverse of [Key.String], whose result has at most 23 bytes.
func ParseKey(text string) (Key, error) {
	if len(text) > maxKeyText {
		return Key{}, fmt.Errorf("core: %.32q is not a key, which has at most %d bytes", text, maxKeyText)
	}
	kindText, rest, _ := strings.Cut(text, "-")
	kind, err := strconv.ParseUint(kindText, 10, 7)
	bits := kind << kindShift
	if hashText, forged := strings.CutPrefix(rest, "x"); forged {
		hash, hashErr := strconv.ParseUint(hashText, 16, 56)
		bits, err = bits|forgedBit|hash, errors.Join(err, hashErr)
	} else {
		slotText, generationText, _ := strings.Cut(rest, "-")
		slot, slotErr := strconv.ParseUint(slotText, 10, 32)
		generation, generationErr := strconv.ParseUint(generationText, 10, 24)
		bits, err = bits|generation<<generationShift|slot, errors.Join(err, slotErr, generationErr)
	}
	if err != nil {
		return Key{}, fmt.Errorf(`core: %.32q is not a key: want a form such as "1-42-0" or "1-x3fa85f6457174b"`, text)
	}
	return Key{bits}, nil
}
