package replication

import (
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// A CommitLog tells when a room's changes are durable. A *commits.Log is one.
type CommitLog interface {
	// WhenDurable returns a channel that gets one value: nil once the tick under way is durable, or else why it may not be.
	WhenDurable() <-chan error
}

// ShowOnlyDurable holds back each update, with its events and replies, until its tick is durable. So no client
// sees anything that a crash can undo. Updates are later by the time of a sync, and while the log's store
// fails, clients get none. A nil log ends that.
func (s *Server) ShowOnlyDurable(log CommitLog) { s.showsDurable = log }

// A commit stands for one tick's becoming durable. Any goroutine may read it.
type commit struct {
	done chan struct{} // closed when it is durable, or the server has stopped
	ok   bool          // which of those; set before done is closed
}

func (c *commit) isDurable() bool {
	select {
	case <-c.done:
		return c.ok
	default:
		return false
	}
}

// await is isDurable, except that it waits for the outcome until late.
func (c *commit) await(late <-chan time.Time) bool {
	select {
	case <-c.done:
	case <-late:
	}
	return c.isDurable()
}

// allOf returns a commit that is durable when all of these are. They may be nil.
func allOf(commits []*commit) *commit {
	all := &commit{done: make(chan struct{})}
	go func() {
		all.ok = !slices.ContainsFunc(commits, func(c *commit) bool { return c != nil && !c.await(nil) })
		close(all.done)
	}()
	return all
}

// nextCommit returns the commit of the tick under way. then may be nil, and is called off the loop when that is durable.
func (s *Server) nextCommit(log CommitLog, then func()) *commit {
	c := &commit{done: make(chan struct{})}
	go func(outcome <-chan error) {
		for outcome != nil && <-outcome != nil {
			outcome = s.askAgain(log)
		}
		c.ok = outcome != nil
		if close(c.done); then != nil {
			then()
		}
	}(log.WhenDurable())
	return c
}

// askAgain waits a little for a store that is failing, and then asks its log on the loop. It returns nil if the server stops.
func (s *Server) askAgain(log CommitLog) <-chan error {
	const pause = 100 * time.Millisecond
	asked := make(chan (<-chan error), 1)
	for retry := time.After(pause); ; {
		select {
		case <-s.ctx.Done():
			return nil
		case outcome := <-asked:
			return outcome
		case <-retry:
			if s.room.Post(func() { asked <- log.WhenDurable() }) != nil {
				retry = time.After(pause)
			}
		}
	}
}

// An undurableReply is one that waits for a commit.
type undurableReply struct {
	*message
	after *commit
}

// releaseDurable puts the replies that have become durable in a session's outbox.
func (s *Server) releaseDurable(to *session) {
	to.undurable = slices.DeleteFunc(to.undurable, func(r undurableReply) bool {
		durable := r.after.isDurable()
		if durable {
			s.stamp(r.message)
			s.enqueue(to, r.message)
		}
		return durable
	})
}

// sendOwed follows a last update with one more, for the replies that are not durable yet. No later tick could send them, so
// that update waits for their commits in the connection. If the store is slow, only it is lost.
func (s *Server) sendOwed(step core.Step) {
	if len(s.owed) == 0 {
		return
	}
	s.finishRound()
	for _, to := range s.owed {
		if !to.conn.hasRoom() {
			continue
		}
		for _, r := range to.undurable {
			s.stamp(r.message)
			s.enqueue(to, r.message)
			to.lastCommits = append(to.lastCommits, r.after)
		}
		to.undurable, s.due = nil, append(s.due, to)
	}
	s.owed = nil
	s.startRound(step)
}
