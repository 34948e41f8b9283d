package replication_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

func newServer(t *testing.T, schema replication.Schema, options ...replication.Option) error {
	t.Helper()
	room, err := app.NewRoom(app.Manual())
	require.NoError(t, err)
	defer room.Close()
	_, err = replication.Attach(room, schema, options...)
	return err
}

func TestWhatCannotBeSentIsRefused(t *testing.T) {
	type tree struct{ Children []tree }
	for want, value := range map[string]any{
		"T.F is of kind func":              struct{ F func() }{},
		"T.A[i] is of kind interface":      struct{ A [1]any }{},
		"T.M[key] is of kind chan":         struct{ M map[int]chan int }{},
		"T.P is of kind complex128":        struct{ P *complex128 }{},
		"T.At.wall is not exported":        struct{ At time.Time }{},
		"T.Children[i] contains itself":    tree{},
		"T has elements that hold nothing": []Flag{},
		"T has keys that hold nothing":     map[Flag]Flag{},
		"T.Ship is a typed key":            struct{ Ship core.TypedKey[Flag] }{},
		"T has two fields named X": struct {
			Position
			X int
		}{},
		`T.N has the tag replicate:"no"`: struct {
			N int `replicate:"no"`
		}{},
	} {
		assert.ErrorContains(t, replication.CompileInput(reflect.TypeOf(value)), want)
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	for want, schema := range map[string]replication.Schema{
		"a zero Entry":                    {{}},
		"has replication_test.Purse":      {replication.Public[Purse](), replication.OwnerOnly[Purse]().As("Again")},
		"and Owner not at all":            {replication.Public[replication.Owner]()},
		`both named "Flag"`:               {replication.Public[Flag](), replication.Public[Purse]().As("Flag")},
		`cannot be named "id"`:            {replication.Public[Flag]().As("id")},
		"Options, which are only for":     {replication.Input[Move]().Options(database.Sparse())},
		"time.Time.wall is not exported,": {replication.Input[time.Time]()},
	} {
		assert.ErrorContains(t, newServer(t, schema), want)
	}
}

func TestComponentsKeepTheirOptionsAtBothEnds(t *testing.T) {
	schema := replication.Schema{
		replication.Public[Flag]().Options(database.Name("flag")).Options(database.Sparse()),
		replication.Public[Purse](),
	}
	room, err := app.NewRoom(app.Manual())
	require.NoError(t, err)
	defer room.Close()
	for end, db := range map[string]*database.DB{"server": room.DB(), "mirror": database.New()} {
		purse := database.Register[Purse](db, database.Name("purse"), database.Sparse())
		if end == "server" {
			_, err = replication.Attach(room, schema)
		} else {
			_, err = replication.UpdateDecoder(schema, db)
		}
		require.NoError(t, err)
		flag := database.Register[Flag](db)
		assert.Equal(t, []any{"flag", true, "purse", true}, []any{flag.Name(), flag.IsSparse(), purse.Name(), purse.IsSparse()}, end)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, option := range map[string]replication.Option{
		"SendRate is 0":           replication.SendRate(0),
		"MaxClients is -1":        replication.MaxClients(-1),
		"InputSize is 0":          replication.InputSize(0),
		"burst of InputRate is 0": replication.InputRate(1, 0),
		"ReconnectWindow is -1ns": replication.ReconnectWindow(-1),
		"Timeout is 0s":           replication.Timeout(0),
		`the origin "["`:          replication.Origins("["),
		"Authenticate is nil":     replication.Authenticate(nil),
	} {
		assert.ErrorContains(t, newServer(t, game, option), want)
	}
}

func TestARoomHasOneServer(t *testing.T) {
	_, err := replication.Attach(newHost(t).room, game)
	assert.ErrorContains(t, err, "replication.receive")
}
