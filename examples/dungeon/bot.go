package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"path"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/dungeon/game"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

const botWare, botWarePrice = "bread", 1

// A bot buys, trades and travels, and remembers what the server has told it.
type bot struct {
	name, password string
	client         *replication.Client

	born     int64          // of the first hero that it was shown
	orders   int            // that the shop has confirmed
	unsure   bool           // the next order has been sent, and not answered
	traded   []game.Receipt // of what it has bought from other bots, which it keeps
	journeys int
}

// find returns the entities of a client's mirror whose component passes a test.
func find[T any](c *replication.Client, test func(T) bool) (keys []core.Key, values []T) {
	component := database.Register[T](c.DB())
	for key := range c.DB().All() {
		if value, ok := component.Get(key); ok && test(value) {
			keys, values = append(keys, key), append(values, value)
		}
	}
	return keys, values
}

func always[T any](T) bool { return true }

// session logs in and calls use, again and again, until that succeeds or ctx is done.
func (b *bot) session(ctx context.Context, url string, use func() error) {
	for pause := time.Duration(0); ; pause = 50 * time.Millisecond {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		client, err := replication.Dial(ctx, url, game.Schema, database.New(), replication.Credentials(b.name+":"+b.password))
		if err != nil {
			continue
		}
		b.client = client
		if _, err = client.Next(ctx); err == nil {
			err = use()
		}
		if client.Close(); err == nil {
			return
		}
	}
}

func (b *bot) hero() (game.Hero, error) {
	if _, heroes := find(b.client, func(h game.Hero) bool { return h.Name == b.name }); len(heroes) == 1 {
		return heroes[0], nil
	}
	return game.Hero{}, errors.New("the bot sees no hero of its own")
}

func (b *bot) inTown() bool { return path.Base(b.client.URL()) == game.TownName }

// play tells of each call that is answered, unless the channel is full.
func (b *bot) play(ctx context.Context, url string, answered chan<- struct{}) {
	b.session(ctx, url, func() error {
		hero, err := b.hero()
		if b.born == 0 {
			b.born = hero.Born
		}
		for err == nil || errors.Is(err, replication.ErrRefused) {
			if err = b.act(ctx); err == nil || errors.Is(err, replication.ErrRefused) {
				select {
				case answered <- struct{}{}:
				default:
				}
			}
		}
		return err
	})
}

func (b *bot) act(ctx context.Context) error {
	offers, _ := find(b.client, func(o game.Offer) bool { return o.To == b.name })
	items, _ := find(b.client, func(r game.Receipt) bool { return r.Buyer == b.name })
	others, _ := find(b.client, func(h game.Hero) bool { return h.Name != b.name })
	switch dice := rand.N(10); {
	case !b.inTown() || dice < 2:
		return b.travel(ctx)
	case len(offers) != 0:
		receipt, err := replication.Call[game.Receipt](ctx, b.client, game.Accept{Offer: offers[0]})
		if err == nil {
			b.traded = append(b.traded, receipt)
		}
		return err
	case dice < 5 && len(items) != 0 && len(others) != 0:
		_, err := replication.Call[game.Done](ctx, b.client, game.Propose{Item: items[0], To: others[rand.N(len(others))], Price: 2})
		return err
	default:
		return b.buy(ctx)
	}
}

func (b *bot) buy(ctx context.Context) error {
	_, err := replication.Call[game.Done](ctx, b.client, game.Buy{Ware: botWare, Order: b.orders + 1})
	if b.unsure = err != nil && !errors.Is(err, replication.ErrRefused); err == nil {
		b.orders++
	}
	return err
}

func (b *bot) travel(ctx context.Context) error {
	moved, err := untilMoved(ctx, b.client, func() error {
		_, err := replication.Call[game.Done](ctx, b.client, game.Go{})
		return err
	})
	if moved {
		b.journeys++
	}
	return err
}

// untilMoved calls start, and then applies updates until the client is in another room.
func untilMoved(ctx context.Context, c *replication.Client, start func() error) (moved bool, err error) {
	defer app.BusOf[replication.Moved](c.DB()).Stream().Subscribe(func(replication.Moved) { moved = true })()
	for err = start(); err == nil && !moved; {
		_, err = c.Next(ctx)
	}
	return moved, err
}

// finish repeats an order that had no answer, and returns what the bot has in the town. It returns nil if it cannot get there.
func (b *bot) finish(ctx context.Context, url string) (found *holdings) {
	b.session(ctx, url, func() error {
		if !b.inTown() {
			if err := b.travel(ctx); err != nil {
				return err
			}
		}
		if b.unsure {
			if err := b.buy(ctx); b.unsure {
				return err
			}
		}
		hero, err := b.hero()
		if err == nil {
			_, purses := find(b.client, always[game.Purse])
			_, receipts := find(b.client, always[game.Receipt])
			found = &holdings{hero.Born, purses[0].Gold, receipts}
		}
		return err
	})
	return found
}
