package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/internal/waiters"
)

// Entry implements [commits.EntityStore].
func (s *Store) Entry(ctx context.Context, name core.Key) (entry commits.Entry, err error) {
	var destination []byte
	err = s.pool.QueryRow(ctx, `SELECT revision, destination, data FROM shoal_entries WHERE name = $1`, int64(name.Bits())).
		Scan(&entry.Revision, &destination, &entry.Data)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	entry.For = string(destination)
	return entry, failure(err)
}

// PutEntry implements [commits.EntityStore].
func (s *Store) PutEntry(ctx context.Context, name core.Key, entry commits.Entry) error {
	put := `UPDATE shoal_entries SET revision = $2, destination = $3, data = $4 WHERE name = $1 AND revision = $2::bigint - 1`
	if entry.Revision == 1 {
		put = `INSERT INTO shoal_entries VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`
	}
	var destination []byte
	if entry.For != "" {
		destination = []byte(entry.For)
	}
	tag, err := s.pool.Exec(ctx, `
		WITH put AS (`+put+` RETURNING destination)
		SELECT CASE WHEN destination IS NOT NULL THEN pg_notify('`+channel+`', encode(destination, 'hex')) END FROM put`,
		int64(name.Bits()), entry.Revision, destination, entry.Data)
	if err == nil && tag.RowsAffected() == 0 {
		err = commits.ErrConflict
	}
	return failure(err)
}

// Await implements [commits.EntityStore]. It does not poll, and holds no connection while it waits.
func (s *Store) Await(ctx context.Context, world string) ([]core.Key, error) {
	return s.waiters.Await(ctx, world, func() ([]core.Key, error) {
		ctx, cancel := context.WithTimeout(ctx, longestSilence) // the caller's may last as long as its room
		defer cancel()
		rows, _ := s.pool.Query(ctx, `SELECT name FROM shoal_entries WHERE destination = $1 LIMIT $2`, []byte(world), waiters.Most)
		names, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (core.Key, error) {
			bits, err := pgx.RowTo[int64](row)
			return core.KeyFromBits(uint64(bits)), err
		})
		return names, failure(err)
	})
}
