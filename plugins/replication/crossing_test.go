// These tests are of events and replies that meet a budget, a new history or the end of their session.

package replication_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestWhatAMessageNamesDoesNotWaitForTheBudget(t *testing.T) {
	h := newTalker(t, replication.Budget(1000))
	ann := h.connect()
	hero := h.spawn("hero", h.pos.Of(Position{}), h.ownedBy(ann.ID()))
	h.show(ann)
	var rocks []core.Key
	for i := range 300 {
		rocks = append(rocks, h.spawn("rock "+strconv.Itoa(i)))
	}
	h.hits.ToViewers(rocks[299], Hit{rocks[298]})
	h.hits.ToAll(Hit{rocks[297]})
	h.show(ann)
	seen := ann.labelled()
	require.Subset(t, ann.labels(), []string{"rock 297", "rock 298", "rock 299"})
	assert.Equal(t, []any{Hit{seen["rock 298"]}, Hit{seen["rock 297"]}}, ann.heard)

	replication.Handle(h.Server, func(call replication.From[Buy]) (Receipt, error) {
		h.label.Set(rocks[call.Input.Price], Label{Text: "sold"})
		h.pos.Set(hero, Position{X: float64(call.Input.Price)})
		return Receipt{Item: rocks[call.Input.Price]}, nil
	})
	for _, rock := range []int{250, 299} { // one that has not arrived, and one that has
		receipt, err := replication.Call[Receipt](t.Context(), ann.Client, Buy{Price: rock})
		require.NoError(t, err)
		label, _ := ann.label.Get(receipt.Item)
		assert.Equal(t, "sold", label.Text)
		p, _ := ann.pos.Get(seen["hero"])
		assert.Equal(t, Position{X: float64(rock)}, p)
	}
	assert.Less(t, ann.db.Count(), 50)
}

func TestMessagesNeitherWaitForTheBudgetNorUseItUp(t *testing.T) {
	h := newTalker(t, replication.Budget(1000))
	ann := h.connect()
	h.show(ann)
	h.spawn(strings.Repeat("x", 1000)) // which takes 20 updates to pay for
	h.show(ann)
	h.spawn("rock")
	for i := range 30 {
		h.notices.ToAll(Notice{strings.Repeat("y", 1000)})
		h.show(ann)
		require.Len(t, ann.heard, i+1)
		if i < 15 {
			require.NotContains(t, ann.labels(), "rock")
		}
	}
	assert.Contains(t, ann.labels(), "rock")
}

func TestAMessageNeverNamesTheEntityThatTookItsKey(t *testing.T) {
	for name, mark := range map[string]func(*testing.T, *database.DB) (goBack func() error){
		"rewind": func(t *testing.T, db *database.DB) func() error {
			journal, err := db.NewJournal()
			require.NoError(t, err)
			checkpoint := journal.Checkpoint()
			return func() error { return journal.Rewind(checkpoint) }
		},
		"restore": func(t *testing.T, db *database.DB) func() error {
			var image database.Image
			require.NoError(t, db.Capture(&image))
			return func() error { return db.Restore(&image) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newTalker(t)
			ann, wall := h.connect(), h.spawn("wall")
			h.show(ann)
			goBack, mirrored := mark(t, h.db), ann.labelled()["wall"]
			hidden := h.db.Spawn()
			h.hits.ToViewers(hidden, Hit{hidden})
			h.hits.ToAll(Hit{hidden})
			h.hits.ToViewers(wall, Hit{wall})
			require.NoError(t, goBack())
			require.Equal(t, hidden, h.spawn("rock"))
			h.show(ann)
			assert.Equal(t, []any{Hit{}, Hit{mirrored}}, ann.heard)

			ann.heard = nil
			require.NoError(t, goBack())
			require.Equal(t, hidden, h.db.Spawn())
			h.hits.ToViewers(hidden, Hit{hidden})
			h.hits.ToAll(Hit{hidden})
			h.show(ann)
			assert.Equal(t, []any{Hit{}}, ann.heard, "nor the one that had the key before")
		})
	}
}

func TestADurableReplyComesBeforeTheSessionEnds(t *testing.T) {
	for _, cause := range []replication.Cause{replication.ErrKicked, replication.ErrStopped} {
		for _, full := range []bool{false, true} {
			h, disk := newDurableHost(t, app.Manual(), func(h *host, log *commits.Log) {
				replication.HandleDurably(h.Server, log, func(call replication.From[Buy]) (Receipt, error) {
					if cause == replication.ErrKicked {
						h.Kick(call.Client, "thief")
					}
					return h.sell(call)
				})
			})
			ann := h.connect()
			h.show(ann)
			disk.full.Store(full)
			result := replication.Begin[Receipt](t.Context(), ann.Client, Buy{})
			require.NoError(t, h.room.Step())
			if cause == replication.ErrStopped {
				require.Equal(t, full, h.room.Close() != nil)
			}
			var err error
			for err == nil {
				_, err = ann.Next(t.Context())
			}
			require.ErrorIs(t, err, cause)
			require.Equal(t, []string{"sword"}, ann.labels())
			if full {
				require.ErrorIs(t, (<-result).Err, replication.ErrUnanswered)
			} else {
				assert.Equal(t, replication.Result[Receipt]{Reply: Receipt{Item: ann.labelled()["sword"]}}, <-result)
			}
		}
	}
}

func TestAClientThatIsKickedWhileDroppedIsToldWhy(t *testing.T) {
	h := newHost(t)
	ann := h.join()
	h.send(ann)
	ann.cut()
	h.await(replication.Dropped{Client: ann.ID()})
	h.Kick(ann.ID(), "thief")
	require.NoError(t, h.room.Step())
	ann.mend()
	err := h.end(ann)
	require.ErrorIs(t, err, replication.ErrKicked)
	require.ErrorContains(t, err, "thief")

	_, err = h.dial(replication.Resume(ann.Token()))
	require.ErrorIs(t, err, replication.ErrExpired)
}
