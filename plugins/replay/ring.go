package replay

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A ring is the output that keeps the latest part of a recording in memory.
type ring struct {
	path     string
	span     time.Duration
	maxBytes int

	saving sync.Mutex // is held while a file is written

	mu         sync.Mutex
	head, tail []byte // the file's start and its last record; nil until there is one
	parts      []part // oldest first
	size       int    // of the parts' memory
}

// A part is a snapshot and the frames that follow it. Its blocks are only ever appended to, so a save needs no copy of them.
type part struct {
	uptime time.Duration // the room's, at the snapshot
	blocks [][]byte
	size   int
}

// begin finds out now, and not when the room fails, whether a file can be made.
func (r *ring) begin(head []byte) error {
	if info, err := os.Stat(r.path); err == nil && info.IsDir() {
		return errors.New("it is a directory")
	}
	trial, err := os.CreateTemp(filepath.Dir(r.path), filepath.Base(r.path))
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.head = head
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func (r *ring) snapshot(record []byte, uptime time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parts = append(r.parts, part{uptime: uptime})
	r.addBlock(record)
	for len(r.parts) > 1 && uptime-r.parts[1].uptime >= r.span {
		r.dropOldest()
	}
	return nil
}

func (r *ring) frame(record []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	blocks := r.parts[len(r.parts)-1].blocks
	if last := &blocks[len(blocks)-1]; len(record) <= cap(*last)-len(*last) {
		*last = append(*last, record...)
	} else {
		r.addBlock(append(make([]byte, 0, max(len(record), min(32<<10, r.maxBytes/16))), record...))
	}
	return nil
}

func (r *ring) addBlock(block []byte) {
	p := &r.parts[len(r.parts)-1]
	p.blocks, p.size, r.size = append(p.blocks, block), p.size+cap(block), r.size+cap(block)
	for len(r.parts) > 1 && r.size > r.maxBytes {
		r.dropOldest()
	}
}

func (r *ring) dropOldest() {
	r.size -= r.parts[0].size
	r.parts = slices.Delete(r.parts, 0, 1)
}

func (r *ring) end(record []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tail = slices.Clone(record)
	return nil
}

func (r *ring) blocks() [][]byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.parts) == 0 {
		return nil
	}
	blocks := [][]byte{r.head}
	for _, p := range r.parts {
		blocks = append(blocks, p.blocks...)
	}
	if r.tail == nil {
		return append(blocks, newEncoder().text(endRecord, ""))
	}
	return append(blocks, r.tail)
}

func (r *ring) save() error {
	r.saving.Lock()
	defer r.saving.Unlock()
	blocks := r.blocks()
	if blocks == nil {
		return errNotStarted
	}
	file, err := createFile(r.path)
	if err != nil {
		return err
	}
	for i := 0; i < len(blocks) && err == nil; i++ {
		_, err = file.Write(blocks[i])
	}
	return errors.Join(err, file.Sync(), file.Close())
}

var errNotStarted = errors.New("the room has not started")
