package bolt

import (
	"context"
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

var errWasm = fmt.Errorf("bolt: WebAssembly cannot map a file into memory, so use another store: %w", errors.ErrUnsupported)

// A Store does not work in WebAssembly. It is there so that a program which names it still builds.
type Store struct{}

// File returns a store whose every method fails with [errors.ErrUnsupported].
func File(string) *Store { return new(Store) }

// Open implements [commits.Store], and fails.
func (*Store) Open(context.Context, string) (commits.Session, error) { return nil, errWasm }

// Entry implements [commits.EntityStore], and fails.
func (*Store) Entry(context.Context, core.Key) (commits.Entry, error) {
	return commits.Entry{}, errWasm
}

// PutEntry implements [commits.EntityStore], and fails.
func (*Store) PutEntry(context.Context, core.Key, commits.Entry) error { return errWasm }

// Await implements [commits.EntityStore], and fails.
func (*Store) Await(context.Context, string) ([]core.Key, error) { return nil, errWasm }

// Worlds fails.
func (*Store) Worlds(context.Context) ([]string, error) { return nil, errWasm }

// Delete fails.
func (*Store) Delete(context.Context, string) error { return errWasm }
