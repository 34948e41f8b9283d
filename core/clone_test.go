package core_test

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
)

type Bag struct{ Items []int }

func (b Bag) Clone() Bag { return Bag{slices.Clone(b.Items)} }

// Box clones through a pointer receiver, and Node returns a pointer.
type (
	Box  struct{ Items []int }
	Node struct{ N int }
)

func (b *Box) Clone() Box    { return Box{slices.Clone(b.Items)} }
func (n *Node) Clone() *Node { return &Node{n.N} }

// Shared is meant to be shared.
type Shared struct{ Table *int }

func (s Shared) Clone() Shared { return s }

func cloneOf[T any](t *testing.T, value T) T {
	t.Helper()
	clone, err := core.Cloner[T]()
	require.NoError(t, err)
	return clone(value)
}

func errorOf[F any](_ F, err error) error { return err }

// Rule 4: a type with nothing mutable behind it is copied by assignment.
func TestPlainTypesNeedNoCloner(t *testing.T) {
	clone, err := core.Cloner[struct {
		_       [0]func()
		Name    string
		Corners [4]float64
		Key     core.Key
		At      time.Time
		Peer    netip.AddrPort
	}]()
	require.NoError(t, err)
	assert.Nil(t, clone)
}

// Rule 4: a type says how it is cloned, also where it is part of another.
func TestClonerUsesCloneMethods(t *testing.T) {
	type hold struct {
		Bags       [1]Bag
		Box        Box
		Node, None *Node
	}
	build := func() hold { return hold{[1]Bag{{[]int{1}}}, Box{[]int{2}}, &Node{3}, nil} }
	original := build()
	whole, bag, box, node := cloneOf(t, original), cloneOf(t, original.Bags[0]), cloneOf(t, original.Box), cloneOf(t, original.Node)
	original.Bags[0].Items[0], original.Box.Items[0], original.Node.N = 0, 0, 0

	assert.Equal(t, build(), whole)
	parts := hold{[1]Bag{bag}, box, node, cloneOf[*Node](t, nil)}
	assert.Equal(t, build(), parts)
}

// Rule 4: a type that would silently alias is refused, with the field's name.
func TestClonerRefusesTypesThatAlias(t *testing.T) {
	type path struct{ Legs [2]struct{ Points []int } }
	type hidden struct{ bag Bag } //nolint:unused // only its type is looked at
	require.ErrorContains(t, errorOf(core.Cloner[path]()), "path.Legs[i].Points ([]int): add a method func (core_test.path) Clone() core_test.path")
	require.ErrorContains(t, errorOf(core.Cloner[hidden]()), "hidden.bag")
	for _, err := range []error{
		errorOf(core.Cloner[*int]()), errorOf(core.Cloner[map[int]int]()), errorOf(core.Cloner[chan int]()),
		errorOf(core.Cloner[func()]()), errorOf(core.Cloner[any]()),
	} {
		require.ErrorContains(t, err, "copies would share")
	}
}

func TestClonerAllocatesNoMoreThanTheMethod(t *testing.T) {
	clone, err := core.Cloner[Shared]()
	require.NoError(t, err)
	value := Shared{new(int)}
	assert.Zero(t, testing.AllocsPerRun(10, func() { value = clone(value) }))
}

// Rule 4: an error is shared, so an event that reports one needs no Clone method.
func TestAnEventWithAnErrorCanBeObserved(t *testing.T) {
	type failure struct {
		Err     error
		Network net.Error
		cause   error
	}
	hub := core.NewHub(nil)
	source := core.NewSource[failure](hub, "failures")
	items := source.Stream().Observe(t.Context()).Observe()
	source.Publish(failure{Err: io.EOF, cause: io.ErrClosedPipe})
	hub.Close()
	assert.Equal(t, failure{Err: io.EOF, cause: io.ErrClosedPipe}, (<-items).V)
}
