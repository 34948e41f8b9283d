// Package jsonc reads JSON that people write, with comments and trailing commas, into a tree
// whose nodes know where they were written. So a later step can point at a mistake:
//
//	var mistakes jsonc.Mistakes
//	root := new(jsonc.Parser).Parse("orc.json", data, &mistakes)
//	if root != nil && root.Kind != jsonc.Object {
//		mistakes.Mismatch(root, "a scene", "an object")
//	}
//	err := mistakes.Err() // orc.json:1:1: a scene wants an object, not a list
package jsonc

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// A Kind is the type of a JSON value.
type Kind uint8

// The kinds. An Invalid value has been reported as a mistake, and no more are reported about it.
const (
	Invalid Kind = iota
	Null
	True
	False
	Number
	String
	List
	Object
)

type file struct {
	name string // may be empty
	text []byte // in UTF-8, with \n for each line ending
}

// A Node is a JSON value.
type Node struct {
	Kind  Kind
	Text  string  // a string's contents, or a number as it was written
	Name  *Node   // if the node is a member of an object
	Parts []*Node // a list's elements, or an object's members

	file       *file
	start, end int32 // offsets in file.text
}

// Size returns the length of the node's text, in bytes.
func (n *Node) Size() int { return int(n.end - n.start) }

func (n *Node) source() []byte { return n.file.text[n.start:n.end] }

// JSON returns a copy of the node's text, without comments and trailing commas.
func (n *Node) JSON() ([]byte, error) { return hujson.Standardize(slices.Clone(n.source())) }

// describe says what the node is, for a message.
func (n *Node) describe() string {
	switch n.Kind {
	case Object:
		return "an object"
	case List:
		return "a list"
	case String:
		return fmt.Sprintf("the string %.40q", n.Text)
	default:
		return fmt.Sprintf("%.40s", n.source())
	}
}

// position counts from one, and in characters. It takes a pass over the file.
func (n *Node) position() (line, column int) {
	before := n.file.text[:n.start]
	return 1 + bytes.Count(before, []byte("\n")), 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
}

// Where returns "orc.json:3:14" or, if the file has no name, "line 3, column 14".
func (n *Node) Where() string {
	line, column := n.position()
	if n.file.name == "" {
		return fmt.Sprintf("line %d, column %d", line, column)
	}
	return fmt.Sprintf("%s:%d:%d", n.file.name, line, column)
}

// Line returns what prints as "line 3" or "line 3 of orc.json". The line is counted only if it is printed.
func (n *Node) Line() fmt.Stringer { return lineOf{n} }

type lineOf struct{ node *Node }

func (l lineOf) String() string {
	line, _ := l.node.position()
	if l.node.file.name == "" {
		return fmt.Sprintf("line %d", line)
	}
	return fmt.Sprintf("line %d of %s", line, l.node.file.name)
}
