package replication_test

import (
	"context"
	"net/http/httptest"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func definedSchema() (schema replication.Schema) {
	for _, name := range []string{"color", "radius"} {
		schema = append(schema, replication.Public[int]().Defined(name))
	}
	return append(schema, replication.Public[int]().As("plain"), replication.OwnerOnly[int]().Defined("gold").As("purse"))
}

func defineInt(t *testing.T, db *database.DB, name string) *database.Component[int] {
	t.Helper()
	c, err := database.Define[int](db, name)
	require.NoError(t, err)
	return c
}

// serveBall serves one entity that has every component of definedSchema.
func serveBall(t *testing.T) (url string) {
	room, err := app.NewRoom(app.TickRate(200))
	require.NoError(t, err)
	db := room.DB()
	db.Spawn(defineInt(t, db, "radius").Of(2), defineInt(t, db, "color").Of(1), database.Register[int](db).Of(3), defineInt(t, db, "gold").Of(4))
	server, err := replication.Attach(room, definedSchema())
	require.NoError(t, err)
	require.NoError(t, room.Start())
	web := httptest.NewServer(server)
	t.Cleanup(func() {
		require.NoError(t, room.Close())
		web.Close()
	})
	return web.URL
}

func TestDefinedComponentsReachTheGoClient(t *testing.T) {
	db := database.New()
	client, err := replication.Dial(t.Context(), serveBall(t), definedSchema(), db)
	require.NoError(t, err)
	defer client.Close()
	_, err = client.Next(t.Context())
	require.NoError(t, err)
	ball, values := slices.Collect(db.All())[0], map[string]any{}
	for _, c := range db.ComponentsOf(ball) {
		values[c.Name()], _ = c.GetAny(ball)
	}
	assert.Equal(t, map[string]any{"color": 1, "radius": 2, "int": 3}, values)
}

func TestDefinedComponentsReachTheScript(t *testing.T) {
	node, flags := nodeWithSockets(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, node, append(flags, "--input-type=module", "-e", `
		const url = process.argv[1];
		const { connect } = await import("data:text/javascript," + encodeURIComponent(await (await fetch(url)).text()));
		const client = await connect({ url });
		for (const { color, radius, plain, purse } of client.entities.values()) console.log([color, radius, plain, purse].join());
		client.close();
	`, serveBall(t))...).Output()
	require.NoError(t, err)
	assert.Equal(t, "1,2,3,\n", string(output))
}

func TestASchemaWithDefinedComponentsIsChecked(t *testing.T) {
	color := replication.Public[int]().Defined("color")
	for want, schema := range map[string]replication.Schema{
		`the schema has the defined component "color" already`: {color, color.As("tint")},
		"Defined tells components of one type apart":           {replication.Public[int]().As("a"), replication.Public[int]().As("b")},
		`the defined component "kind" cannot be named "kind"`:  {replication.Public[int]().Defined("kind")},
		"it is already defined as int":                         {replication.Public[string]().Defined("color")},
		"a name begins with a letter":                          {replication.Public[int]().Defined("").As("a")},
		`give it Defined("color")`:                             {replication.Public[int]().As("color")},
		"only for components":                                  {replication.Input[Move]().Defined("move")},
	} {
		room, err := app.NewRoom(app.Manual())
		require.NoError(t, err)
		defineInt(t, room.DB(), "color")
		_, err = replication.Attach(room, schema)
		require.ErrorContains(t, err, want)
		require.NoError(t, room.Close())
	}
}
