package async

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A runningSet is the members that have an attempt in progress.
type runningSet struct {
	*database.Streams
	feed    *database.Feed
	leaving core.KeyMap[bool] // has every member; true once its Removing has been published
}

func newRunningSet(members database.Members) *runningSet {
	s := new(runningSet)
	s.feed = members.DB().NewFeed("running "+members.Name(), s.All())
	s.Streams = s.feed.Streams()
	return s
}

func (s *runningSet) Count() int { return s.leaving.Len() }

func (s *runningSet) Contains(key core.Key) bool {
	key, alive := s.DB().Resolve(key)
	return alive && s.leaving.Get(key) != nil
}

func (s *runningSet) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		s.DB().Hold()
		for key := range s.leaving.All() {
			if !yield(key) {
				break
			}
		}
		s.DB().Release()
	}
}

func (s *runningSet) add(key core.Key) {
	s.feed.Flush(key)
	s.leaving.Put(key)
	s.feed.Publish(key, database.Added)
}

// beginRemoval publishes Removing, unless key is no member or that has been done.
func (s *runningSet) beginRemoval(key core.Key) {
	if leaving := s.leaving.Get(key); leaving != nil && !*leaving {
		*leaving = true
		s.feed.Publish(key, database.Removing)
	}
}

func (s *runningSet) remove(key core.Key) {
	if s.beginRemoval(key); s.leaving.Delete(key) {
		s.feed.Publish(key, database.Removed)
	}
}
