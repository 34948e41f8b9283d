package cluster_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

func deployingPage(t *testing.T, pattern string) []string {
	page, err := os.ReadFile("../../docs/deploying.md")
	require.NoError(t, err)
	match := regexp.MustCompile(pattern).FindStringSubmatch(string(page))
	require.NotEmpty(t, match)
	return match[1:]
}

func TestTheDocumentedConfigurationIsValid(t *testing.T) {
	file := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(file, []byte(deployingPage(t, "(?s)```text\\r?\n(.*?)```")[0]), 0o600))
	options, err := server.ProcessConfigFile(file)
	require.NoError(t, err)
	assert.True(t, options.JetStream && options.SyncAlways)
	assert.Len(t, options.Routes, 3)
}

func TestTheDocumentedPermissionsAreEnough(t *testing.T) {
	t.Parallel()
	lists := deployingPage(t, `(?s)must publish to (.*?), and subscribe to (.*?)\.\s`)
	allow := func(list string) *server.SubjectPermission {
		return &server.SubjectPermission{Allow: regexp.MustCompile(`[\w$.]+>`).FindAllString(list, -1)}
	}
	url := serve(t, &server.Options{JetStream: true, Users: []*server.User{
		{Username: "node", Password: "secret", Permissions: &server.Permissions{Publish: allow(lists[0]), Subscribe: allow(lists[1])}},
	}})
	conn, err := cluster.Connect(url, nats.UserInfo("node", "secret"))
	require.NoError(t, err)
	defer conn.Close()
	node, err := cluster.Join(t.Context(), conn)
	require.NoError(t, err)
	p := &process{harbour: &harbour{T: t}, Node: node}
	north := p.open("north")
	north.do(func(db *database.DB) { db.Spawn(north.cargo.Of(Cargo{Notes: strings.Repeat("x", 4<<20)})) })
	south := p.logging().open("south", commits.Travel)
	north.drainInto(south)
	require.NoError(t, south.bring("ark"))
	require.NoError(t, south.room.Close())
	p.open("south", commits.Travel)
	require.NoError(t, node.Close())
	require.NoError(t, conn.LastError())
}

// What a release has stored is written out here by hand, so that no change to the
// plugin's own types can change it.
func TestVersion1IsRead(t *testing.T) {
	h := newHarbour(t)
	publish := func(subject string, data []byte) {
		_, err := h.js.Publish(t.Context(), subject, data)
		require.NoError(t, err)
	}
	p := h.join()
	snapshot, err := os.ReadFile("testdata/version1.shoal")
	require.NoError(t, err)
	objects, err := h.js.ObjectStore(t.Context(), "shoal_snapshots")
	require.NoError(t, err)
	object, err := objects.PutBytes(t.Context(), "old", snapshot)
	require.NoError(t, err)
	publish("$KV.shoal_rooms.room.north=20sea", []byte(`{"version":1,"room":"north sea","id":"NORTH","term":7,"holder":"DEAD",`+
		`"address":"gone","lease":100000000,"snapshots":[{"name":"old","nuid":"`+object.NUID+`","chunks":1,"size":1}]}`))

	// The snapshot has "moored" in its world, "leaving" in its outbox and "refused" set
	// aside, and has received number 1 from the room whose id is WEST.
	south := p.open("south")
	parcel := func(name string) []byte {
		south.spawn(name, 1)
		return ask(south, func() []byte {
			defer south.room.DB().Clear()
			data, _ := south.gate.Saver().Export([]core.Key{ships.Forge(name)})
			return data
		})
	}
	message, err := cbor.Marshal(map[string]any{"version": 1, "from": "west", "id": "WEST", "unknown": true, "handoffs": []map[string]any{
		{"number": 1, "parcel": parcel("again")}, {"number": 2, "parcel": parcel("new")},
	}})
	require.NoError(t, err)
	publish("shoal.handoff.north=20sea", message)

	north := next(t, p.standBy())
	north.await("new")
	south.await("leaving")
	assert.True(t, north.has("moored") && north.has("refused"))
	assert.Equal(t, 3, north.count())
	assert.EqualValues(t, 8, ask(north, north.gate.Term))
}
