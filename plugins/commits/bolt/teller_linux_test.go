package bolt_test

// The teller is the process that the bank test kills. It is this test binary, run with an environment variable. It
// reads orders from its input, and answers each on its output once it is durable.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const (
	tellerVariable = "SHOAL_TEST_TELLER"
	accounts       = 4
	openingBalance = 100
	cannotWatch    = 3 // the exit code if the kernel will not tell of syncs
)

type branch struct {
	Path              string
	PowerCuts, NoSync bool
}

// An order with no amount only reads.
type order struct {
	ID               string
	From, To, Amount int
}

// books is all that the bank knows.
type books struct {
	Balances [accounts]int
	Receipts int
}

type reply struct {
	ID      string
	Refused bool
	Books   books // after the order
}

func TestMain(m *testing.M) {
	if setup := os.Getenv(tellerVariable); setup != "" {
		var b branch
		must(json.Unmarshal([]byte(setup), &b))
		tell(b)
		return
	}
	m.Run()
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func tell(b branch) {
	if b.PowerCuts {
		copyAtEachSync(b.Path)
	}
	room, err := app.NewRoom(app.OnDemand())
	must(err)
	db, store := room.DB(), bolt.File(b.Path)
	balance, receipt := database.Register[int](db), database.Register[order](db)
	account := func(n int) core.Key { return core.Entity().Forge(fmt.Sprint(n)) }
	commitLog, err := commits.Attach(room, store, commits.SnapshotEvery(20*time.Millisecond))
	must(err)
	must(room.Add("open", app.Task(func(core.Step) {
		for n := range accounts {
			db.Spawn(database.Named(account(n)), balance.Of(openingBalance))
		}
	}).If(snapshots.Fresh(db)), app.In(app.Startup)))
	if b.NoSync {
		must(room.Add("break", app.Task(func(core.Step) { store.StopSyncing() }), app.In(app.Startup)))
	}
	must(room.Start())

	carryOut := func(o order) (reply, error) {
		r := reply{ID: o.ID}
		r.Refused = o.Amount == 0 || db.Transact(func() error {
			db.Spawn(receipt.Of(o))
			balance.Update(account(o.To), func(n *int) { *n += o.Amount })
			balance.Update(account(o.From), func(n *int) { *n -= o.Amount })
			if left, _ := balance.Get(account(o.From)); left < 0 {
				return errors.New("overdrawn")
			}
			return nil
		}) != nil
		for n := range accounts {
			r.Books.Balances[n], _ = balance.Get(account(n))
		}
		r.Books.Receipts = receipt.Count()
		return r, nil
	}
	var output sync.Mutex
	for input := json.NewDecoder(os.Stdin); ; {
		var o order
		if input.Decode(&o) != nil {
			return
		}
		go func() {
			r, err := commits.Request(context.Background(), commitLog, o.ID, func() (reply, error) { return carryOut(o) })
			must(err)
			output.Lock()
			defer output.Unlock()
			must(json.NewEncoder(os.Stdout).Encode(r))
		}()
	}
}

func syncedCopy(path string) string { return path + ".synced" }

// copyAtEachSync keeps a copy of a file as it was when this process last synced. The kernel holds each of the process's
// fsync and fdatasync calls until the copy is made, so the store runs unchanged and cannot only claim to have synced.
func copyAtEachSync(path string) {
	const equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: equals, K: unix.SYS_FSYNC, Jt: 2},
		{Code: equals, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		os.Exit(cannotWatch)
	}
	go func() {
		for {
			var notice [10]uint64 // a seccomp_notif, which begins with its id
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&notice))); errno != 0 {
				continue // a signal came
			}
			if data, err := os.ReadFile(path); err == nil {
				must(os.WriteFile(path+".new", data, 0o600))
				must(os.Rename(path+".new", syncedCopy(path)))
			}
			response := struct {
				id, _    uint64
				_, flags uint32
			}{id: notice[0], flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			// If a signal has interrupted the call meanwhile, this fails and the call comes again.
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&response)))
		}
	}()
}
