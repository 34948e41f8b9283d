// This file divides the making of updates between the loop and the other cores.
//
//	tick 1   the loop selects what each due client sees, and brings the cache up to date
//	tick 2   the game's systems run. Meanwhile composers turn the cache into updates, and post them
//	         the loop finishes that round, and starts the next
//
// Only selecting reads the world or calls the game's functions. Composers read the cache, and each
// writes the view of the client whose job it has taken.

package replication

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/shoal-ecs/shoal/core"
)

// A job is one update of one client. Each session has one, which it uses again.
type job struct {
	selection
	feedback feedback
	predicts bool          // the client stamps its inputs
	sent     atomic.Uint64 // the bytes of all the session's updates
	mail     mail
	after    *commit // that the update waits for, or nil

	client   ID
	conn     *connection
	view     *view
	credit   *credit
	step     core.Step
	format   format
	full     bool // the update assumes nothing of what the client has
	room     int  // bytes that the update may have, or unlimited. With none, it is sent for the sake of its messages
	priority func(ID, core.Key) float64

	cost int // of the update to the budget, once it is composed
}

// A format is what the bytes of an entity's news depend on, besides the entity and the client's access
// to it. Clients with equal formats share them.
type format struct {
	dialect *dialect
	deltas  bool
}

var errViewTooLarge = fmt.Errorf("%w: a view may have %d entities and %d bytes", ErrLimit, maxEntities, maxUpdate)

// startRound has the updates of the due clients composed. The last round must be finished.
func (s *Server) startRound(step core.Step) {
	due := s.due
	if len(due) == 0 {
		return
	}
	s.due = due[:0] // now, in case an interest panics
	s.selector.beginRound()
	s.db.Hold()
	for _, to := range due {
		j := &to.job
		j.client, j.conn, j.view, j.credit, j.full = to.id, to.conn, &to.view, &to.credit, !to.conn.synced
		j.step, j.format, j.room, j.priority = step, format{to.dialect, to.conn.has(featureDeltas)}, unlimited, s.priority
		if s.budget != 0 {
			j.room = max(int(to.credit.bytes), 0)
		}
		s.selector.add(j, s.interestsOf(to))
	}
	s.selector.selectAll()
	p := &s.pool
	var after *commit
	if s.showsDurable != nil {
		after = s.nextCommit(s.showsDurable, nil)
	}
	for _, to := range due {
		s.collect(to)
		to.job.feedback, to.job.predicts = to.inputs.takeFeedback(), to.inputs.waiting != nil
		to.job.after, p.jobs = after, append(p.jobs, &to.job)
		if len(to.lastCommits) != 0 {
			to.job.after = allOf(append(to.lastCommits, after))
		}
		to.conn.expect()
	}
	clear(due)
	if p.taken.Store(0); s.priority != nil {
		s.finishRound() // the function reads the world
	} else {
		p.start()
	}
	s.db.Release()
}

// finishRound returns when every update of the last round has been posted.
func (s *Server) finishRound() {
	p := &s.pool
	if len(p.jobs) == 0 {
		return
	}
	p.finish()
	jobs := p.jobs
	p.jobs = jobs[:0]
	if s.budget == 0 && !p.failed.Swap(false) {
		return
	}
	for _, j := range jobs {
		if j.credit.bytes -= float64(j.cost); j.full {
			j.credit.bytes = max(j.credit.bytes, 0) // a client that reconnects is not then kept waiting
		}
		if j.tooLarge {
			s.db.Report(fmt.Errorf("replication: client %d: %w", j.client, errViewTooLarge))
			if to := s.sessions[j.client]; to != nil {
				s.expel(to, errViewTooLarge)
			}
		}
	}
}

// A pool runs the jobs of one round on several goroutines, which end with the round.
type pool struct {
	cache     *cache
	wake      func()
	composers []*composer // the first is the loop's
	jobs      []*job

	taken   atomic.Int64 // of the jobs
	failed  atomic.Bool  // a job was too large
	running sync.WaitGroup
}

func (p *pool) init(cache *cache, wake func()) {
	p.cache, p.wake, p.composers = cache, wake, []*composer{newComposer(cache)}
}

// start leaves one core to the loop, if there are several.
func (p *pool) start() {
	const jobsEach = 16 // fewer are not worth a goroutine
	for i := 1; i == 1 || i < runtime.GOMAXPROCS(0) && i*jobsEach <= len(p.jobs); i++ {
		if i == len(p.composers) {
			c := newComposer(p.cache)
			c.run = func() {
				if c.queued.Swap(false) {
					defer p.running.Done()
					p.work(c)
				}
			}
			p.composers = append(p.composers, c)
		}
		p.running.Add(1)
		p.composers[i].queued.Store(true)
		go p.composers[i].run()
	}
}

// finish does the jobs that nobody has taken, and waits for the others.
func (p *pool) finish() {
	p.work(p.composers[0])
	for _, c := range p.composers[1:] {
		if c.queued.Swap(false) { // on busy cores, its goroutine might not start for a long time
			p.running.Done()
		}
	}
	p.running.Wait()
}

func (p *pool) work(c *composer) {
	for i := p.taken.Add(1); i <= int64(len(p.jobs)); i = p.taken.Add(1) {
		p.do(c, p.jobs[i-1])
	}
}

func (p *pool) do(c *composer, j *job) {
	update := c.compose(j, j.conn.buffer())
	if j.tooLarge {
		p.failed.Store(true)
		j.conn.end(errViewTooLarge)
		return
	}
	j.sent.Add(uint64(len(update)))
	if j.conn.post(outgoing{update, j.after}); len(j.view.lags) != 0 {
		p.wake() // a room that ticks on demand has more to send
	}
}
