// Package banktest is the bank test, which any store of commit logs can run:
//
//	func TestMain(m *testing.M) {
//		banktest.TellIfAsked(func(path string) (banktest.Branch, error) { return banktest.Branch{Store: bolt.File(path)}, nil })
//		m.Run()
//	}
//
//	func TestBank(t *testing.T) { require.NoError(t, banktest.Run(t, banktest.Bank{Setup: path})) }
//
// Several clients each have a transfer, a log-in, a log-out or a hand-off under way in one of two rooms, while the rooms' processes
// are killed again and again. A client sends its order again, with the same id, until it is answered. Every answer has its room's
// whole books, and porcupine checks that one order of all the operations explains them. So nothing that was acknowledged is lost or
// done twice, no account is in two places or in none, and money is conserved.
//
// The flag -kills says how often to kill.
package banktest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

var kills = flag.Int("kills", 10, "how often the bank test kills a teller")

// ErrInconsistent says that the store has failed the test.
var ErrInconsistent = errors.New("no order of the operations explains the answers")

// A Bank says how to run the test.
type Bank struct {
	// Setup is given to the function of [TellIfAsked]. It must lead to a store that is empty at first.
	Setup string
	// Shared gives each room a process of its own, which goes on while the other is killed.
	Shared bool
	// NoTravel leaves out log-ins, log-outs and hand-offs, for a store that is no commits.EntityStore.
	NoTravel bool
	// Kills, unless it is zero, takes the place of the flag.
	Kills int
	// AfterKill, unless it is nil, is called before the teller is started again. It may cut the power, or restart a server.
	AfterKill func()
}

type bank struct {
	Bank
	t       *testing.T
	tellers [rooms]*teller // the same one twice, unless the store is shared
	events  chan event
	clock   int64                          // counts orders and answers, all of which one goroutine sees
	waiting map[string]porcupine.Operation // by id
	history []porcupine.Operation
	done    map[verb]int // how many were answered, and not refused
	resent  int
}

type teller struct {
	*exec.Cmd
	input      *json.Encoder
	complaints bytes.Buffer
	ended      bool
}

// An event is a reply, or the end of a teller's output.
type event struct {
	reply
	ended *teller
}

// Run runs the test. Its error has [ErrInconsistent], or says why a teller failed.
func Run(t *testing.T, b Bank) error {
	t.Helper()
	const killsPerAudit = 10 // porcupine's memory grows with the square of a history's length
	k := &bank{Bank: b, t: t, events: make(chan event), waiting: map[string]porcupine.Operation{}, done: map[verb]int{}}
	defer k.close()
	audited, total := openingState(), cmp.Or(b.Kills, *kills)
	for kill := 1; kill <= total; kill++ {
		err := k.trade(rand.IntN(80))
		if err == nil {
			err = k.kill(k.tellers[rand.IntN(rooms)])
		}
		if err == nil && (kill%killsPerAudit == 0 || kill == total) {
			audited, err = k.audit(audited)
		}
		if err != nil {
			return fmt.Errorf("by kill %d: %w", kill, err)
		}
		if kill%100 == 0 || kill == total {
			t.Logf("%d kills: %d transfers, %d log-ins, %d log-outs, %d hand-offs and %d closed accounts; %d orders were sent again; coins %v",
				kill, k.done[transfer], k.done[logIn], k.done[logOut], k.done[handOff], k.done[closeAccount], k.resent, audited.Coins)
		}
	}
	return nil
}

// start starts the tellers that are not running, and sends them the orders that they have yet to answer.
func (k *bank) start() error {
	for room := range rooms {
		if t := k.tellers[room]; t != nil && !t.ended {
			continue
		}
		setup := tellerSetup{Setup: k.Setup, Rooms: []int{0, 1}, Travel: !k.NoTravel}
		if k.Shared {
			setup.Rooms = []int{room}
		}
		t, err := k.startTeller(setup)
		if err != nil {
			return err
		}
		for _, room := range setup.Rooms {
			k.tellers[room] = t
		}
		for _, op := range k.waiting {
			if o := op.Input.(order); k.tellers[o.Room] == t {
				k.resent++
				_ = t.input.Encode(o) // if the teller has ended, an event will say so
			}
		}
	}
	return nil
}

func (k *bank) startTeller(setup tellerSetup) (*teller, error) {
	text, err := json.Marshal(setup)
	if err != nil {
		return nil, err
	}
	t := &teller{Cmd: exec.CommandContext(k.t.Context(), os.Args[0])}
	t.Env, t.Stderr = append(os.Environ(), tellerVariable+"="+string(text)), &t.complaints
	input, inputErr := t.StdinPipe()
	output, outputErr := t.StdoutPipe()
	if err := cmp.Or(inputErr, outputErr, t.Start()); err != nil {
		return nil, err
	}
	t.input = json.NewEncoder(input)
	go func() {
		for replies := json.NewDecoder(output); ; {
			var r reply
			if replies.Decode(&r) != nil {
				break
			}
			k.events <- event{reply: r}
		}
		_ = t.Wait() // it is killed, or its complaints say more
		k.events <- event{ended: t}
	}()
	return t, nil
}

func (k *bank) send(o order) {
	k.clock++
	o.ID = fmt.Sprint(k.clock)
	k.waiting[o.ID] = porcupine.Operation{Input: o, Call: k.clock, Output: reply{}}
	_ = k.tellers[o.Room].input.Encode(o) // as in start
}

// receive waits for one event. It fails if that is the end of a teller other than killed.
func (k *bank) receive(killed *teller) (reply, error) {
	const patience = 2 * time.Minute
	var e event
	select {
	case e = <-k.events:
	case <-time.After(patience):
		k.close()
		return reply{}, fmt.Errorf("%d orders have had no answer for %v: %s%s", len(k.waiting), patience, &k.tellers[0].complaints, &k.tellers[1].complaints)
	}
	if t := e.ended; t != nil {
		if t.ended = true; t != killed || t.ProcessState.ExitCode() > 0 && t.complaints.Len() != 0 {
			return reply{}, fmt.Errorf("a teller failed: %v: %s", t.ProcessState, &t.complaints)
		}
		return reply{}, nil
	}
	k.finish(e.reply)
	return e.reply, nil
}

// finish moves an order to the history.
func (k *bank) finish(r reply) {
	k.clock++
	op := k.waiting[r.ID]
	delete(k.waiting, r.ID)
	op.Output, op.Return = r, k.clock
	k.history = append(k.history, op)
	if o := op.Input.(order); !r.Refused {
		if k.done[o.Verb]++; o.Verb == logIn {
			o.Verb = arrive
			op.Input = o
			k.history = append(k.history, op)
		}
	}
}

// trade keeps an order of each client under way, until so many have been answered.
func (k *bank) trade(answers int) error {
	const clients = 8
	err := k.start()
	for n := 0; err == nil; n++ {
		for len(k.waiting) < clients {
			k.send(k.randomOrder())
		}
		if n == answers {
			break
		}
		_, err = k.receive(nil)
	}
	time.Sleep(rand.N(2 * time.Millisecond)) // so that the kill falls anywhere in a commit
	return err
}

func (k *bank) randomOrder() order {
	o := order{Room: rand.IntN(rooms), From: firstTraveller + rand.IntN(accounts-firstTraveller)}
	if verbs := []verb{logIn, logIn, logIn, logOut, logOut, handOff, handOff, handOff, closeAccount}; !k.NoTravel && rand.IntN(2) == 0 {
		o.Verb = verbs[rand.IntN(len(verbs))]
		return o
	}
	parties := []int{o.Room * residents, o.Room*residents + 1}
	for account := firstTraveller; account < accounts && !k.NoTravel; account++ {
		parties = append(parties, account)
	}
	chosen := rand.Perm(len(parties))
	o.Verb, o.From, o.To, o.Amount = transfer, parties[chosen[0]], parties[chosen[1]], 1+rand.IntN(openingBalance/2)
	return o
}

// kill also takes in the answers that the teller gave before it died.
func (k *bank) kill(t *teller) error {
	_ = t.Process.Kill() // if it has ended already, an event will say so
	for !t.ended {
		if _, err := k.receive(t); err != nil {
			return err
		}
	}
	for id, op := range k.waiting { // a log-in is not sent again under its id, since it could then take effect twice
		if o := op.Input.(order); o.Verb == logIn && k.tellers[o.Room] == t {
			k.finish(reply{ID: id, Refused: true})
		}
	}
	if k.AfterKill != nil {
		k.AfterKill()
	}
	return nil
}

func (k *bank) close() {
	for _, t := range k.tellers {
		if t != nil {
			_ = t.Process.Kill() // it may have ended
		}
	}
	for slices.ContainsFunc(k.tellers[:], func(t *teller) bool { return t != nil && !t.ended }) {
		if e := <-k.events; e.ended != nil {
			e.ended.ended = true
		}
	}
}

// audit has every order answered, logs every traveller in where it is found, and reads the books. Then it checks the
// history since the last audit, and returns the state that it ends in.
func (k *bank) audit(start state) (end state, err error) {
	for err = k.start(); err == nil && len(k.waiting) != 0; {
		_, err = k.receive(nil)
	}
	ask := func(o order) (r reply) {
		if err == nil {
			k.send(o)
			r, err = k.receive(nil)
		}
		return r
	}
	for account := firstTraveller; account < accounts && !k.NoTravel; account++ {
		const tries = 5 // the store may have only just been restarted
		for try, in := 0, false; !in && err == nil; try++ {
			if try == tries {
				return end, fmt.Errorf("account %d cannot log in where it is found: %w", account, ErrInconsistent)
			}
			o := order{Verb: logIn, From: account}
			if ask(order{Verb: find, From: account}).Room == roomName(1) {
				o.Room = 1
			}
			in = !ask(o).Refused
		}
	}
	coins := 0
	for room := range rooms {
		b := ask(order{Verb: read, Room: room}).Books
		for account, here := range b.Present {
			if here {
				end.Coins[account], end.Places[account], coins = b.Coins[account], place{present, room}, coins+b.Coins[account]
			}
		}
		end.Receipts[room] = b.Receipts
	}
	switch {
	case err != nil:
	case coins != firstTraveller*openingBalance:
		err = fmt.Errorf("the bank has %d coins, and began with %d: %w", coins, firstTraveller*openingBalance, ErrInconsistent)
	case !porcupine.CheckOperations(modelFrom(start), k.history):
		err = ErrInconsistent
	}
	k.history = nil
	return end, err
}
