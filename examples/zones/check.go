package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// cleanUpLimit outlasts an election among NATS servers.
const cleanUpLimit = 30 * time.Second

// check runs a realm through a trial, and fails unless every traveller and every bag
// is then in exactly one zone.
func check(ctx context.Context, s settings, log *slog.Logger, stdout io.Writer) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("the check did not end within its -timeout of %v", s.timeout))
	defer cancel()
	r, err := connect(s, log)
	if err != nil {
		return err
	}
	if err := checkLoopback(r.conn.DiscoveredServers()); err != nil {
		r.close()
		return err
	}

	t := newTrial(r, stdout)
	var found count
	if err = r.start(ctx); err == nil {
		err = t.run(ctx)
	}
	if r.halt(); err == nil {
		found, err = r.audit(ctx)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cleanUpErr := r.cleanUp()
	r.close()
	if err != nil {
		return errors.Join(err, cleanUpErr)
	}

	fmt.Fprintf(stdout, "hand-offs %d %s\n", found.handOffs, t.summary())
	fmt.Fprintf(stdout, "travellers %d lost %d duplicated %d\n", s.Travellers, found.lost, found.duplicated)
	return errors.Join(found.verdict(s.handOffs), cleanUpErr)
}

// cleanUp deletes the namespace from servers that outlive the check.
func (r *realm) cleanUp() error {
	if r.folder != "" {
		return nil
	}
	js, err := jetstream.New(r.conn, jetstream.WithDefaultTimeout(2*time.Second))
	if err != nil {
		return err
	}
	began := time.Now()
	for _, pattern := range []string{"KV_%s_rooms", "OBJ_%s_snapshots", "%s_commits", "%s_handoffs", "%s_aside"} {
		for name := fmt.Sprintf(pattern, r.namespace); ; time.Sleep(100 * time.Millisecond) {
			err := js.DeleteStream(context.Background(), name)
			if err == nil || errors.Is(err, jetstream.ErrStreamNotFound) {
				break
			} else if time.Since(began) > cleanUpLimit {
				return fmt.Errorf("cannot delete the streams of the namespace %s: %w", r.namespace, err)
			}
		}
	}
	return nil
}
