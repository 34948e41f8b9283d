package postgres

// A store keeps one connection outside its pool. That holds the advisory lock by which other processes see that the store's
// worlds are in use, and listens for entities that are sent to them. The server drops the lock when the process ends, or
// has been silent for too long. Safety does not rest on the lock, but on the tokens of session.go.

import (
	"context"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	heartbeat      = 3 * time.Second
	longestSilence = 15 * time.Second
	channel        = "shoal_entries"
)

func (s *Store) appear(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return nil, err
	}
	if err = prepareConnection(ctx, conn); err == nil {
		// The lock is shared, because the server may not yet have noticed the end of the last connection.
		_, err = conn.Exec(ctx, fmt.Sprintf(`SET idle_session_timeout = %d; SELECT pg_advisory_lock_shared(%d); LISTEN %s`,
			longestSilence.Milliseconds(), s.id, channel))
	}
	if err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), heartbeat)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed whatever the error
}

// stayPresent connects again whenever the connection fails, until ctx ends. Its errors are not reported, because the
// rooms' own writes meet the same.
func (s *Store) stayPresent(ctx context.Context, conn *pgx.Conn) {
	const firstPause, longestPause = 10 * time.Millisecond, time.Second
	for {
		for s.listen(ctx, conn) == nil {
			s.releaseLate(ctx)
		}
		hangUp(conn)
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			if ctx.Err() != nil {
				return
			}
			limited, cancel := context.WithTimeout(ctx, longestSilence)
			conn, _ = s.appear(limited)
			if cancel(); conn != nil {
				break
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
		s.pool.Reset() // its connections have probably failed too
		s.releaseLate(ctx)
		s.waiters.WakeAll() // for what was sent meanwhile
	}
}

// listen passes notifications on for one heartbeat, and then pings the server.
func (s *Store) listen(ctx context.Context, conn *pgx.Conn) error {
	beat, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	for beat.Err() == nil {
		notification, err := conn.WaitForNotification(beat)
		if notification != nil {
			world, _ := hex.DecodeString(notification.Payload) // any other text wakes nobody, or somebody in vain
			s.waiters.Wake(string(world))
		} else if beat.Err() == nil {
			return err
		}
	}
	limited, cancel := context.WithTimeout(ctx, longestSilence-heartbeat)
	defer cancel()
	return conn.Ping(limited)
}
