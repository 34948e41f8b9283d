package postgres

// Snapshots are the records of a world of their own kind, so they are fenced as a log is. Their numbers come from a
// sequence, so a Put that timed out cannot take the place of a later one.

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const snapshotsKept = 3

// Snapshots returns the store for [snapshots.Plugin], or for [commits.From]. It keeps each world's latest three snapshots, apart from
// its log. A room does not start while another has its world, and once another has taken that over, its saves fail with [commits.ErrFenced].
func (s *Store) Snapshots() snapshots.LockingStore { return snapshotStore{s} }

type snapshotStore struct{ store *Store }

func (s snapshotStore) Lock(ctx context.Context, name string) (unlock func(), err error) {
	session, err := s.store.claim(ctx, world{snapshotsKind, name})
	if err != nil {
		return nil, failure(err)
	}
	return func() { _ = session.Close() }, nil // which never fails
}

func (s snapshotStore) Put(ctx context.Context, name string, data []byte) (err error) {
	if len(data) == 0 {
		return failure(errors.New("the snapshot is empty"))
	}
	s.store.mu.Lock()
	session := s.store.open[world{snapshotsKind, name}]
	s.store.mu.Unlock()
	if session == nil || !session.active.Load() { // a saver without a room takes no lock
		if session, err = s.store.claim(ctx, world{snapshotsKind, name}); err != nil {
			return failure(err)
		}
		defer session.Close()
	}
	batch := commits.Batch{Records: []commits.Record{{Data: data}}}
	if err := s.store.pool.QueryRow(ctx, `
		SELECT nextval('shoal_snapshot_numbers'),
			coalesce((SELECT number FROM shoal_records WHERE world = $1 AND piece = 0 ORDER BY number DESC OFFSET $2 LIMIT 1), 0)`,
		session.id, snapshotsKept-2).Scan(&batch.Records[0].Number, &batch.TrimBefore); err != nil {
		return failure(err)
	}
	return session.Write(ctx, batch)
}

const snapshotsOf = `FROM shoal_records JOIN shoal_worlds ON id = world WHERE kind = '` + snapshotsKind + `' AND name = $1`

func (s snapshotStore) List(ctx context.Context, name string) ([]string, error) {
	rows, _ := s.store.pool.Query(ctx, `SELECT number::text AS id `+snapshotsOf+` AND piece = 0 ORDER BY number DESC`, []byte(name))
	ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return ids, failure(err)
}

func (s snapshotStore) Get(ctx context.Context, name, id string) ([]byte, error) {
	number, _ := strconv.ParseInt(id, 10, 64) // no snapshot has the number that a wrong id gives
	records, err := s.store.records(ctx, `SELECT number, data `+snapshotsOf+` AND number = $2 ORDER BY piece`, []byte(name), number)
	if err == nil && len(records) == 0 {
		err = fmt.Errorf("world %q has no snapshot %.40q", name, id)
	}
	if err != nil {
		return nil, failure(err)
	}
	return records[0].Data, nil
}
