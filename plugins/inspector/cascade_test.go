package inspector_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

type recording struct {
	Ticks int
	Ended string
	Spans []struct {
		ID, Cause              int
		Type, Name, Phase, Key string
	}
}

// chains returns, for each span of the recording, all that led to it.
func (g *game) chains() (chains []string, r recording) {
	g.read("GET api/recording", &r)
	byID := map[int]string{}
	for _, s := range r.Spans {
		text := strings.Join(strings.Fields(fmt.Sprintln(s.Name, s.Phase, s.Key)), " ")
		byID[s.ID] = strings.TrimPrefix(byID[s.Cause]+" > "+strings.ReplaceAll(text, g.red.String(), "red"), " > ")
		chains = append(chains, byID[s.ID])
	}
	return chains, r
}

// edges returns the picture of what reacts to what.
func (g *game) edges() (edges []string) {
	var picture struct {
		Nodes []struct{ Kind, Name string }
		Edges []struct {
			From, To int
			Type     string
		}
	}
	g.read("GET api/reactions", &picture)
	for _, e := range picture.Edges {
		edges = append(edges, fmt.Sprint(picture.Nodes[e.From], " ", e.Type, " ", picture.Nodes[e.To]))
	}
	return edges
}

func (g *game) step(ticks int) {
	for range ticks {
		require.NoError(g.t, g.room.Advance(g.t.Context()))
	}
}

func TestACascadeLeadsFromASystemToASetup(t *testing.T) {
	g := newGame(t)
	g.do(func() { g.burning.Set(g.red, Burning{}) })
	g.step(1)
	g.ok("POST api/recording?ticks=2", "")
	g.step(4)

	chains, r := g.chains()
	const hurt = "fire > Health changed red > "
	assert.Contains(t, chains, hurt+"death > edit -Health red > {Pilot, not Health} added red > wreck > edit -Burning red")
	assert.Contains(t, chains, hurt+"death > edit -Health red > {Pilot, Health} removed red > count of {Pilot, Health} > scoreboard")
	assert.Contains(t, chains, hurt+"filter of Health of {Pilot, Health} added red > alarm > event string > commentary")
	assert.NotContains(t, chains, "drift", "it caused nothing")
	assert.Equal(t, 2, r.Ticks)
	assert.Equal(t, "complete", r.Ended)
	g.do(func() { assert.False(t, g.db.Hub().Tracing()) })
}

func TestAnEditIsTheRootOfItsCascade(t *testing.T) {
	g := newGame(t, inspector.Editable())
	g.do(func() { g.room.Timings().Subscribe(func(app.Timing) {}, core.As(g.db.Hub().NewActor("metrics"))) })
	g.ok("POST api/recording", "")
	g.step(5)
	g.ok(g.edit("Health", "Points", "0"))
	g.ok("DELETE api/recording", "")
	chains, r := g.chains()
	assert.Contains(t, chains, "the inbox > the inspector > edit +Health red > Health changed red > death")
	assert.Equal(t, 1, r.Ticks, "those in which nothing happened do not count")
	assert.Equal(t, "stopped", r.Ended)
}

func TestARecordingIsBounded(t *testing.T) {
	g := newGame(t)
	g.ok("POST api/recording", "")
	g.do(func() { g.db.SpawnMany(30_000, g.position.Of(Position{})) })
	_, r := g.chains()
	assert.Equal(t, "full", r.Ended)
	assert.Len(t, r.Spans, 20_000)
	g.do(func() { assert.False(t, g.db.Hub().Tracing()) })
}

func TestAnotherTraceIsLeftAlone(t *testing.T) {
	g := newGame(t)
	spans := 0
	g.do(func() { g.db.Hub().Trace(func(core.Span) { spans++ }) })
	g.ok("POST api/recording", "")
	g.ok("DELETE api/recording", "")
	g.do(func() {
		before := spans
		g.db.Spawn()
		assert.Greater(t, spans, before)
	})
}

func TestThePictureShowsWhatReactsToWhat(t *testing.T) {
	g := newGame(t)
	g.do(func() { g.burning.Set(g.red, Burning{}) })
	g.ok("POST api/recording", "")
	g.step(3)
	edges := g.edges()
	assert.Subset(t, edges, []string{
		"{component Pilot} all {group {Pilot, Health}}",
		"{component Health} none {group {Pilot, not Health}}",
		"{component Health} trigger {system death}",
		"{group {Pilot, not Health}} trigger {system wreck}",
		"{group {Pilot, Health}} input {computed count of {Pilot, Health}}",
		"{computed count of {Pilot, Health}} trigger {system scoreboard}",
		"{computed filter of Health of {Pilot, Health}} trigger {system alarm}",
		"{stream event string} trigger {system commentary}",
		"{system fire} write {component Health}",
		"{system wreck} write {component Burning}",
		"{system alarm} write {stream event string}",
	})
	assert.NotContains(t, edges, "{system fire} write {component Burning}")
}
