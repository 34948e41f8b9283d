package replay

// This file writes the records of a recording, and parse.go reads them. docs/replay.md describes the format.

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/shoal-ecs/shoal/app"
)

const (
	magic         = "shoal recording\n"
	formatVersion = 1
)

// The types of record.
const (
	headerRecord   = 'H'
	snapshotRecord = 'S'
	frameRecord    = 'F'
	endRecord      = 'E'
)

// A header is stored as JSON.
type header struct {
	Room   string            `json:"room"`
	Build  map[string]string `json:"build"`
	Labels map[string]string `json:"labels"`
}

// An encoder makes records. What it returns is good until its next call.
type encoder struct {
	table   *crc32.Table
	names   map[string]int  // since the last snapshot
	columns map[*column]int // likewise
	payload []byte
	record  []byte
}

func newEncoder() *encoder {
	return &encoder{table: crc32.MakeTable(crc32.Castagnoli), names: map[string]int{}, columns: map[*column]int{}}
}

func (e *encoder) number(n uint64) { e.payload = binary.AppendUvarint(e.payload, n) }
func (e *encoder) count(n int)     { e.number(uint64(n)) }

func (e *encoder) bytes(data []byte) {
	e.count(len(data))
	e.payload = append(e.payload, data...)
}

// name writes a text's number, and the text itself if that number is new.
func (e *encoder) name(text string) {
	n, known := e.names[text]
	if known {
		e.count(n)
		return
	}
	e.count(len(e.names))
	e.names[text] = len(e.names)
	e.bytes([]byte(text))
}

// column is like name.
func (e *encoder) column(c *column) {
	n, known := e.columns[c]
	if known {
		e.count(n)
		return
	}
	e.count(len(e.columns))
	e.columns[c] = len(e.columns)
	e.bytes([]byte(c.name))
	e.bytes([]byte(c.layout))
}

// seal makes a record of the payload so far.
func (e *encoder) seal(recordType byte) []byte {
	e.record = append(binary.AppendUvarint(append(e.record[:0], recordType), uint64(len(e.payload))), e.payload...)
	e.record, e.payload = binary.LittleEndian.AppendUint32(e.record, crc32.Checksum(e.record, e.table)), e.payload[:0]
	return e.record
}

// text returns a record that has nothing but a text.
func (e *encoder) text(recordType byte, text string) []byte {
	e.payload = append(e.payload, text...)
	return e.seal(recordType)
}

// snapshot returns a record that depends on none before it. That memory is the caller's to keep.
func (e *encoder) snapshot(tick uint64, world []byte, components []*summed, inlets *app.Frame) []byte {
	clear(e.names)
	clear(e.columns)
	e.bytes(world)
	e.count(len(components))
	for _, s := range components {
		e.column(&s.column)
	}
	e.frameFields(tick, inlets)
	record := e.seal(snapshotRecord)
	e.payload, e.record = nil, nil // they are as large as the world
	return record
}

func (e *encoder) frame(tick uint64, frame *app.Frame, checked bool, changes []change) []byte {
	e.frameFields(tick, frame)
	if checked {
		e.changes(changes)
	}
	return e.seal(frameRecord)
}

func (e *encoder) frameFields(tick uint64, frame *app.Frame) {
	e.number(tick)
	e.count(int(frame.Kind))
	e.number(uint64(frame.Delta))
	e.name(string(frame.Phase))
	e.count(len(frame.Inputs))
	for _, input := range frame.Inputs {
		e.name(input.Inlet)
		e.name(input.Kind)
		e.count(input.Poll)
		e.name(input.Layout)
		e.bytes(input.Data)
	}
	e.count(len(frame.Unrecorded))
	for _, what := range frame.Unrecorded {
		e.name(what)
	}
}

// changes writes each run of changes to one column, after the number of all.
func (e *encoder) changes(changes []change) {
	e.count(len(changes))
	for len(changes) != 0 {
		n := 1
		for n < len(changes) && changes[n].column == changes[0].column {
			n++
		}
		e.column(changes[0].column)
		e.count(n)
		for _, c := range changes[:n] {
			e.number(c.key.Bits() & (1<<32 - 1))
			e.number(c.key.Bits() >> 32)
			e.payload = binary.LittleEndian.AppendUint32(e.payload, c.sum)
		}
		changes = changes[n:]
	}
}
