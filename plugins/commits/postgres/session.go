package postgres

// A session writes a random token into its world's row. Each of its writes locks that row and checks the token, in the
// transaction that adds the records. So a write either commits before another session takes the world, which then reads it,
// or changes nothing:
//
//	A: open, token 17    A: write 5     A loses its connections
//	                                    B: open, token 42; reads 1 to 5     A: write 6 finds no token 17: ErrFenced

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const (
	logKind       = "log"
	snapshotsKind = "snapshots"

	longestName = 1000
	pieceSize   = 1 << 20 // a value may have at most 1 GB, and a record 2 GiB
)

// A world is a row of shoal_worlds.
type world struct{ kind, name string }

type session struct {
	store     *Store
	world     world
	id, token int64
	active    atomic.Bool // it has taken the world, and has not been closed
}

func (s *Store) claim(ctx context.Context, w world) (*session, error) {
	if len(w.name) > longestName {
		return nil, fmt.Errorf("a world's name has %d bytes, and the limit is %d", len(w.name), longestName)
	}
	claimed := &session{store: s, world: w, token: rand.Int64()}
	s.mu.Lock()
	if s.open[w] != nil {
		s.mu.Unlock()
		return nil, snapshots.ErrLocked
	}
	s.open[w] = claimed
	s.mu.Unlock()
	if err := claimed.takeOver(ctx); err != nil {
		claimed.forget(!errors.Is(err, snapshots.ErrLocked)) // the token may have been stored
		return nil, err
	}
	claimed.active.Store(true)
	return claimed, nil
}

func (s *session) takeOver(ctx context.Context) error {
	pool, name := s.store.pool, []byte(s.world.name)
	var owner, token *int64
	err := pool.QueryRow(ctx, `SELECT owner, token FROM shoal_worlds WHERE kind = $1 AND name = $2`, s.world.kind, name).Scan(&owner, &token)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	if owner != nil && *owner != s.store.id {
		// It waits, because the server takes a moment to notice that a process has been killed.
		_, err := pool.Exec(ctx, fmt.Sprintf(`SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_xact_lock(%d)`, *owner))
		const lockNotAvailable = "55P03"
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == lockNotAvailable {
			token = nil // the owner is alive, so the world can be had only if it has been closed meanwhile
		} else if err != nil {
			return err
		}
	}
	err = pool.QueryRow(ctx, `
		INSERT INTO shoal_worlds AS w (kind, name, owner, token) VALUES ($1, $2, $3, $4)
		ON CONFLICT (kind, name) DO UPDATE SET owner = $3, token = $4 WHERE w.token IS NULL OR w.token = $5
		RETURNING id`, s.world.kind, name, s.store.id, s.token, token).Scan(&s.id)
	if errors.Is(err, pgx.ErrNoRows) {
		return snapshots.ErrLocked
	}
	return err
}

func (s *session) Read(ctx context.Context) ([]commits.Record, error) {
	records, err := s.store.records(ctx, `SELECT number, data FROM shoal_records WHERE world = $1 ORDER BY number, piece`, s.id)
	return records, failure(err)
}

// records joins the pieces that a query returns.
func (s *Store) records(ctx context.Context, query string, arguments ...any) (records []commits.Record, err error) {
	var number uint64
	var piece []byte
	rows, _ := s.pool.Query(ctx, query, arguments...)
	_, err = pgx.ForEachRow(rows, []any{&number, &piece}, func() error {
		if len(records) == 0 || records[len(records)-1].Number != number {
			records = append(records, commits.Record{Number: number})
		}
		last := &records[len(records)-1]
		last.Data = append(last.Data, piece...)
		return nil
	})
	return records, err
}

// Write sends all its statements at once, which makes them one transaction.
func (s *session) Write(ctx context.Context, batch commits.Batch) error {
	if !s.active.Load() {
		return failure(errors.New("the session is closed"))
	}
	const ours = `FROM shoal_worlds WHERE id = $1 AND token = $2`
	var statements pgx.Batch
	fenced := false
	statements.Queue(`SELECT `+ours+` FOR NO KEY UPDATE`, s.id, s.token).Exec(func(tag pgconn.CommandTag) error {
		fenced = tag.RowsAffected() == 0
		return nil
	})
	for _, record := range batch.Records {
		for piece, data := 0, record.Data; len(data) != 0; piece++ {
			n := min(len(data), pieceSize)
			statements.Queue(`INSERT INTO shoal_records SELECT id, $3, $4, $5 `+ours+` ON CONFLICT DO NOTHING`, s.id, s.token, record.Number, piece, data[:n])
			data = data[n:]
		}
	}
	if batch.TrimBefore != 0 {
		statements.Queue(`DELETE FROM shoal_records WHERE world = (SELECT id `+ours+`) AND number < $3`, s.id, s.token, batch.TrimBefore)
	}
	err := s.store.pool.SendBatch(ctx, &statements).Close()
	if fenced {
		err = commits.ErrFenced
	}
	return failure(err)
}

// Close does not fail if the server cannot be told. The store tells it later, or its own end does.
func (s *session) Close() error {
	if s.active.Swap(false) {
		s.forget(s.release(context.Background()) != nil)
	}
	return nil
}

func (s *session) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	_, err := s.store.pool.Exec(ctx, `UPDATE shoal_worlds SET owner = NULL, token = NULL WHERE kind = $1 AND name = $2 AND token = $3`,
		s.world.kind, []byte(s.world.name), s.token)
	return err
}

func (s *session) forget(unreleased bool) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if delete(s.store.open, s.world); unreleased {
		s.store.unreleased = append(s.store.unreleased, s)
	}
}

// releaseLate frees the worlds that were closed while the server could not be reached. It stops in time for the next heartbeat.
func (s *Store) releaseLate(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	s.mu.Lock()
	sessions := s.unreleased
	s.unreleased = nil
	s.mu.Unlock()
	sessions = slices.DeleteFunc(sessions, func(closed *session) bool { return closed.release(ctx) == nil })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreleased = append(s.unreleased, sessions...)
}
