package main

// This file is -check. It runs the server as a child process and kills it while bots play. It then compares what the
// bots were told with what they find when they log in again.

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/examples/dungeon/game"
)

const (
	childVariable = "DUNGEON_CHILD" // set for a server that is to stop when its standard input ends
	botCount      = 6
	callsPerLife  = 60          // answered calls, after which the server is killed
	patience      = time.Minute // for each life of the server
)

var errCheckFailed = errors.New("the check has failed")

func check(ctx context.Context, s settings, stdout, stderr io.Writer) error {
	bots, run := make([]*bot, botCount), rand.Text()[:8] // a store that is used again has other bots
	for i := range bots {
		bots[i] = &bot{name: fmt.Sprint(run, "-", i), password: rand.Text()}
	}
	for kill := 1; kill <= s.kills; kill++ {
		if err := withServer(ctx, s, stderr, func(ctx context.Context, url string, kill func()) error { return playUntilKilled(ctx, bots, url, kill) }); err != nil {
			return err
		}
		var trades, journeys int
		for _, b := range bots {
			trades, journeys = trades+len(b.traded), journeys+b.journeys
		}
		fmt.Fprintf(stdout, "kill %d, after %d trades and %d journeys\n", kill, trades, journeys)
	}
	found := make([]*holdings, len(bots))
	err := withServer(ctx, s, stderr, func(ctx context.Context, url string, _ func()) error {
		var all sync.WaitGroup
		for i, b := range bots {
			all.Go(func() { found[i] = b.finish(ctx, url) })
		}
		all.Wait()
		return nil
	})
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	c := count(bots, found)
	fmt.Fprintf(stdout, "purchases %d lost %d doubled %d stranded %d\n", c.purchases, c.lost, c.doubled, c.stranded)
	if c.purchases == 0 || c.lost+c.doubled+c.stranded != 0 {
		return errCheckFailed
	}
	return nil
}

// withServer calls use with a server that has just started, and kills that afterwards if use has not.
func withServer(ctx context.Context, s settings, stderr io.Writer, use func(ctx context.Context, url string, kill func()) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, program, "-addr=127.0.0.1:0", "-rounds=1000", "-data="+s.data, "-postgres="+s.postgres, "-nats="+s.nats)
	child.Env, child.Stderr = append(os.Environ(), childVariable+"=1"), stderr
	if _, err := child.StdinPipe(); err != nil { // Wait closes it
		return err
	}
	output, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	kill := sync.OnceFunc(func() { _, _ = child.Process.Kill(), child.Wait() })
	defer kill()
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return fmt.Errorf("the server has not started: %w", err)
	}
	return use(ctx, strings.TrimSpace(line[strings.LastIndex(line, " "):])+"/play/"+game.TownName, kill)
}

func playUntilKilled(ctx context.Context, bots []*bot, url string, kill func()) error {
	ctx, stop := context.WithCancel(ctx)
	answered := make(chan struct{}, callsPerLife)
	var playing sync.WaitGroup
	defer playing.Wait()
	defer stop()
	defer kill() // first, so that the bots are in the middle of their calls
	for _, b := range bots {
		playing.Go(func() { b.play(ctx, url, answered) })
	}
	for range callsPerLife {
		select {
		case <-answered:
		case <-ctx.Done():
			return fmt.Errorf("the bots cannot play: %w", ctx.Err())
		}
	}
	return nil
}

// holdings are what a bot finds at the end.
type holdings struct {
	born     int64
	gold     int
	receipts []game.Receipt
}

type counts struct{ purchases, lost, doubled, stranded int }

// count takes each bot's holdings, which are nil if it could not log in. Each coin too few or too many counts as one lost or doubled.
func count(bots []*bot, found []*holdings) (c counts) {
	holders, spent := map[game.Receipt][]string{}, 0
	for i, h := range found {
		if h == nil || bots[i].born != 0 && h.born != bots[i].born { // or it was given a new hero
			c.stranded++
			continue
		}
		spent += game.StartGold - h.gold
		for _, receipt := range h.receipts {
			holders[receipt] = append(holders[receipt], bots[i].name)
		}
	}
	for _, b := range bots {
		for _, receipt := range b.traded {
			if held := holders[receipt]; len(held) == 1 && held[0] != b.name {
				c.lost++
			}
		}
	}
	for _, b := range bots {
		for order := 1; order <= b.orders; order++ {
			receipt := game.Receipt{Buyer: b.name, Order: order}
			copies := len(holders[receipt])
			c.purchases, c.lost, c.doubled = c.purchases+1, c.lost+max(0, 1-copies), c.doubled+max(0, copies-1)
			delete(holders, receipt)
		}
	}
	c.doubled += len(holders) // no bot was told of these
	c.lost, c.doubled = c.lost+max(0, spent-c.purchases*botWarePrice), c.doubled+max(0, c.purchases*botWarePrice-spent)
	return c
}
