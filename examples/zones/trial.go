package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
)

// A fault is something that goes wrong.
type fault string

const (
	kill    fault = "kill"
	freeze  fault = "freeze"
	stop    fault = "stop"
	restart fault = "broker-restart"
)

// A trial spreads faults over a realm's hand-offs.
type trial struct {
	*realm
	stdout io.Writer
	dice   *rand.Rand
	deck   []fault // shuffled each time round, so that even a short trial has every kind
	dealt  map[fault]int
}

func newTrial(r *realm, stdout io.Writer) *trial {
	t := &trial{r, stdout, rand.New(rand.NewPCG(r.Seed, 0)), []fault{kill, kill, kill, stop}, map[fault]int{}}
	if freezeSignal != nil {
		t.deck = append(t.deck, freeze)
	}
	if r.broker != nil {
		t.deck = append(t.deck, restart)
	}
	return t
}

func (t *trial) run(ctx context.Context) error {
	began, share := time.Now(), (t.handOffs+t.faults)/(t.faults+1)
	for i := range t.faults {
		if i%len(t.deck) == 0 {
			t.dice.Shuffle(len(t.deck), func(a, b int) { t.deck[a], t.deck[b] = t.deck[b], t.deck[a] })
		}
		// One fault in four comes while the realm is still getting over the last.
		if i == 0 || t.dice.IntN(4) > 0 {
			if err := t.awaitTravel(ctx, max((i+1)*share, t.board.handOffs()+share)); err != nil {
				return err
			}
		}
		if err := sleep(ctx, t.leases(0, 0.25)); err != nil {
			return err
		}
		f := t.deck[i%len(t.deck)]
		fmt.Fprintf(t.stdout, "fault %d at %.1fs, after %d hand-offs: %s\n", i+1, time.Since(began).Seconds(), t.board.handOffs(), f)
		if err := t.inflict(ctx, f); err != nil {
			return err
		}
		t.dealt[f]++
	}
	if err := t.awaitTravel(ctx, t.handOffs); err != nil {
		return err
	}
	return t.retire(t.children...)
}

// awaitTravel waits for a total of hand-offs, and until every zone has had a new one.
func (t *trial) awaitTravel(ctx context.Context, total int) error {
	before := make([]report, t.Zones)
	for zone := range before {
		before[zone] = t.board.zone(zone)
	}
	for zone, was := range before {
		if err := t.await(ctx, func() bool { return t.board.zone(zone).Arrivals > was.Arrivals }); err != nil {
			return err
		}
	}
	return t.await(ctx, func() bool { return t.board.handOffs() >= total })
}

// leases returns a random time between two multiples of the lease.
func (t *trial) leases(least, most float64) time.Duration {
	return time.Duration((least + (most-least)*t.dice.Float64()) * float64(t.lease))
}

func (t *trial) inflict(ctx context.Context, f fault) error {
	at := t.ownerOf(t.dice.IntN(t.Zones))
	victim := t.children[at]
	if victim.ended() {
		return victim.failure()
	}
	switch f {
	case freeze:
		err := errors.Join(victim.Signal(freezeSignal), sleep(ctx, t.leases(1.2, 2)), victim.Signal(wakeSignal))
		if errors.Is(err, os.ErrProcessDone) {
			<-victim.done
			return victim.failure()
		}
		return err
	case restart:
		return t.restartBroker(ctx, t.leases(0, 1.5))
	case stop:
		if err := t.retire(victim); err != nil {
			return err
		}
	case kill:
		victim.kill()
	}
	return t.replace(at)
}

// retire stops processes cleanly. One may report that it could not hand over, having
// been frozen or cut off from NATS. That is as bad as a kill, and no worse. A hang or a
// panic fails the trial.
func (t *trial) retire(processes ...*process) error {
	err := stopAll(processes)
	if slices.ContainsFunc(processes, func(p *process) bool { return !p.state.Success() && p.state.ExitCode() != 1 }) {
		return err
	} else if err != nil {
		t.log.Warn("a stop was not clean", "error", err)
	}
	return nil
}

func (t *trial) restartBroker(ctx context.Context, outage time.Duration) error {
	address, err := netip.ParseAddrPort(strings.TrimPrefix(t.url, "nats://"))
	if err != nil {
		return err
	}
	if err := t.awaitReady(ctx); err != nil { // one that finds no server as it starts gives up
		return err
	}
	t.broker.Close()
	if err := sleep(ctx, outage); err != nil {
		return err
	}
	t.broker, err = embedded.Start(t.folder, embedded.Port(int(address.Port())), embedded.Logger(t.log))
	return err
}

func (t *trial) summary() string {
	return fmt.Sprintf("kills %d freezes %d stops %d broker-restarts %d", t.dealt[kill], t.dealt[freeze], t.dealt[stop], t.dealt[restart])
}
