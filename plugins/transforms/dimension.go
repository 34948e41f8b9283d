package transforms

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/go-gl/mathgl/mgl64"
)

// The constraints and the kernel here are all that the shared code knows of 2D and 3D.

// A Vec is a point or a direction, in two dimensions or in three.
type Vec interface{ mgl64.Vec2 | mgl64.Vec3 }

// A Transform is a [Transform2D] or a [Transform3D], which is T itself.
type Transform[T any] interface {
	numbers() numbers
	from(numbers) T
}

// A Local is a [Transform] T, with its [World] W, its [Vec] V and its rotation R.
type Local[T, W, V, R any] interface {
	Transform[T]
	World() W
	parts() (V, R)
	withPosition(V) T
	withRotation(R) T
	// explicit replaces the zero values that stand for "none".
	explicit() T
}

// A World is a [World2D] or a [World3D], which is W itself, with its [Transform] T.
type World[T, W any] interface {
	Transform() T
	// child returns where a child with a given transform is.
	child(T) W
	// relative is the inverse of child. It reports false if there is none.
	relative(T) (T, bool)
	// uneven reports whether it stretches some directions more than others.
	uneven() bool
}

// A kernel is the arithmetic of propagation. It takes pointers, which the methods of a
// constraint cannot, because copying a transform takes longer than computing one.
type kernel[T, W any] struct {
	// place sets w to parent.child(t) or, if parent is nil, to t.World(), with the same bits.
	place func(w, parent *W, t *T)
	// same compares bits, so that a NaN is no change and the sign of a zero is one.
	same func(a, b *W) bool
}

// numbers has room for the larger transform.
type numbers struct {
	values [10]float64
	count  int
}

func (n *numbers) finite() bool { return finite(n.values[:n.count]...) }

func (n *numbers) appendTo(data []byte) []byte {
	for _, x := range n.values[:n.count] {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(x))
	}
	return data
}

func (n *numbers) read(data []byte) {
	for i := range n.count {
		n.values[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
	}
}

func finite(values ...float64) bool {
	for _, x := range values {
		if !(math.Abs(x) <= math.MaxFloat64) {
			return false
		}
	}
	return true
}

func sameBits(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) })
}

// sign is -1 for a scale that mirrors, and otherwise 1.
func sign(scale float64) float64 { return math.Copysign(1, scale) }

// widen lets the plane be a slice of space.
func widen[V Vec](v V) (wide mgl64.Vec3) {
	for axis := range len(v) {
		wide[axis] = v[axis]
	}
	return wide
}
