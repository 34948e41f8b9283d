package postgres_test

//	go test ./plugins/commits/postgres -run Bank -kills 1000 -timeout 1h

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/internal/banktest"
	"github.com/shoal-ecs/shoal/plugins/commits/postgres"
)

func TestMain(m *testing.M) {
	banktest.TellIfAsked(func(address string) (banktest.Branch, error) {
		store, err := postgres.Connect(context.Background(), address)
		return banktest.Branch{Store: store}, err
	})
	m.Run()
}

func TestBankSurvivesKills(t *testing.T) {
	require.NoError(t, banktest.Run(t, banktest.Bank{Setup: emptySchema(t), Shared: true}))
}

// The store has to override this server's settings.
func TestBankSurvivesCrashesOfALaxServer(t *testing.T) {
	address, crash := ownServer(t, "synchronous_commit=off", "wal_writer_delay=10s", "default_transaction_isolation=serializable")
	kills := 0
	require.NoError(t, banktest.Run(t, banktest.Bank{Setup: address, Shared: true, AfterKill: func() {
		if kills++; kills%5 == 0 {
			crash()
		}
	}}))
}
