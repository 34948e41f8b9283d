package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

const (
	joinTime    = 30 * time.Second
	orderPeriod = 100 * time.Millisecond // on average
)

// A player is a connection, and what it has measured.
type player struct {
	client    *replication.Client
	updates   int
	latencies []time.Duration // from sending an order to seeing it on the ship's helm
}

func (p *player) join(ctx context.Context, url string, number int) (err error) {
	ctx, cancel := context.WithTimeout(ctx, joinTime)
	defer cancel()
	p.client, err = replication.Dial(ctx, url, online.Schema, database.New(), replication.Credentials(fmt.Sprint("Load ", number)))
	return err
}

// fly gives random orders until ctx is done or the connection fails, and then
// leaves and returns why.
func (p *player) fly(ctx context.Context, measuring *atomic.Bool) error {
	defer p.client.Close()
	db := p.client.DB()
	helm, owner := database.Register[ships.Helm](db), database.Register[replication.Owner](db)
	sent := map[float64]time.Time{} // by course, which tells orders apart
	helm.Changed().Subscribe(func(e database.ValueEvent[ships.Helm]) {
		if at, ok := sent[e.Value.Course]; ok && owner.Has(e.Key) {
			p.latencies = append(p.latencies, time.Since(at))
			delete(sent, e.Value.Course)
		}
	})
	for {
		// A random pause keeps orders out of step with updates.
		if err := p.follow(ctx, orderPeriod/2+rand.N(orderPeriod), measuring); err != nil {
			return err
		}
		order := ships.Helm{Course: 2 * math.Pi * rand.Float64(), Thrust: true, Fire: rand.N(2) == 0, Blink: rand.N(20) == 0}
		if measuring.Load() {
			sent[order.Course] = time.Now()
		}
		if err := replication.Send(ctx, p.client, order); err != nil {
			return err
		}
	}
}

// follow applies updates for a while.
func (p *player) follow(ctx context.Context, while time.Duration, measuring *atomic.Bool) error {
	limited, cancel := context.WithTimeout(ctx, while)
	defer cancel()
	for {
		if _, err := p.client.Next(limited); errors.Is(err, context.DeadlineExceeded) {
			return ctx.Err()
		} else if err != nil {
			return err
		}
		if measuring.Load() {
			p.updates++
		}
	}
}
