package commits_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/internal/waiters"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// A realm is a store of many worlds and entries in memory. It keeps a copy of itself as each write left it, which is
// all that a kill could leave.
type realm struct {
	mu      sync.Mutex
	disks   map[string]*disk
	entries map[core.Key]commits.Entry
	past    []*realm
	lost    error // is what PutEntry returns, though it has stored the entry
	waiters waiters.Set
}

func newRealm() *realm {
	return &realm{disks: map[string]*disk{}, entries: map[core.Key]commits.Entry{}}
}

// wrote needs the realm locked.
func (r *realm) wrote() {
	left := &realm{disks: map[string]*disk{}, entries: maps.Clone(r.entries)}
	for world, d := range r.disks {
		left.disks[world] = d.crash()
	}
	r.past = append(r.past, left)
}

// crashes returns what each write since the last call has left.
func (r *realm) crashes() (past []*realm) {
	r.mu.Lock()
	defer r.mu.Unlock()
	past, r.past = r.past, nil
	return past
}

func (r *realm) loseAnswers(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lost = err
}

type realmSession struct {
	*disk
	realm *realm
}

func (r *realm) Open(_ context.Context, world string) (commits.Session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.disks[world] == nil {
		r.disks[world] = new(disk)
	}
	return realmSession{r.disks[world], r}, nil
}

func (s realmSession) Write(ctx context.Context, batch commits.Batch) error {
	s.realm.mu.Lock()
	defer s.realm.mu.Unlock()
	defer s.realm.wrote()
	return s.disk.Write(ctx, batch)
}

func (r *realm) Entry(_ context.Context, name core.Key) (commits.Entry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries[name], nil
}

func (r *realm) PutEntry(_ context.Context, name core.Key, entry commits.Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry.Revision != r.entries[name].Revision+1 {
		return commits.ErrConflict
	}
	entry.Data = slices.Clone(entry.Data)
	r.entries[name] = entry
	r.wrote()
	r.waiters.Wake(entry.For)
	return r.lost
}

func (r *realm) Await(ctx context.Context, world string) ([]core.Key, error) {
	return r.waiters.Await(ctx, world, func() (names []core.Key, _ error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for name, entry := range r.entries {
			if entry.For == world {
				names = append(names, name)
			}
		}
		return names, nil
	})
}

// An inn is an on-demand room with a gate.
type inn struct {
	*shop
	gate     *commits.Gate
	tree     *relations.Hierarchy
	arrived  chan commits.Arrived
	departed chan commits.Departed
	reported chan error
}

func openInn(t *testing.T, store commits.Store, name string, options ...fx.Option) *inn {
	t.Helper()
	const plenty = 1000
	n := &inn{arrived: make(chan commits.Arrived, plenty), departed: make(chan commits.Departed, plenty), reported: make(chan error, plenty)}
	n.shop = openShop(t, append(options, app.Name(name), app.OnDemand(), commits.Plugin(store), commits.Travel,
		app.OnError(func(err error) { n.reported <- err }),
		app.Service(func(db *database.DB, gate *commits.Gate) *inn {
			n.gate, n.tree = gate, relations.HierarchyOf(db)
			app.BusOf[commits.Arrived](db).Stream().Subscribe(func(e commits.Arrived) { n.arrived <- e })
			app.BusOf[commits.Departed](db).Stream().Subscribe(func(e commits.Departed) { n.departed <- e })
			return n
		}))...)
	return n
}

func ann() core.Key { return core.Entity().Forge("ann") }

// spawnAnn gives her a purse, as a child.
func (n *inn) spawnAnn() error {
	n.DB().Spawn(n.gold.Of(Gold{7}), n.tree.Under(n.DB().Spawn(database.Named(ann()))))
	return nil
}

func (n *inn) do(fn func() error) {
	n.t.Helper()
	require.NoError(n.t, n.log.Do(n.t.Context(), fn))
}

func (n *inn) bringAnn() {
	n.t.Helper()
	_, err := n.gate.Bring(n.t.Context(), ann(), n.spawnAnn)
	require.NoError(n.t, err)
}

// purse returns the coins that Ann has, if she is in the room.
func (n *inn) purse() (coins int) {
	n.t.Helper()
	n.do(func() error {
		for child := range n.tree.Children(ann()) {
			gold, _ := n.gold.Get(child)
			coins += gold.Coins
		}
		return nil
	})
	return coins
}

func whereIsAnn(t *testing.T, store commits.EntityStore) string {
	t.Helper()
	room, found, err := commits.Where(t.Context(), store, ann())
	require.NoError(t, err)
	if !found {
		return "nowhere"
	}
	return room
}

func isElsewhere(err error) bool {
	_, ok := errors.AsType[*commits.ElsewhereError](err)
	return ok
}
