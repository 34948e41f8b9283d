package database

import (
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// An action is what a command does to each of its keys.
type action uint8

const (
	// A command with one of these actions is a series of single calls.
	spawn action = iota
	edit
	destroy
	call // of a Deferred
	mark // only in a Buffer

	// A command with one of these is one bulk change.
	spawnMany
	editMany
	destroyMany

	// together has no keys, and joins the commands that follow it; see DB.Together.
	together
)

func (a action) spawns() bool { return a == spawn || a == spawnMany }

func (a action) destroys() bool { return a == destroy || a == destroyMany }

func (a action) isBulk() bool { return a >= spawnMany && a <= destroyMany }

// A header is what the calls of a series have in common.
type header struct {
	shape    *shape    // nil for a destruction, and in a Buffer, which must not touch the world
	deferral *deferral // of a call
	caller
	action  action
	arity   int32  // how many Values each call has in the list
	tracked uint32 // of a mark, the parties that tracked the component when it was made
}

// caller says who made a call, and why.
type caller struct {
	actor   *core.Actor
	cause   core.SpanID
	origin  Origin
	derived bool // derived code made it, so a runaway cascade does not drop it
}

func (db *DB) caller() caller {
	return caller{db.hub.Running(), db.hub.Cause(), db.origin, db.deriving}
}

// A command is calls that wait. A loop that makes the same call for 16,000 entities makes one
// command, and each call adds only its key and its values to the list.
type command struct {
	header
	firstKey, keyCount int
	firstValue         int
	// column, if set, holds the values in place of the list's Values. That is for a series of Set.
	column *storage.List
	// Of together, the number of commands that it joins, and whether one is an Import.
	parts   int
	imports bool
}

// A commandList is recorded calls, for the queue or for a Buffer. It reuses its memory.
type commandList struct {
	commands []command
	keys     []core.Key // a zero key is skipped, except by a call
	valueList
	open *command // the last command, if a single call may join it
}

// add records a single call, without its values.
func (l *commandList) add(h header, key core.Key) *command {
	if c := l.open; c == nil || c.header != h || c.firstKey+c.keyCount != len(l.keys) {
		l.open = l.begin(h, len(l.keys))
	}
	l.keys = append(l.keys, key)
	l.open.keyCount++
	return l.open
}

// begin starts a command that no call will join, unless it is made the open one.
func (l *commandList) begin(h header, firstKey int) *command {
	l.commands = append(l.commands, command{header: h, firstKey: firstKey, firstValue: len(l.values)})
	l.open = nil
	return &l.commands[len(l.commands)-1]
}

func (l *commandList) keysOf(c *command) []core.Key { return l.keys[c.firstKey:][:c.keyCount] }

// valuesOf returns the values for a command's key i. one is memory for the result.
func (l *commandList) valuesOf(c *command, i int, one *[1]Value) []Value {
	switch {
	case c.column != nil:
		one[0] = Value{c.shape.sole.set, c.column.At(uint32(c.firstValue + i))}
		return one[:]
	case c.action.isBulk():
		return l.values[c.firstValue:][:c.arity]
	default:
		return l.values[c.firstValue+i*int(c.arity):][:c.arity]
	}
}

func (l *commandList) reset() {
	l.commands, l.keys, l.open = emptied(l.commands), l.keys[:0], nil
	l.valueList.reset()
}

func (c *command) String() string {
	what := "destroy"
	switch c.action {
	case spawn, spawnMany:
		what = strings.TrimSpace("spawn " + c.shape.String())
	case edit, editMany:
		what = "edit " + c.shape.String()
	case call:
		what = c.deferral.name
	case together:
		what = "Together"
	case destroy, destroyMany, mark:
	}
	return what + by(c.actor)
}

func by(actor *core.Actor) string {
	if actor == nil {
		return ""
	}
	return " (by " + actor.Name() + ")"
}
