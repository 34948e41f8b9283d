package reactive_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// exchange runs a tick, lets RxGo's goroutines do all they can, and runs another.
func (w *world) exchange() {
	w.step(1)
	synctest.Wait()
	w.step(1)
	synctest.Wait()
	w.step(1)
}

func TestFromRunsItemsInOrderAndReportsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		broken := errors.New("broken")
		items := make(chan rxgo.Item, 4)
		for _, item := range []rxgo.Item{rxgo.Of(1), rxgo.Of(2), rxgo.Error(broken), rxgo.Of(3)} {
			items <- item
		}
		w.add("feed", reactive.ToEvent(reactive.From[int](rxgo.FromChannel(items)), func(n int) {
			w.note("%d after %d", n, w.ships.Count())
			w.ship(1)
		}))
		w.exchange()
		w.expect("1 after 0", "2 after 1")
		require.Len(t, w.errs, 1)
		require.ErrorIs(t, w.errs[0], broken)
		require.ErrorContains(t, w.errs[0], `system "feed"`)
	})
}

func TestThroughUsesRxGoOperators(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		bus := app.BusOf[int](w.db)
		pairs := func(_ context.Context, o rxgo.Observable) rxgo.Observable {
			return o.Filter(func(n any) bool { return n != 2 }).BufferWithCount(2)
		}
		w.add("pairs", reactive.ToEvent(reactive.Through[[]any](bus.Stream(), pairs), func(pair []any) { w.note("%v", pair) }, reactive.Collect()))
		w.add("mistyped", reactive.ToEvent(reactive.Through[string](bus.Stream(), nil), func(s string) { w.note("%s", s) }))
		for n := range 6 {
			bus.Publish(n)
		}
		w.exchange()
		w.expect("[0 1]", "[3 4]")
		require.Len(t, w.errs, 1)
		require.ErrorContains(t, w.errs[0], `system "mistyped"`)
	})
}

func TestAMembersOwnObservableEndsWhenItLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		orders := make(chan rxgo.Item, 1)
		w.add("orders", reactive.ToData(w.ships, reactive.PerMember(func(core.Key) reactive.Trigger[string] {
			return reactive.From[string](rxgo.FromChannel(orders))
		}), func(key core.Key, order string) { w.notes(order)(key) }))
		ship := w.ship(1)
		orders <- rxgo.Of("dock")
		w.exchange()
		w.expect("dock 1")

		orders <- rxgo.Of("on its way")
		synctest.Wait()
		w.db.Destroy(ship)
		synctest.Wait()
		orders <- rxgo.Of("never read")
		w.exchange()
		w.expect()
		require.Len(t, orders, 1)
		require.Empty(t, w.errs)
	})
}
