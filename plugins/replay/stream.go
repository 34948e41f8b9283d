package replay

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// writeDelay is how long a record waits for others to be written with. A process that is killed loses that much.
const writeDelay = 100 * time.Millisecond

// A stream is the output that writes everything to a file, off the loop.
type stream struct {
	path     string
	maxBytes int

	writing sync.Mutex // is held while the file is used
	file    *os.File   // nil before the start, and after the end
	spare   []byte

	mu      sync.Mutex
	waiting []byte
	timer   *time.Timer // runs while records wait
	err     error       // of the first write that failed
}

func (s *stream) begin(head []byte) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.file, err = createFile(s.path); err == nil {
		_, err = s.file.Write(head)
	}
	return err
}

func (s *stream) snapshot(record []byte, _ time.Duration) error { return s.frame(record) }

func (s *stream) frame(record []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return s.err
	case len(s.waiting) > s.maxBytes:
		return fmt.Errorf("the disk is more than MaxBytes(%d) behind", s.maxBytes)
	case len(s.waiting) == 0:
		s.timer = time.AfterFunc(writeDelay, func() { _ = s.flush(nil) }) // the next frame returns the error
	}
	s.waiting = append(s.waiting, record...)
	return nil
}

// flush writes the records that wait, and then calls then, unless that is nil or there is no file.
func (s *stream) flush(then func() error) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	records := s.waiting
	if s.waiting, err = s.spare[:0], s.err; s.timer != nil {
		s.timer.Stop()
	}
	s.mu.Unlock()
	if s.spare = records; s.file == nil {
		return err
	}
	if err == nil {
		_, err = s.file.Write(records)
	}
	if then != nil {
		err = errors.Join(err, then())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	return err
}

func (s *stream) save() error { return s.flush(func() error { return s.file.Sync() }) }

// end does not wait for the disk if the recording is broken off, since the room goes on.
func (s *stream) end(record []byte) error {
	closeFile := func() error {
		defer func() { s.file = nil }()
		return errors.Join(s.file.Sync(), s.file.Close())
	}
	if record == nil {
		go func() { _ = s.flush(closeFile) }() // the cause has been reported
		return nil
	}
	s.mu.Lock()
	s.waiting = append(s.waiting, record...)
	s.mu.Unlock()
	return s.flush(closeFile)
}
