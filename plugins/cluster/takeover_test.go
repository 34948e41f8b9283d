package cluster_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

// A dump is a stream as a fixture has it.
type dump struct {
	Config   jetstream.StreamConfig
	Messages []struct {
		Subject string
		Data    []byte
	}
}

func (h *harbour) restore(fixture string) {
	data, err := os.ReadFile(fixture)
	require.NoError(h, err)
	var streams []dump
	require.NoError(h, json.Unmarshal(data, &streams))
	for _, d := range streams {
		_, err := h.js.CreateStream(h.Context(), d.Config)
		require.NoError(h, err)
		for _, m := range d.Messages {
			_, err := h.js.Publish(h.Context(), m.Subject, m.Data)
			require.NoError(h, err)
		}
	}
}

func (z *zone) tons(name string) int {
	return ask(z, func() int { c, _ := z.cargo.Get(ships.Forge(name)); return c.Tons })
}

// testdata/release1_test.go says what the fixture holds.
func TestAClusterThatRelease1WroteIsTakenOverWhole(t *testing.T) {
	t.Parallel()
	for _, logged := range []bool{false, true} {
		t.Run(fmt.Sprint("logged=", logged), func(t *testing.T) {
			h := newHarbour(t)
			h.restore("testdata/release1.json")
			for range 2 { // the second node resumes what the first has moved
				p := h.join()
				if logged {
					p.logging()
				}
				assert.Equal(t, []string{"refused to"}, p.Retired())
				expectRelease1sShips(p)
			}
			assert.Equal(t, logged, h.version("refused=20from") == 2)
		})
	}
}

func expectRelease1sShips(p *process) {
	for _, step := range []string{
		"sender has not saved", "sender has saved once", "sender has saved twice", "sender has published",
		"receiver has not saved", "receiver has saved once", "receiver has saved twice", "receiver has purged", "refused",
	} {
		from, to := p.reopen(step+" from"), p.reopen(step+" to")
		from.drainInto(to)
		tons, refused := []int{from.tons(step), to.tons(step)}, ask(to, to.gate.Refused)
		switch step {
		case "sender has not saved":
			assert.Equal(p, []int{40, 0}, tons, step)
		case "refused":
			assert.Equal(p, []int{0, 1}, tons, step)
			require.Len(p, refused, 1)
			refused = nil
		default:
			assert.Equal(p, []int{0, 40}, tons, step)
		}
		assert.Empty(p, refused, "a second copy would be refused for its name")
		assert.Equal(p, 1, from.count()+to.count(), step)
		if step == "refused" {
			to.gate.Retire()
			next(p, to.room.Done())
		}
	}
	require.NoError(p, p.Close())
}

// The fixture's rooms have logs and commits.Travel, and their process was killed. The room "cave" is a dungeon of depth 3. It has
// "moored" and "tracked", and had put "docked" away. It had sent "by entry" and a ship without a name to "port", which had never run.
func TestVersion2IsRead(t *testing.T) {
	h := newHarbour(t)
	h.restore("testdata/version2.json")
	p := h.join().logging()
	var cave zone
	rooms := app.NewRooms(app.Logger(quiet()), app.Kinds(ships.Kind), app.Component[Cargo](), fx.Supply(p.Node), cluster.Plugin(p.roomOptions...), commits.Travel, dungeon)
	room, err := rooms.Open(t.Context(), "cave", p.Recipe("cave").Option(), fx.Populate(&cave.gate, &cave.cargo))
	require.NoError(t, err)
	cave.harbour, cave.room = h, room
	assert.Equal(t, app.Recipe{Sort: "dungeon", Settings: `{"Depth":3}`}, room.Recipe())
	assert.Equal(t, []int{1, 40, 2}, []int{cave.tons("moored"), cave.tons("tracked"), cave.count()})
	assert.Equal(t, []string{"cave", "away", "port"}, []string{p.where("tracked"), p.where("docked"), p.where("by entry")})

	port := p.open("port", commits.Travel)
	h.until("both arrive", func() bool { return port.count() == 2 })
	require.NoError(t, port.bring("docked"))
	assert.Equal(t, []int{41, 42}, []int{port.tons("docked"), port.tons("by entry")})
	h.expect(p.session(), batchOf(1, 10, 20))
}
