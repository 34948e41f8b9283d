package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/dungeon/game"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestNothingIsLostWhenTheServerIsKilled(t *testing.T) {
	var output bytes.Buffer
	assert.Zero(t, run(t.Context(), []string{"-check", "-kills=2"}, &output, t.Output()))
	assert.Regexp(t, `\npurchases [1-9]\d* lost 0 doubled 0 stranded 0\n$`, output.String())
}

func TestTheCheckCountsEachFault(t *testing.T) {
	first, second := game.Receipt{Buyer: "ann", Order: 1}, game.Receipt{Buyer: "ann", Order: 2}
	bots := []*bot{{name: "ann", born: 1, orders: 2}, {name: "bob", born: 2, traded: []game.Receipt{second}}}
	has := func(born int64, gold int, receipts ...game.Receipt) *holdings { return &holdings{born, gold, receipts} }
	for name, c := range map[string]struct {
		ann, bob *holdings
		want     counts
	}{
		"all is well":       {has(1, 100, first), has(2, 98, second), counts{2, 0, 0, 0}},
		"an item is gone":   {has(1, 100), has(2, 98, second), counts{2, 1, 0, 0}},
		"a trade is undone": {has(1, 98, first, second), has(2, 100), counts{2, 1, 0, 0}},
		"both have it":      {has(1, 100, first, second), has(2, 98, second), counts{2, 0, 1, 0}},
		"one was free":      {has(1, 101, first), has(2, 98, second), counts{2, 0, 1, 0}},
		"a hero is new":     {has(3, 100), has(2, 98, second), counts{2, 1, 0, 1}},
		"no log-in":         {nil, has(2, 98, second), counts{2, 1, 0, 1}},
	} {
		assert.Equal(t, c.want, count(bots, []*holdings{c.ann, c.bob}), name)
	}
}

func start(t *testing.T, folder string) (url string, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	output, input := io.Pipe()
	var server sync.WaitGroup
	server.Go(func() {
		defer input.Close()
		assert.Zero(t, run(ctx, []string{"-addr=127.0.0.1:0", "-rounds=10", "-data", folder}, input, t.Output()))
	})
	stop = func() { cancel(); server.Wait() }
	t.Cleanup(stop)
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(strings.TrimPrefix(line, "The dungeon is at")) + "/play/town", stop
}

// await applies updates until the mirror has a component that passes a test.
func await[T any](ctx context.Context, t *testing.T, c *replication.Client, test func(T) bool) core.Key {
	t.Helper()
	for {
		if keys, _ := find(c, test); len(keys) != 0 {
			return keys[0]
		}
		_, err := c.Next(ctx)
		require.NoError(t, err)
	}
}

func TestAnEveningInTheDungeon(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	folder := t.TempDir()
	url, stop := start(t, folder)
	logIn := func(credentials string) *replication.Client {
		c, err := replication.Dial(ctx, url, game.Schema, database.New(), replication.Credentials(credentials))
		require.NoError(t, err)
		t.Cleanup(c.Close)
		return c
	}
	must := func(_ any, err error) { t.Helper(); require.NoError(t, err) }
	hero := func(c *replication.Client, name string) core.Key {
		return await(ctx, t, c, func(h game.Hero) bool { return h.Name == name })
	}
	item := func(c *replication.Client, name string) core.Key {
		return await(ctx, t, c, func(i game.Item) bool { return i.Name == name })
	}
	ann, bob := logIn("ann:open sesame"), logIn("bob:let me in")
	_, err := replication.Dial(ctx, url, game.Schema, database.New(), replication.Credentials("ann:open barley"))
	require.ErrorIs(t, err, replication.ErrDenied)

	for _, buy := range []game.Buy{{Ware: "sword", Order: 1}, {Ware: "sword", Order: 1}, {Ware: "elixir", Order: 2}, {Ware: "potion", Order: 3}} {
		must(replication.Call[game.Done](ctx, ann, buy))
	}
	for _, refused := range []game.Buy{{Ware: "mail", Order: 4}, {Ware: "troll", Order: 4}, {Ware: "bread", Order: 9}} {
		_, err = replication.Call[game.Done](ctx, ann, refused)
		require.ErrorIs(t, err, replication.ErrRefused)
	}
	must(replication.Call[game.Done](ctx, ann, game.Use{Item: item(ann, "sword")}))
	must(replication.Call[game.Done](ctx, ann, game.Use{Item: item(ann, "elixir")}))
	must(replication.Call[game.Done](ctx, ann, game.Propose{Item: item(ann, "potion"), To: hero(ann, "bob"), Price: 5}))
	offer := await(ctx, t, bob, always[game.Offer])
	seen, _ := find(bob, always[game.Item])
	assert.Empty(t, seen, "a bag is its owner's to see")
	must(replication.Call[game.Receipt](ctx, bob, game.Accept{Offer: offer}))
	must(replication.Call[game.Done](ctx, bob, game.Sell{Item: item(bob, "potion")}))
	await(ctx, t, bob, func(p game.Purse) bool { return p.Gold == 100-5+4 })

	travel := func(c *replication.Client) {
		must(untilMoved(ctx, c, func() error {
			_, err := replication.Call[game.Done](ctx, c, game.Go{})
			return err
		}))
	}
	must(replication.Call[game.Done](ctx, bob, game.Follow{Hero: hero(bob, "ann")}))
	travel(ann)
	await(ctx, t, bob, func(p game.Place) bool { return p.Name == "cave-1" })
	hero(bob, "ann")
	bob.Close()
	await(ctx, t, ann, func(b game.Buff) bool { return b.Name == "elixir" })
	await(ctx, t, ann, func(h game.Hero) bool { return h.Name == "ann" && h.Kills > 0 })
	travel(ann)
	await(ctx, t, ann, func(p game.Place) bool { return len(p.Best) == 1 && p.Best[0].Name == "ann" })
	stop()

	room, exists, err := commits.Where(ctx, bolt.File(filepath.Join(folder, "dungeon.db")), game.HeroName("bob"))
	require.NoError(t, err)
	assert.True(t, exists && room == "", "bob has been put away, and is not in %q", room)
	file, err := os.ReadFile(filepath.Join(folder, "dungeon.db"))
	require.NoError(t, err)
	assert.False(t, bytes.Contains(file, []byte("open sesame")))

	url, _ = start(t, folder)
	ann = logIn("ann:open sesame")
	item(ann, "sword")
	await(ctx, t, ann, func(p game.Purse) bool { return p.Gold == 100-40-15-8+5 })
}
