package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/plugins/commits"
)

// A Store keeps commit logs in a cluster's JetStream, for rooms that list [commits.Plugin] and are not
// part of the cluster. Opening a world fences whoever had it open. For the cluster's own rooms, see [Commits].
//
// It also has the entries of [commits.Travel], which its worlds and the cluster's rooms share. So [commits.Where] finds
// an entity in any of them, and a world cannot have the name of a room that has a log. Its methods are safe on any goroutine.
type Store struct{ node *Node }

// Store returns the node's store of commit logs. Close the rooms that use it before the node.
func (n *Node) Store() *Store { return &Store{n} }

// Open implements [commits.Store].
func (s *Store) Open(ctx context.Context, world string) (commits.Session, error) {
	if room, _ := s.node.directory.record(world); room.Log {
		return nil, errors.New("cluster: a room of the cluster has that name: open it with cluster.Plugin and cluster.Commits")
	}
	session, err := s.node.openSession(ctx, s.node.ctx, s.node.worldLog(world), 0)
	if err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	return session, nil
}

// Delete removes a world's log, if it has one. A room that has the world open stops with [commits.ErrFenced] at its next write.
func (s *Store) Delete(ctx context.Context, world string) error {
	n := s.node
	ctx, cancel := context.WithTimeoutCause(ctx, n.grace(), overdue(n.grace().String()))
	defer cancel()
	// A purge that arrives late must not take a later world of the same name, so it names the end of this one.
	end, err := s.findEnd(ctx, world)
	if end.last != 0 {
		err = n.persist(ctx, func(ctx context.Context) error { return n.purge(ctx, end.stream, end.subject, end.last+1) })
	}
	if err != nil {
		return fmt.Errorf("cluster: cannot delete world %.100q: %w", world, err)
	}
	return nil
}

// findEnd returns a session that cannot write, and whose last is zero if the world has no log.
func (s *Store) findEnd(ctx context.Context, world string) (end *session, err error) {
	end = &session{node: s.node, subject: s.node.worldLog(world), closed: true}
	if end.stream, err = s.node.logStream(ctx); err == nil {
		err = end.findEnd(ctx)
	}
	return end, err
}

// checkNoWorld keeps a room of the cluster from hiding a world of the same name, and from taking its entities.
func (s *Store) checkNoWorld(ctx context.Context, room string) error {
	end, err := s.findEnd(ctx, room)
	if end.last != 0 {
		return errors.New("Node.Store has a world of that name: give the room another, or remove that world with Store.Delete")
	}
	return err
}

// roomLogs is what the subjects of rooms' logs begin with. The rest is the room's id, so a new room of an old name has a new log.
func (c *config) roomLogs() string { return c.namespace + "." + commitsSubject + ".room." }

func (c *config) roomLog(id string) string { return c.roomLogs() + token(id) }

// worldLog returns the subject of a world of a [Store], whose name may be too long for one.
func (c *config) worldLog(world string) string {
	return fmt.Sprintf("%s.%s.world.%x", c.namespace, commitsSubject, sha256.Sum256([]byte(world)))
}
