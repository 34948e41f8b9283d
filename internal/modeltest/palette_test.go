package modeltest

import (
	"reflect"

	"github.com/shoal-ecs/shoal/database"
)

// A component is a place in the palette, which is also the order of
// registration.
type component int

const noComponent component = -1

// torn is the reading of a value that no write could have made.
const torn = -1

type pigment struct {
	name        string
	sparse, tag bool
	register    func(*database.DB, ...database.ComponentOption) handle
}

// The palette has a size for each way in which a column copies.
var palette = []pigment{
	{name: "bytes16", register: plain[[16]byte]},
	{name: "sparse8", register: plain[sparseBytes8], sparse: true},
	{name: "tag", register: tag[struct{}], tag: true},
	{name: "boxed", register: pointing[struct{}]},
	{name: "sparseTag", register: tag[[0]int], sparse: true, tag: true},
	{name: "sparseBoxed", register: pointing[int], sparse: true},
	{name: "bytes1", register: plain[[1]byte]},
	{name: "bytes4", register: plain[[4]byte]},
	{name: "bytes8", register: plain[[8]byte]},
	{name: "bytes12", register: plain[[12]byte]},
	{name: "bytes24", register: plain[[24]byte]},
	{name: "bytes40", register: plain[[40]byte]},
	{name: "sparse16", register: plain[sparseBytes16], sparse: true},
}

type (
	sparseBytes8  [8]byte
	sparseBytes16 [16]byte
)

func (c component) String() string {
	if c == noComponent {
		return "-"
	}
	return palette[c].name
}

// stored returns what reading gives after value has been written.
func (c component) stored(value int) int {
	if palette[c].tag {
		return 0
	}
	return int(byte(value))
}

// plain spreads a value over every byte of an array, so a partial copy shows.
func plain[T any](db *database.DB, options ...database.ComponentOption) handle {
	bytesOf := func(p *T) []byte { return reflect.ValueOf(p).Elem().Bytes() }
	return typed[T]{
		Component: database.Register[T](db, options...),
		write: func(p *T, value int) {
			bytes := bytesOf(p)
			for i := range bytes {
				bytes[i] = byte(value + i)
			}
		},
		read: func(v T) int {
			bytes := bytesOf(&v)
			for i, b := range bytes {
				if b != bytes[0]+byte(i) {
					return torn
				}
			}
			return int(bytes[0])
		},
	}
}

func tag[T any](db *database.DB, options ...database.ComponentOption) handle {
	return typed[T]{database.Register[T](db, options...), func(*T, int) {}, func(T) int { return 0 }}
}

// A box is written through its pointer, so two entities that share one show.
type box[Label any] struct{ cell *[4]int }

func (b box[Label]) Clone() box[Label] { return box[Label]{new(*b.cell)} }

func pointing[Label any](db *database.DB, options ...database.ComponentOption) handle {
	return typed[box[Label]]{
		Component: database.Register[box[Label]](db, options...),
		write: func(b *box[Label], value int) {
			if b.cell == nil {
				b.cell = new([4]int)
			}
			b.cell[0] = int(byte(value))
		},
		read: func(b box[Label]) int {
			if b.cell == nil {
				return torn
			}
			return b.cell[0]
		},
	}
}
