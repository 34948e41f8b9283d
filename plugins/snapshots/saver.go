package snapshots

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Saver saves one world to a store, and loads it from there. Its methods are for
// the goroutine that owns the world, and panic inside a loop or a callback. It has
// a goroutine of its own only while a save is under way.
type Saver struct {
	replaying bool // its room is a replay, so nothing is stored

	catalog *catalog
	store   Store
	writer  sync.WaitGroup
	roll    roll // the writer's, except while Load has waited for that

	mu      sync.Mutex
	writing bool
	next    *job                    // waits for the one being written
	spare   *capture                // so that a save need not allocate on the loop
	abandon context.CancelCauseFunc // cancels the job being written
}

// A job is a capture, and those who wait to hear that it is stored.
type job struct {
	*capture
	waiters []func(error)
}

// New returns a saver for a world that has no room. For one that has, see [Plugin]
// and [Attach].
func New(db *database.DB, store Store, options ...Option) *Saver {
	s, err := newSaver(db, store, options)
	if err != nil {
		panic(err)
	}
	return s
}

func newSaver(db *database.DB, store Store, options []Option) (*Saver, error) {
	c := newCatalog(db, options)
	switch {
	case store == nil:
		return nil, errors.New("snapshots: the store is nil: make one with snapshots.Dir")
	case c.err != nil:
		return nil, fmt.Errorf("snapshots: %w", c.err)
	}
	c.world.adopt(&c.config)
	return &Saver{catalog: c, store: store}, nil
}

// Load replaces the world with its newest snapshot, as [Unmarshal] does, and
// reports whether there was one. It passes over those that are corrupt, with a
// warning. It fails if they all are, or if the newest sound one does not suit the
// program; it never changes the store.
//
// It also fails if the world could not be saved, so call it at start-up, when all
// components have been registered.
func (s *Saver) Load(ctx context.Context) (found bool, err error) {
	s.writer.Wait()
	var trial capture
	if err := trial.take(s.catalog); err != nil {
		return false, s.cannot("save", err)
	}
	s.roll = rollOf(&trial)
	ctx, cancel := context.WithTimeout(ctx, s.catalog.timeout)
	defer cancel()
	ids, err := s.store.List(ctx, s.catalog.name)
	if err != nil {
		return false, s.cannot("load", err)
	}
	var damage error
	for _, id := range ids {
		file, err := s.store.Get(ctx, s.catalog.name, id)
		if err == nil {
			err = s.catalog.restore(file)
		}
		if err == nil {
			if damage != nil {
				s.catalog.log.Warn("loaded an older snapshot", "world", s.catalog.name, "snapshot", id, "because", damage)
			}
			return true, nil
		}
		if err = fmt.Errorf("%s: %w", id, err); !errors.Is(err, ErrCorrupt) {
			return false, s.cannot("load", err)
		}
		damage = errors.Join(damage, err)
	}
	return false, s.cannot("load", damage)
}

func (s *Saver) cannot(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("snapshots: cannot %s world %q: %w", verb, s.catalog.name, err)
}

// Save saves the world, and waits until that is durable. If ctx ends first, the
// save goes on, up to its [Timeout].
func (s *Saver) Save(ctx context.Context) error {
	select {
	case err := <-s.Begin():
		return err
	case <-ctx.Done():
		return s.cannot("finish saving", context.Cause(ctx))
	}
}

// Begin settles and copies the world, and returns while another goroutine encodes
// and stores the copy. The channel gets one value: nil once this world, or a later
// one, is durable. Nobody else is told of a failure.
//
// Saves are stored in order. One that is still waiting for its turn gives way to
// the next, so a slow store costs at most two copies of the world.
func (s *Saver) Begin() <-chan error {
	result := make(chan error, 1)
	s.begin(func(err error) { result <- err })
	return result
}

func (s *Saver) begin(done func(error)) {
	if s.catalog.db.Held() {
		panic("snapshots: Saver.Begin or Save inside a loop or a callback, such as a reactive handler: give the call to Room.Post")
	}
	s.catalog.db.Settle() // first, so that a panic in it strands nobody who waits
	if s.replaying {
		done(nil)
		return
	}
	j := s.claimJob()
	j.waiters = append(j.waiters, done)
	// The job may have waiters already, who must be told even if take does not return.
	err := errors.New("a Clone method, or a state's MarshalBinary, panicked")
	defer func() {
		if err != nil {
			j.finish(s.cannot("save", err))
		}
	}()
	if err = j.take(s.catalog); err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next = j; !s.writing {
		s.writing = true
		s.writer.Go(s.write)
	}
}

func (s *Saver) claimJob() (j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.next != nil:
		j, s.next = s.next, nil
	case s.spare != nil:
		j, s.spare = &job{capture: s.spare}, nil
	default:
		j = &job{capture: new(capture)}
	}
	return j
}

func (j *job) finish(err error) {
	for _, done := range j.waiters {
		done(err)
	}
}

func (s *Saver) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writing
}

// write stores jobs until none waits.
func (s *Saver) write() {
	for more := true; more; {
		s.mu.Lock()
		j := s.next
		ctx, abandon := context.WithCancelCause(context.Background())
		s.next, s.writing, s.abandon = nil, j != nil, abandon
		s.mu.Unlock()
		if j == nil {
			return
		}
		err := s.cannot("save", s.put(ctx, j.capture))
		s.mu.Lock()
		if more = s.next != nil; more && err != nil && ctx.Err() != nil { // a later world will do for its waiters
			s.next.waiters, j.waiters = append(j.waiters, s.next.waiters...), nil
		}
		s.spare, s.writing = j.capture, more
		s.mu.Unlock()
		j.finish(err)
	}
}

// saveUrgently saves and waits. A program that is stopping has little time, so a save that is
// under way gets a second to finish, and is then cancelled to make way for this one.
func (s *Saver) saveUrgently() error {
	result := s.Begin()
	defer time.AfterFunc(time.Second, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.next != nil && s.abandon != nil {
			s.abandon(errors.New("the last save takes its place"))
		}
	}).Stop()
	return <-result
}

// put keeps a panic in a component's own codec, or in the store, from ending the
// process.
func (s *Saver) put(ctx context.Context, c *capture) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = core.NewPanicError("a save", value)
		}
	}()
	file, err := c.encode(worldMagic)
	if err != nil {
		return err
	}
	s.warnOfLatecomers(c)
	ctx, cancel := context.WithTimeout(ctx, s.catalog.timeout)
	defer cancel()
	return s.store.Put(ctx, s.catalog.name, file)
}
