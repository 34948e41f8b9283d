package bolt_test

// In the bank test, several clients each have a transfer under way while the teller is killed again and again. A client
// sends its order again, with the same id, until it is answered. Every answer has the whole books, and porcupine checks that
// one order of all the transfers explains them. So no acknowledged transfer is lost or made twice, and money is conserved.
//
//	go test ./plugins/commits/bolt -run Bank -kills 1000

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

var kills = flag.Int("kills", 10, "how often the bank test kills the teller")

func TestBankSurvivesKills(t *testing.T) { require.NoError(t, runBank(t, branch{}, *kills)) }

func TestBankSurvivesPowerCuts(t *testing.T) {
	require.NoError(t, runBank(t, branch{PowerCuts: true}, *kills))
}

func TestBankLosesMoneyInPowerCutsWithoutTheSync(t *testing.T) {
	require.ErrorIs(t, runBank(t, branch{PowerCuts: true, NoSync: true}, 10), errInconsistent)
}

var errInconsistent = errors.New("no order of the transfers explains the answers")

type bank struct {
	branch
	t       *testing.T
	clock   int64                          // counts events, all of which one goroutine sees
	waiting map[string]porcupine.Operation // by id
	history []porcupine.Operation
}

func runBank(t *testing.T, b branch, kills int) error {
	t.Helper()
	const killsPerAudit = 10 // porcupine's memory grows with the square of a history's length
	b.Path = filepath.Join(t.TempDir(), "bank.db")
	k := &bank{branch: b, t: t, waiting: map[string]porcupine.Operation{}}
	var audited books
	for n := range accounts {
		audited.Balances[n] = openingBalance
	}
	for kill := 1; kill <= kills; kill++ {
		if err := k.shift(rand.IntN(30), false); err != nil {
			return err
		}
		if kill%killsPerAudit != 0 && kill != kills {
			continue
		}
		if err := k.shift(0, true); err != nil {
			return err
		}
		if !porcupine.CheckOperations(modelFrom(audited), k.history) {
			return fmt.Errorf("by kill %d: %w", kill, errInconsistent)
		}
		audited, k.history = k.history[len(k.history)-1].Output.(reply).Books, nil
	}
	t.Logf("after %d kills: %+v", kills, audited)
	return nil
}

func modelFrom(start books) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return start },
		Step: func(state, input, output any) (bool, any) {
			b, o, r := state.(books), input.(order), output.(reply)
			refused := o.Amount == 0 || b.Balances[o.From] < o.Amount
			if !refused {
				b.Balances[o.From] -= o.Amount
				b.Balances[o.To] += o.Amount
				b.Receipts++
			}
			return r.Refused == refused && r.Books == b, b
		},
	}
}

// shift starts a teller, and kills it after some answers. For an audit, it has every order answered and then reads the books.
func (k *bank) shift(answers int, audit bool) (err error) {
	setup, err := json.Marshal(k.branch)
	require.NoError(k.t, err)
	var complaints bytes.Buffer
	teller := exec.CommandContext(k.t.Context(), os.Args[0])
	teller.Env, teller.Stderr = append(os.Environ(), tellerVariable+"="+string(setup)), &complaints
	input, err := teller.StdinPipe()
	require.NoError(k.t, err)
	output, err := teller.StdoutPipe()
	require.NoError(k.t, err)
	require.NoError(k.t, teller.Start())

	err = k.trade(json.NewEncoder(input), json.NewDecoder(output), answers, audit)
	time.Sleep(rand.N(2 * time.Millisecond)) // so that the kill falls anywhere in a commit
	_ = teller.Process.Kill()                // it has ended already if err is not nil
	if _ = teller.Wait(); teller.ProcessState.ExitCode() == cannotWatch {
		k.t.Skip("this kernel does not let a process watch its own syncs")
	}
	if err != nil {
		return fmt.Errorf("the teller failed: %w: %s", err, &complaints)
	}
	if k.PowerCuts {
		k.cutPower()
	}
	return nil
}

func (k *bank) trade(input *json.Encoder, output *json.Decoder, answers int, audit bool) (err error) {
	const clients = 8
	send := func(o order) {
		k.clock++
		o.ID = fmt.Sprint(k.clock)
		k.waiting[o.ID] = porcupine.Operation{Input: o, Call: k.clock}
		err = errors.Join(err, input.Encode(o))
	}
	receive := func() {
		var r reply
		if err = errors.Join(err, output.Decode(&r)); err == nil {
			k.clock++
			op := k.waiting[r.ID]
			op.Output, op.Return = r, k.clock
			k.history = append(k.history, op)
			delete(k.waiting, r.ID)
		}
	}
	for _, op := range k.waiting {
		err = errors.Join(err, input.Encode(op.Input))
	}
	if audit {
		for err == nil && len(k.waiting) != 0 {
			receive()
		}
		send(order{})
		receive()
		return err
	}
	for n := 0; err == nil; n++ {
		for len(k.waiting) < clients {
			from := rand.IntN(accounts)
			send(order{From: from, To: (from + 1 + rand.IntN(accounts-1)) % accounts, Amount: 1 + rand.IntN(openingBalance)})
		}
		if n == answers {
			break
		}
		receive()
	}
	return err
}

// cutPower drops what was written since the last sync. A disk may have got to some of it, so in half the cuts each
// such page survives or not by chance. Without syncs that would only wreck the file, which proves less than lost money.
func (k *bank) cutPower() {
	synced, err := os.ReadFile(syncedCopy(k.Path))
	if errors.Is(err, fs.ErrNotExist) {
		require.NoError(k.t, os.RemoveAll(k.Path))
		return
	}
	require.NoError(k.t, err)
	written, err := os.ReadFile(k.Path)
	require.NoError(k.t, err)
	const page = 4096
	for at, partly := 0, !k.NoSync && rand.IntN(2) == 0; partly && at+page <= min(len(synced), len(written)); at += page {
		if rand.IntN(2) == 0 {
			copy(synced[at:], written[at:at+page])
		}
	}
	require.NoError(k.t, os.WriteFile(k.Path, synced, 0o600))
	require.NoError(k.t, os.WriteFile(syncedCopy(k.Path), synced, 0o600))
}
