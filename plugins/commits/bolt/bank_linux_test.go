package bolt_test

//	go test ./plugins/commits/bolt -run Bank -kills 1000

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/internal/banktest"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
)

type branch struct {
	Path              string
	PowerCuts, NoSync bool
}

func TestMain(m *testing.M) {
	banktest.TellIfAsked(func(setup string) (banktest.Branch, error) {
		var b branch
		err := json.Unmarshal([]byte(setup), &b)
		if b.PowerCuts {
			copyAtEachSync(b.Path)
		}
		if b.NoSync {
			return banktest.Branch{Store: &unsynced{Store: bolt.File(b.Path)}}, err
		}
		return banktest.Branch{Store: bolt.File(b.Path)}, err
	})
	m.Run()
}

// unsynced is the store with its syncs removed.
type unsynced struct {
	*bolt.Store
	once sync.Once
}

func (s *unsynced) Open(ctx context.Context, world string) (commits.Session, error) {
	session, err := s.Store.Open(ctx, world)
	s.once.Do(s.StopSyncing)
	return session, err
}

func runBank(t *testing.T, b branch, kills int) error {
	t.Helper()
	b.Path = filepath.Join(t.TempDir(), "bank.db")
	setup, err := json.Marshal(b)
	require.NoError(t, err)
	bank := banktest.Bank{Setup: string(setup), Kills: kills}
	if b.PowerCuts {
		bank.AfterKill = func() { b.cutPower(t) }
	}
	if err = banktest.Run(t, bank); err != nil && strings.Contains(err.Error(), cannotWatch) {
		t.Skip(cannotWatch)
	}
	return err
}

func TestBankSurvivesKills(t *testing.T) { require.NoError(t, runBank(t, branch{}, 0)) }

func TestBankSurvivesPowerCuts(t *testing.T) {
	require.NoError(t, runBank(t, branch{PowerCuts: true}, 0))
}

func TestBankLosesMoneyInPowerCutsWithoutTheSync(t *testing.T) {
	require.ErrorIs(t, runBank(t, branch{PowerCuts: true, NoSync: true}, 10), banktest.ErrInconsistent)
}
