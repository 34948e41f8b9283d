package timeline

import (
	"errors"
	"fmt"
)

const (
	defaultBudget = 100_000
	unexamined    = 16 // events at one moment that are too few to be worth recording
)

// ErrBudget says that handlers kept causing events at one moment, so that time
// could not move on; see [Timeline.SetBudget].
var ErrBudget = errors.New("timeline: a loop at one moment")

// A budget tells a loop from a crowd. There are only so many cases among the
// entities that a moment starts with, so an endless moment must begin some case
// again and again, or keep bringing in new members. Only those two count.
type budget struct {
	limit, spent int
	events       int
	stamp        uint64 // the timeline's when the moment began
	seen         map[ruleCase]bool
}

type ruleCase struct {
	rule int32
	keys keys
}

// SetBudget sets how often, at one moment, a case may begin for a second time or
// with a member that joined in that moment. The default is 100,000. Any number
// of other cases may begin together.
func (t *Timeline) SetBudget(events int) {
	if events < 1 {
		panic(fmt.Sprintf("timeline: SetBudget(%d): the budget must be at least 1", events))
	}
	t.budget.limit = events
}

func (b *budget) restart(stamp uint64) { b.spent, b.events, b.stamp, b.seen = 0, 0, stamp, nil }

// spend accounts for a case that is about to begin.
func (b *budget) spend(r *rule, k *keys) error {
	if b.events++; b.events <= unexamined {
		return nil
	}
	id := ruleCase{r.index, *k}
	suspect := b.seen[id]
	for _, key := range k[:r.arity] {
		suspect = suspect || r.member(key).joined > b.stamp
	}
	if !suspect {
		if b.seen == nil {
			b.seen = map[ruleCase]bool{}
		}
		b.seen[id] = true
	} else if b.spent++; b.spent > b.limit {
		return fmt.Errorf("%w: %s keeps beginning at %v: give it a Repeat handler, break the loop, or raise the budget of %d",
			ErrBudget, r.describe(k), r.timeline.now, b.limit)
	}
	return nil
}
