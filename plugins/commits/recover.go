package commits

// Recovery merges the last snapshot and the records after it into one snapshot, and loads that like any other.
// Nothing is written until the room has started, so a log that is refused stays as it is.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// recover opens the session, and replaces the world with what the store has.
func (l *Log) recover(ctx context.Context) error {
	visits := map[core.Key]*visit{}
	if err := l.load(ctx, visits); err != nil {
		return err
	}
	if l.loaded = true; l.gate != nil {
		l.gate.resume(visits)
	}
	return nil
}

func (l *Log) load(ctx context.Context, visits map[core.Key]*visit) (err error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	if l.writer.session, err = l.store.Open(ctx, l.name); err != nil {
		return err
	}
	records, err := l.writer.session.Read(ctx)
	if err != nil {
		return err
	}
	if len(records) == 0 {
		if l.from != nil {
			_, err = snapshots.New(l.room.DB(), l.from, l.saving...).Load(ctx)
		}
		return err
	}
	last := records[len(records)-1]
	l.next = last.Number + 1
	if _, _, err := unseal(last); errors.Is(err, errTorn) && len(records) > 1 && records[len(records)-2].Number+1 == last.Number {
		l.room.Logger().Warn("dropped a torn last record", "world", l.name, "record", last.Number)
		records = records[:len(records)-1]
	}
	snapshot, err := replay(records, func(h head) {
		for _, a := range h.Answers {
			l.answers.add(a)
		}
		for _, v := range h.visits {
			visits[v.name()] = v
		}
	})
	if err != nil {
		return err
	}
	if len(visits) != 0 && l.gate == nil {
		return errors.New("entities have travelled to or from it, so the room needs commits.Travel")
	}
	return snapshots.Unmarshal(l.room.DB(), snapshot, l.saving...)
}

// replay returns the snapshot that some records amount to, and gives their heads to remember.
func replay(records []Record, remember func(head)) ([]byte, error) {
	type parsed struct {
		head
		body []byte
	}
	var chain []parsed // from the last record back to the last snapshot
	for _, r := range slices.Backward(records) {
		h, body, err := unseal(r)
		if err != nil {
			return nil, fmt.Errorf("record %d: %w", r.Number, err)
		}
		if len(chain) != 0 && r.Number+1 != chain[len(chain)-1].Number {
			break
		}
		if chain = append(chain, parsed{h, body}); h.IsSnapshot {
			break
		}
	}
	slices.Reverse(chain)
	if !chain[0].IsSnapshot {
		return nil, fmt.Errorf("record %d: %w", chain[0].Number-1, corrupt("it is missing"))
	}
	var merger *snapshots.Merger
	for _, r := range chain {
		var err error
		if r.IsSnapshot {
			merger, err = snapshots.NewMerger(r.body)
		} else {
			err = merger.Apply(r.body)
		}
		if err != nil {
			return nil, fmt.Errorf("record %d: %w", r.Number, err)
		}
		remember(r.head)
	}
	snapshot, err := merger.Snapshot()
	if err != nil {
		return nil, fmt.Errorf("records %d to %d: %w", chain[0].Number, chain[len(chain)-1].Number, err)
	}
	return snapshot, nil
}
