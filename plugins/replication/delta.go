// This file has the wire format of a component's news, with and without the feature "deltas".
//
// With it, a component that the client has is sent as a patch of the fields that differ. Both
// ends therefore keep a baseline of what the client has. For Hull{Health, Shield int; X float64}:
//
//	the entity arrives         opSet     100, 50, 3200 steps
//	it is hit                  opPatch   mask 010, then 20
//	all three fields change    opPatchAll   90, 0, and +5 steps

package replication

import (
	"encoding/binary"
	"slices"
)

// An operation is what an update does to a component.
type operation uint8

const (
	opRemove   operation = iota
	opSet                // the whole value follows
	opPatch              // a mask follows, and the fields that it names
	opPatchAll           // like opPatch with every bit set, without the mask
	opNone               // not on the wire: an entity's components are over
)

// A head begins the news of one component.
type head struct {
	column uint64
	op     operation
}

// lastHead is the bit that marks an entity's last head, in its first byte.
const lastHead = 1

func (h head) appendTo(data []byte, deltas bool) []byte {
	if deltas {
		return binary.AppendUvarint(data, 8*h.column+2*uint64(h.op))
	}
	return binary.AppendUvarint(data, 2*h.column+2-uint64(h.op))
}

// head also reports whether another may follow for the same entity.
func (r *reader) head(deltas bool) (h head, more bool) {
	switch n := r.uint(); {
	case r.err != nil, !deltas && n == 0:
		return head{op: opNone}, false
	case deltas:
		return head{n / 8, operation(n / 2 % 4)}, n&lastHead == 0
	default:
		return head{(n - 1) / 2, operation(n % 2)}, true
	}
}

// stepsOf returns the number in the encoding of a float with a precision. It reports
// false, with zero, if the float is sent exactly.
func stepsOf(data []byte) (int64, bool) {
	if n, _ := binary.Uvarint(data); n != 0 {
		return unzigzag(n - 1), true
	}
	return 0, false
}

// appendDifference takes two encodings of a float with a precision.
func appendDifference(patch, from, to []byte) []byte {
	n, ok := stepsOf(to)
	if !ok {
		return append(patch, to...)
	}
	old, _ := stepsOf(from)
	return binary.AppendUvarint(patch, zigzag(n-old)+1)
}

// read sets the column's value from an update and from the old fields of a baseline. It appends
// the new fields to fields. With opNone it reads nothing from the update.
func (c *column) read(r *reader, op operation, old, fields []byte) []byte {
	var mask []byte
	if op == opPatch {
		if mask = r.take((len(c.fields) + 7) / 8); r.err != nil {
			return fields
		}
	}
	r.steps = c.steps
	c.value.SetZero()
	for i := range c.fields {
		f := &c.fields[i]
		var data []byte
		if op != opSet {
			data, old = cutField(old)
		}
		switch rest := r.data; {
		case op == opNone, op == opPatch && mask[i/8]>>(i%8)&1 == 0:
			r.data = data
			f.decode(r, f.value)
			r.data = rest
		case op != opSet && f.step != 0 && len(rest) != 0 && rest[0] != 0:
			n, _ := stepsOf(data)
			if n += unzigzag(r.uint() - 1); n < -maxSteps || n > maxSteps {
				r.fail("a difference is too large")
			}
			f.value.SetFloat(fromSteps(n, f.step))
			var buffer [binary.MaxVarintLen64]byte
			fields = appendField(fields, binary.AppendUvarint(buffer[:0], zigzag(n)+1))
			continue
		default:
			f.decode(r, f.value)
			data = rest[:len(rest)-len(r.data)]
		}
		if r.err != nil {
			break
		}
		fields = appendField(fields, data)
	}
	return fields
}

// A baseline is the components that a client has of one entity, in one slice. Each is its column's
// number, the length of its fields, and those. Each field is its length and its encoding.
type baseline []byte

func appendField(data, field []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(field))), field...)
}

func cutField(data []byte) (field, rest []byte) {
	n, rest := cutUint(data)
	return rest[:n], rest[n:]
}

func cutUint(data []byte) (n int, rest []byte) {
	if data[0] < 0x80 {
		return int(data[0]), data[1:]
	}
	large, size := binary.Uvarint(data)
	return int(large), data[size:]
}

func (b baseline) append(column int, fields []byte) baseline {
	return appendField(binary.AppendUvarint(b, uint64(column)), fields)
}

// cut takes the first component off a baseline that is not empty.
func (b baseline) cut() (column int, fields []byte, rest baseline) {
	column, rest = cutUint(b)
	fields, rest = cutField(rest)
	return column, fields, rest
}

// find returns a component's fields, and where the component is. If it is absent, from equals to.
func (b baseline) find(column int) (fields []byte, from, to int) {
	for rest := b; len(rest) != 0; from = to {
		var n int
		n, fields, rest = rest.cut()
		if to = len(b) - len(rest); n == column {
			return fields, from, to
		}
	}
	return nil, to, to
}

func (b baseline) get(column int) (fields []byte, ok bool) {
	fields, from, to := b.find(column)
	return fields, from != to
}

func (b *baseline) set(column int, fields []byte) {
	old, from, to := b.find(column)
	if from != to && len(old) == len(fields) {
		copy(old, fields)
	} else {
		*b = slices.Delete(*b, from, to).append(column, fields)
	}
}

func (b *baseline) remove(column int) {
	_, from, to := b.find(column)
	*b = slices.Delete(*b, from, to)
}

// maxSpare limits the baselines that are kept for their memory.
const maxSpare = 1024

func takeSpare(spare *[][]byte) []byte {
	last := len(*spare) - 1
	if last < 0 {
		return make([]byte, 0, 32)
	}
	data := (*spare)[last]
	*spare = (*spare)[:last]
	return data
}
