// Package postgres keeps commit logs, travelling entities and snapshots in PostgreSQL 14 or later, through pgx. Any number of
// processes may share one database:
//
//	store, err := postgres.Connect(ctx, "postgres://game@localhost/game")
//	defer store.Close()
//	rooms := app.NewRooms(commits.Plugin(store), commits.Travel)
//
// docs/postgres.md is the manual.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/internal/waiters"
)

// A Store is a [commits.EntityStore] in one schema of a database. Any goroutine may call its methods.
type Store struct {
	pool    *pgxpool.Pool
	id      int64 // of the advisory lock that shows other processes that this one is alive
	waiters waiters.Set
	stop    context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	open       map[world]*session
	unreleased []*session // closed, though the server could not be told
}

// Connect connects to a database, and creates Shoal's tables if it has none. url is anything that [pgxpool.ParseConfig] takes. It
// may choose the schema with search_path, and the number of connections with pool_max_conns. ctx limits the call, and not the store,
// which connects again by itself whenever it has to.
//
// It refuses a server that could lose what it has acknowledged, because fsync is off, and one that is a standby.
func Connect(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, failure(err)
	}
	config.AfterConnect = prepareConnection
	s := &Store{id: rand.Int64(), open: map[world]*session{}}
	if s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, failure(err)
	}
	var presence *pgx.Conn
	if err = createTables(ctx, s.pool); err == nil {
		presence, err = s.appear(ctx)
	}
	if err != nil {
		s.pool.Close()
		return nil, failure(err)
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.running.Go(func() { s.stayPresent(ctx, presence) })
	return s, nil
}

// prepareConnection overrides the settings that would make a commit less than durable, or the statements here wrong. It also has the
// server notice within seconds that a client's machine has gone, since a transaction of that may hold a world's row.
func prepareConnection(ctx context.Context, conn *pgx.Conn) error {
	var syncs, isStandby bool
	err := conn.QueryRow(ctx, `
		SELECT current_setting('fsync')::bool, pg_is_in_recovery(),
			set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false),
			set_config('default_transaction_isolation', 'read committed', false),
			set_config('tcp_keepalives_idle', '5', false), set_config('tcp_keepalives_interval', '2', false),
			set_config('tcp_keepalives_count', '5', false)`).Scan(&syncs, &isStandby, nil, nil, nil, nil, nil)
	switch {
	case err != nil:
		return err
	case !syncs:
		return errors.New("the server has fsync off, so it can lose what it has acknowledged: turn that on")
	case isStandby:
		return errors.New("the server is a standby: connect to the primary, as with target_session_attrs=primary")
	}
	return nil
}

// Close closes the store's connections, which frees its worlds for other processes. Close its rooms first. Closing twice is harmless.
func (s *Store) Close() {
	s.stop()
	s.running.Wait()
	s.pool.Close()
}

// Open implements [commits.Store]. If the world is open in a process that is alive, it fails within about a second with
// [github.com/shoal-ecs/shoal/plugins/snapshots.ErrLocked]. If that process has only lost its connection, its next write
// fails with [commits.ErrFenced].
func (s *Store) Open(ctx context.Context, name string) (commits.Session, error) {
	session, err := s.claim(ctx, world{logKind, name})
	if err != nil {
		return nil, failure(err)
	}
	return session, nil
}

// Worlds returns the names of the worlds that have a log, sorted.
func (s *Store) Worlds(ctx context.Context) ([]string, error) {
	rows, _ := s.pool.Query(ctx, `
		SELECT name FROM shoal_worlds w WHERE kind = $1 AND EXISTS (SELECT FROM shoal_records WHERE world = w.id) ORDER BY name`, logKind)
	names, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		name, err := pgx.RowTo[[]byte](row)
		return string(name), err
	})
	return names, failure(err)
}

// Delete removes a world's log and snapshots for good. It fails as [Store.Open] does if the world is open.
func (s *Store) Delete(ctx context.Context, name string) error {
	var tokens []int64
	for _, kind := range []string{logKind, snapshotsKind} {
		session, err := s.claim(ctx, world{kind, name})
		if err != nil {
			return failure(err)
		}
		defer session.Close()
		tokens = append(tokens, session.token)
	}
	_, err := s.pool.Exec(ctx, `DELETE FROM shoal_worlds WHERE kind = ANY($1) AND name = $2 AND token = ANY($3)`,
		[]string{logKind, snapshotsKind}, []byte(name), tokens)
	return failure(err)
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("postgres: %w", err)
}
