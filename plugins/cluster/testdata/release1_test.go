// This made release1.json. It runs among the tests of release 1's plugins/cluster, and not among these.

package cluster_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// For each step, a ship of that name goes from the room "<step> from" to "<step> to", and both processes die.
func TestMakeFixture(t *testing.T) {
	const upload, purge = "PUB $O.shoal_snapshots.M.", "PUB $JS.API.STREAM.PURGE.shoal_handoffs"
	h := newHarbour(t)
	for name, step := range map[string]trap{
		"sender has not saved":     {text: upload},
		"sender has saved once":    {text: upload, times: 2},
		"sender has saved twice":   {text: "PUB shoal.handoff."},
		"sender has published":     {text: "PUB shoal.nudge."},
		"receiver has not saved":   {text: upload},
		"receiver has saved once":  {text: upload, times: 2},
		"receiver has saved twice": {text: purge},
		"receiver has purged":      {text: purge, deliver: true},
	} {
		sender, receiver := h.joinMortal(), h.joinMortal()
		from, victim := sender.open(name+" from"), sender
		from.spawn(name, 40)
		require.NoError(t, from.save())
		if strings.HasPrefix(name, "receiver") {
			receiver.open(name + " to")
			victim = receiver
		}
		step.fatal = true
		sprung := victim.wire.set(step)
		require.NoError(t, from.send(name, name+" to"))
		next(t, sprung)
		sender.kill()
		receiver.kill()
	}

	p := h.joinMortal()
	from, to := p.open("refused from"), p.open("refused to")
	from.spawn("refused", 40)
	to.spawn("refused", 1)
	require.NoError(t, from.send("refused", "refused to"))
	require.ErrorIs(t, next(t, to.errors), cluster.ErrSetAside)
	to.gate.Retire()
	next(t, to.room.Done())
	require.NoError(t, p.Close())

	type message struct {
		Subject string
		Data    []byte
	}
	type dump struct {
		Config   jetstream.StreamConfig
		Messages []message
	}
	var all []dump
	for _, name := range []string{"KV_shoal_rooms", "OBJ_shoal_snapshots", "shoal_handoffs", "shoal_aside"} {
		stream := h.stream(name)
		d := dump{Config: stream.CachedInfo().Config}
		for sequence := range stream.CachedInfo().State.LastSeq {
			if m, err := stream.GetMsg(t.Context(), sequence+1); err == nil {
				d.Messages = append(d.Messages, message{m.Subject, m.Data})
			}
		}
		all = append(all, d)
	}
	data, err := json.MarshalIndent(all, "", "\t")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("testdata/release1.json", append(data, '\n'), 0o600))
}
