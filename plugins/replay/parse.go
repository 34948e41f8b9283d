package replay

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// A frame is an [app.Frame] as it was recorded.
type frame struct {
	app.Frame
	tick    uint64 // the room's, at the frame's end
	checked bool
	changes []change
}

// A snapshot is a place at which a replay can begin.
type snapshot struct {
	frame        // what the inlets need
	world []byte // for snapshots.Unmarshal
	next  int    // the index of the frame that follows
}

// Parse reads a recording, and keeps data. If that was cut short or damaged, the recording ends at its last sound frame, and
// [Recording.Warnings] says so. Parse fails only if there is no snapshot to begin with.
func Parse(data []byte) (*Recording, error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(rest) == 0 {
		return nil, errors.New("replay: it is not a recording, or is empty")
	}
	if rest[0] != formatVersion {
		return nil, fmt.Errorf("replay: the recording has format version %d, and this program reads version %d", rest[0], formatVersion)
	}
	r := &Recording{layouts: map[string]string{}}
	d := decoder{table: crc32.MakeTable(crc32.Castagnoli), layouts: r.layouts}
	for rest = rest[1:]; !r.complete; {
		next, err := d.readRecord(r, rest)
		if err != nil {
			r.damage = fmt.Errorf("at byte %d: %w", len(data)-len(rest), err)
			break
		}
		rest = next
	}
	if len(r.snapshots) == 0 {
		return nil, errors.Join(errors.New("replay: the recording ends before its first snapshot"), r.damage)
	}
	return r, nil
}

var (
	errCutShort  = errors.New("it was cut short")
	errMalformed = errors.New("a record is malformed")
)

// A decoder reads one payload at a time. After a mistake it reads zeros.
type decoder struct {
	table   *crc32.Table
	names   []string
	columns []*column
	layouts map[string]string // of every column so far
	data    []byte
	bad     bool
}

// readRecord adds the first record of data to r, and returns what follows it.
func (d *decoder) readRecord(r *Recording, data []byte) (rest []byte, err error) {
	d.data = data
	recordType, payload := d.take(1), d.bytes()
	size := len(data) - len(d.data)
	sum := d.sum()
	switch rest, d.data = d.data, payload; {
	case d.bad:
		return nil, errCutShort
	case sum != crc32.Checksum(data[:size], d.table):
		return nil, errors.New("a record's checksum is wrong")
	case recordType[0] == headerRecord:
		d.bad = json.Unmarshal(payload, &r.header) != nil
	case recordType[0] == endRecord:
		r.failure, r.complete = string(payload), true
	case recordType[0] == snapshotRecord:
		if s := d.snapshot(len(r.frames)); d.finish() {
			r.snapshots = append(r.snapshots, s)
		}
	case recordType[0] == frameRecord && len(r.snapshots) != 0:
		if f := d.frame(); d.finish() {
			r.frames = append(r.frames, f)
		}
	default:
		d.bad = true
	}
	if d.bad {
		return nil, errMalformed
	}
	return rest, nil
}

func (d *decoder) finish() bool {
	d.bad = d.bad || len(d.data) != 0
	return !d.bad
}

func (d *decoder) take(n int) (taken []byte) {
	if d.bad = d.bad || n > len(d.data); d.bad {
		return nil
	}
	taken, d.data = d.data[:n:n], d.data[n:]
	return taken
}

// number reads one that may not exceed most.
func (d *decoder) number(most uint64) uint64 {
	n, size := binary.Uvarint(d.data)
	if d.bad = d.bad || size <= 0 || n > most; d.bad {
		return 0
	}
	d.data = d.data[size:]
	return n
}

// count reads a number of things, each of which takes at least a byte.
func (d *decoder) count() int    { return int(d.number(uint64(len(d.data)))) }
func (d *decoder) bytes() []byte { return d.take(d.count()) }

func (d *decoder) sum() uint32 {
	if data := d.take(4); data != nil {
		return binary.LittleEndian.Uint32(data)
	}
	return 0
}

func (d *decoder) name() string {
	n := int(d.number(uint64(len(d.names))))
	if n == len(d.names) {
		d.names = append(d.names, string(d.bytes()))
	}
	return d.names[n]
}

func (d *decoder) column() *column {
	n := int(d.number(uint64(len(d.columns))))
	if n == len(d.columns) {
		c := &column{string(d.bytes()), string(d.bytes())}
		if d.columns = append(d.columns, c); c.name != "" && !d.bad {
			d.layouts[c.name] = c.layout
		}
	}
	return d.columns[n]
}

func (d *decoder) snapshot(next int) snapshot {
	d.names, d.columns = nil, nil
	s := snapshot{world: d.bytes(), next: next}
	for n := d.count(); n > 0 && !d.bad; n-- {
		d.column()
	}
	s.frame = d.frame()
	d.bad = d.bad || s.Kind != app.InputFrame
	return s
}

func (d *decoder) frame() (f frame) {
	f.tick, f.Kind = d.number(math.MaxUint64), app.FrameKind(d.number(uint64(app.InputFrame)))
	f.Delta, f.Phase = time.Duration(d.number(math.MaxInt64)), app.Phase(d.name())
	for n := d.count(); n > 0 && !d.bad; n-- {
		f.Inputs = append(f.Inputs, app.FrameInput{Inlet: d.name(), Kind: d.name(), Poll: int(d.number(math.MaxInt32)), Layout: d.name(), Data: d.bytes()})
	}
	for n := d.count(); n > 0 && !d.bad; n-- {
		f.Unrecorded = append(f.Unrecorded, d.name())
	}
	if f.checked = len(d.data) != 0; f.checked {
		f.changes = d.changes()
	}
	return f
}

func (d *decoder) changes() []change {
	const leastBytes = 6 // of a change
	total := int(d.number(uint64(len(d.data) / leastBytes)))
	changes := make([]change, 0, total)
	for len(changes) < total && !d.bad {
		c := d.column()
		for n := d.number(uint64(total - len(changes))); n > 0; n-- {
			low, high := d.number(math.MaxUint32), d.number(math.MaxUint32)
			changes = append(changes, change{c, core.KeyFromBits(high<<32 | low), d.sum()})
		}
	}
	return changes
}
