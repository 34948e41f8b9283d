package banktest

// A teller is the process that is killed. It is the test binary, run with an environment variable. It runs one room or
// both, reads orders from its input, and answers each on its output once it is durable.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const tellerVariable = "SHOAL_TEST_TELLER"

// A Branch is how a teller's rooms keep their worlds.
type Branch struct {
	Store commits.Store
	// Plugin, unless it is nil, takes the place of commits.Plugin(Store) in each room. It must provide the *commits.Log.
	Plugin fx.Option
}

type tellerSetup struct {
	Setup  string
	Rooms  []int
	Travel bool
}

// TellIfAsked must be the first call of TestMain. In a process that [Run] has started, it calls connect
// with [Bank.Setup], and serves until it is killed. In any other, it does nothing.
func TellIfAsked(connect func(setup string) (Branch, error)) {
	text := os.Getenv(tellerVariable)
	if text == "" {
		return
	}
	var setup tellerSetup
	must(json.Unmarshal([]byte(text), &setup))
	branch := persist(func() (Branch, error) { return connect(setup.Setup) })
	if branch.Plugin == nil {
		branch.Plugin = commits.Plugin(branch.Store, commits.SnapshotEvery(20*time.Millisecond), commits.Remember(1000))
	}
	var offices [rooms]*office
	for _, room := range setup.Rooms {
		offices[room] = openOffice(room, branch, setup.Travel)
	}
	var output sync.Mutex
	for input := json.NewDecoder(os.Stdin); ; {
		var o order
		if input.Decode(&o) != nil {
			os.Exit(0)
		}
		go func() {
			r := offices[o.Room].answer(context.Background(), o)
			output.Lock()
			defer output.Unlock()
			must(json.NewEncoder(os.Stdout).Encode(r))
		}()
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// persist tries again for a while, because the test may restart the store while a teller is starting.
func persist[T any](try func() (T, error)) T {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		result, err := try()
		if err == nil || errors.Is(err, snapshots.ErrCorrupt) || time.Now().After(deadline) {
			must(err)
			return result
		}
	}
}

// An office is one room. An account is a named entity, whose money is in a child, so that must travel with it.
type office struct {
	store    commits.Store
	log      *commits.Log
	gate     *commits.Gate
	db       *database.DB
	tree     *relations.Hierarchy
	coins    *database.Component[int]
	receipts *database.Component[order]
}

func roomName(room int) string { return fmt.Sprint("office-", room) }

func nameOf(account int) core.Key { return core.Entity().Forge(fmt.Sprint("account ", account)) }

func openOffice(number int, branch Branch, travel bool) *office {
	f := &office{store: branch.Store}
	options := []fx.Option{
		app.Name(roomName(number)), app.OnDemand(), app.Logger(slog.New(slog.NewTextHandler(os.Stderr, nil))), branch.Plugin,
		app.System("open", func(db *database.DB) app.Logic {
			f.db, f.tree, f.coins, f.receipts = db, relations.HierarchyOf(db), database.Register[int](db), database.Register[order](db)
			return app.Task(func(core.Step) {
				for account := range residents {
					f.open(number*residents+account, openingBalance)
				}
			}).If(snapshots.Fresh(db))
		}, app.In(app.Startup)),
	}
	if travel {
		options = append(options, commits.Travel)
	}
	room := persist(func() (*app.Room, error) { return app.Open(context.Background(), options...) })
	f.log, _ = app.ServiceOf[*commits.Log](room)
	f.gate, _ = app.ServiceOf[*commits.Gate](room)
	go func() {
		<-room.Done()
		log.Fatal("the room has stopped: ", room.Err())
	}()
	return f
}

func (f *office) open(account, coins int) {
	f.db.Spawn(f.coins.Of(coins), f.tree.Under(f.db.Spawn(database.Named(nameOf(account)))))
}

// purse returns the zero key if the account is not in this room.
func (f *office) purse(account int) core.Key {
	for child := range f.tree.Children(nameOf(account)) {
		return child
	}
	return core.Key{}
}

func (f *office) answer(ctx context.Context, o order) reply {
	for ; ; time.Sleep(10 * time.Millisecond) { // the test may be restarting the store
		r := reply{ID: o.ID}
		var err error
		switch o.Verb {
		case logIn:
			_, err = f.gate.Bring(ctx, nameOf(o.From), func() error { f.open(o.From, 0); return nil })
			if _, r.Refused = errors.AsType[*commits.ElsewhereError](err); err != nil && !r.Refused {
				log.Print(err)
				r.Refused = true // which says nothing of where the account is
			}
			return r
		case find:
			r.Room, r.Found, err = commits.Where(ctx, f.store.(commits.EntityStore), nameOf(o.From))
		default:
			r, err = commits.Request(ctx, f.log, o.ID, func() (reply, error) {
				refused := f.db.Transact(func() error { return f.carryOut(o) }) != nil
				return reply{ID: o.ID, Refused: refused, Books: f.books()}, nil
			})
		}
		if err == nil {
			return r
		}
		log.Print(err)
	}
}

var errRefused = errors.New("refused")

func (f *office) carryOut(o order) error {
	f.db.Spawn(f.receipts.Of(o))
	switch o.Verb {
	case transfer:
		return f.pay(o.From, o.To, o.Amount)
	case logOut:
		return f.gate.PutAway(nameOf(o.From))
	case handOff:
		return f.gate.Send(nameOf(o.From), roomName(1-o.Room))
	case closeAccount:
		all, _ := f.coins.Get(f.purse(o.From))
		err := f.pay(o.From, o.Room*residents, all)
		f.db.Destroy(nameOf(o.From))
		return err
	default:
		return errRefused
	}
}

// pay checks only afterwards, and leaves it to the transaction to undo what it did.
func (f *office) pay(from, to, amount int) error {
	had, payer := f.coins.Get(f.purse(from))
	has, payee := f.coins.Get(f.purse(to))
	f.coins.Set(f.purse(to), has+amount)
	f.coins.Set(f.purse(from), had-amount)
	if !payer || !payee || had < amount {
		return errRefused
	}
	return nil
}

func (f *office) books() (b books) {
	for account := range accounts {
		b.Coins[account], b.Present[account] = f.coins.Get(f.purse(account))
	}
	b.Receipts, b.Entities = f.receipts.Count(), f.db.Count()
	return b
}
