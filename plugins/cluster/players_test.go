package cluster_test

import (
	"context"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func TestAPlayerFollowsAHandOffToAnotherNode(t *testing.T) {
	h, schema := newHarbour(t), replication.Schema{}
	open := func(name string) (*zone, *replication.Server, string) {
		z := h.join().open(name, replication.Plugin(schema, replication.AllowTravel()))
		server, _ := app.ServiceOf[*replication.Server](z.room)
		web := httptest.NewServer(server)
		t.Cleanup(web.Close)
		return z, server, web.URL
	}
	north, server, northURL := open("north")
	south, _, southURL := open("south")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	client, err := replication.Dial(ctx, northURL, schema, database.New())
	require.NoError(t, err)
	defer client.Close()

	ark := ships.Forge("ark")
	north.spawn("ark", 40)
	require.NoError(t, ask(north, func() error {
		database.Register[replication.Owner](north.room.DB()).Set(ark, replication.Owner{Client: client.ID()})
		return server.Travel(ark, southURL, func() error { return north.gate.Send(ark, "south") })
	}))
	moved := false
	app.BusOf[replication.Moved](client.DB()).Stream().Subscribe(func(replication.Moved) { moved = true })
	for !moved {
		_, err := client.Next(ctx)
		require.NoError(t, err)
	}
	assert.Equal(t, southURL, client.URL())
	assert.Equal(t, 1, database.Register[replication.Owner](client.DB()).Count(), "the first update has the ship")
	assert.Equal(t, 40, south.tons("ark"))
}
