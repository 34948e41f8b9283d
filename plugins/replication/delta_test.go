package replication_test

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestDeltasHaveTheDocumentedBytes(t *testing.T) {
	const position, remove, set, patch, patchAll, last = 8, 0, 2, 4, 6, 1 // Owner is component 0
	h := newHostOf(t, replication.Schema{replication.Public[Position]().Precision(0.5), replication.Public[Purse]()}, app.Manual(), nil)
	ship := h.db.Spawn(h.pos.Of(Position{100, -1}), h.purse.Of(Purse{1}))
	s := h.joinSaying(helloWithDeltas)
	assert.Contains(t, string(s.welcome), `"precisions":{"Position":[0.5,0.5]}`)
	assert.Equal(t, []byte{0, 1, 1, 0, 1, position + set, 0x91, 3, 4, 16 + set + last, 2, 0}, s.news())
	for _, step := range []struct {
		value database.Value
		want  []byte
	}{
		{h.pos.Of(Position{100.1, -1.1}), noNews},
		{h.pos.Of(Position{100, 0}), []byte{0, 0, 1, position + patch + last, 0b10, 5, 0}},
		{h.pos.Of(Position{99.5, 1}), []byte{0, 0, 1, position + patchAll + last, 2, 5, 0}},
		{h.pos.Of(Position{math.Inf(1), 1}), []byte{0, 0, 1, position + patch + last, 0b01, 0, 0, 0, 0, 0, 0, 0, 0xf0, 0x7f, 0}},
		{h.pos.Of(Position{1, 1}), []byte{0, 0, 1, position + patch + last, 0b01, 5, 0}},
		{h.pos.Without(), []byte{0, 0, 1, position + remove + last, 0}},
	} {
		h.db.Edit(ship, step.value)
		h.send()
		assert.Equal(t, step.want, s.news())
	}
}

func TestOnlyTheServersPrecisionsCount(t *testing.T) {
	exact, coarse := replication.Public[Position](), replication.Public[Position]().Precision(0.01, "X")
	var fingerprints []string
	for _, c := range []struct {
		server, client replication.Entry
		options        []replication.DialOption
		want           Position
	}{
		{coarse, exact, nil, Position{0.07, 0.0712}},
		{coarse, exact, []replication.DialOption{replication.WithoutFeatures()}, Position{0.07, 0.0712}},
		{exact, coarse, nil, Position{0.0712, 0.0712}},
	} {
		h := newHostOf(t, replication.Schema{c.server}, app.Manual(), nil)
		h.db.Spawn(h.pos.Of(Position{0.0712, 0.0712}))
		h.schema = replication.Schema{c.client}
		g := h.join(c.options...)
		require.Equal(t, 1, g.db.Count())
		for key := range g.db.All() {
			assert.Equal(t, c.want, get(g.pos, key))
		}
		var welcome struct{ Fingerprint string }
		require.NoError(t, json.Unmarshal(h.joinByHand().welcome, &welcome))
		fingerprints = append(fingerprints, welcome.Fingerprint)
	}
	assert.Equal(t, fingerprints[0], fingerprints[2])
}

func TestAClientKnowsWhatItReceivedWhateverItWrites(t *testing.T) {
	h, w := newRealmHost(t)
	onServer := Body{At: [2]float64{1.001, math.NaN()}, Heading: 0.3, Health: 7, Exact: 0.001}
	ship := h.spawn("ship", w.body.Of(onServer))
	g := h.join()
	body, mirrored := realmOf(g.world).body, g.labelled()["ship"]
	assert.True(t, math.IsNaN(get(body, mirrored).At[1]))

	body.Set(mirrored, Body{Health: 100})
	onServer.At = [2]float64{1.51, 2}
	w.body.Set(ship, onServer)
	h.send(g)
	want := Body{At: [2]float64{1.515625, 2}, Heading: 0.25, Health: 7, Exact: 0.001}
	assert.Equal(t, want, get(body, mirrored), "a patch builds on what was sent")
	assert.Equal(t, want, replication.Rounded(g.Client, body, onServer))

	body.Remove(mirrored)
	received, ok := replication.Received(g.Client, body, mirrored)
	assert.True(t, ok)
	assert.Equal(t, want, received)
	_, ok = replication.Received(g.Client, g.pos, mirrored)
	assert.False(t, ok)
	_, ok = replication.Received(g.Client, body, core.Key{})
	assert.False(t, ok)
	assert.Panics(t, func() { replication.Received(g.Client, g.flag, mirrored) })
}

func TestBadPrecisionsAndRelationsAreRefused(t *testing.T) {
	for want, entry := range map[string]replication.Entry{
		"has the Precision 0: give one": replication.Public[Position]().Precision(0),
		"has the Precision NaN":         replication.Public[Position]().Precision(math.NaN()),
		"only to a component":           replication.Input[Move]().Precision(1),
		`sends no field "Z"`:            replication.Public[Position]().Precision(1, "Z"),
		"Purse has a precision and no":  replication.Public[Purse]().Precision(1),
		"Health has a precision and no": replication.Public[Body]().Precision(1, "Health"),
		"use relations.Stored or As":    replication.Hierarchy().Options(database.Sparse()),
	} {
		require.ErrorContains(t, newServer(t, replication.Schema{entry}), want)
	}
	require.ErrorContains(t, newServer(t, replication.Schema{replication.Hierarchy(), replication.Hierarchy().As("Again")}), "has the relation relations.ChildOf already")
	require.ErrorContains(t, replication.CompileInput(reflect.TypeFor[struct {
		X float64 `replicate:"precision=1/0"`
	}]()), "or a precision from 1e-12 to 1e12")
	require.NoError(t, newServer(t, replication.Schema{replication.Public[transforms.Transform3D]().Precision(0.01, "Position").Precision(0.001, "Rotation.W", "Rotation.V")}))
	assert.Panics(t, func() { replication.Input[Move]().OwnerOnly() })
}
