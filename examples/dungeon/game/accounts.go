package game

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"regexp"
	"runtime"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

const maxAccounts = 100_000

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,20}$`)

// An Account has what is needed to check a password, by PBKDF2 with SHA-256.
type Account struct {
	Salt   string
	Rounds int
	Hash   [sha256.Size]byte
}

// Accounts keeps the players' accounts in a room of their own, which no client sees. Any goroutine may use it.
type Accounts struct {
	log     *commits.Log
	account *database.Component[Account]
	rounds  int
	hashing chan struct{} // limits the cores that log-ins take from the rooms
}

// OpenAccounts opens the room "accounts". New passwords are hashed in so many rounds.
func OpenAccounts(ctx context.Context, rooms *app.Rooms, store commits.Store, rounds int) (*Accounts, error) {
	a := &Accounts{rounds: rounds, hashing: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
	_, err := rooms.Open(ctx, "accounts", app.OnDemand(), commits.Plugin(store),
		app.System("accounts", func(log *commits.Log, account *database.Component[Account]) app.Logic {
			a.log, a.account = log, account
			return app.Task(func(core.Step) {})
		}))
	return a, err
}

// check returns nil if the password is the user's. The first log-in with a name makes its account.
func (a *Accounts) check(ctx context.Context, user, password string) error {
	if !validName.MatchString(user) || len(password) < 8 || len(password) > 200 {
		return errors.New("a name has up to 20 letters and digits, and a password from 8 to 200 bytes")
	}
	name, db := core.Entity().Forge("account "+user), a.account.DB()
	stored, err := commits.Call(ctx, a.log, func() (Account, error) { return get(a.account, name), nil })
	if err != nil {
		return err
	}
	given, isNew := stored, stored.Rounds == 0
	if isNew {
		given = Account{Salt: rand.Text(), Rounds: a.rounds}
	}
	if err = a.hash(ctx, &given, password); err == nil && isNew {
		stored, err = commits.Call(ctx, a.log, func() (Account, error) {
			if a.account.Count() >= maxAccounts {
				return Account{}, errors.New("the server takes no more accounts")
			}
			db.GetOrSpawn(name, a.account.Of(given)) // of two at once, the first has the name
			return get(a.account, name), nil
		})
	}
	if err == nil && subtle.ConstantTimeCompare(stored.Hash[:], given.Hash[:]) != 1 {
		return errors.New("that name is taken, and this is not its password")
	}
	return err
}

func (a *Accounts) hash(ctx context.Context, into *Account, password string) error {
	select {
	case a.hashing <- struct{}{}:
		defer func() { <-a.hashing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	key, err := pbkdf2.Key(sha256.New, password, []byte(into.Salt), into.Rounds, sha256.Size)
	copy(into.Hash[:], key)
	return err
}
