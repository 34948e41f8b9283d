package inspector

import (
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

// The kinds of node in the picture.
const (
	componentKind = "component"
	groupKind     = "group"
	computedKind  = "computed"
	streamKind    = "stream"
	systemKind    = "system"
)

// senders holds the kinds of the things that have streams, by name.
type senders map[string]string

func (p *probe) senders() senders {
	s := senders{}
	for _, c := range computeds.Describe(p.db) {
		s[c.Name] = computedKind
	}
	for _, g := range groups.List(p.db) {
		s[g.Name()] = groupKind
	}
	for c := range p.db.Components() {
		s[c.Name()] = componentKind
	}
	return s
}

// of says whose a stream is, and which of its phases the stream carries. A sender's
// own name is taken to be that of a stream with no phase.
func (s senders) of(stream string) (kind, name, phase string) {
	if kind, ok := s[stream]; ok {
		return kind, stream, ""
	}
	if space := strings.LastIndexByte(stream, ' '); space >= 0 {
		name, phase = stream[:space], stream[space+1:]
		if slices.Contains([]string{"added", "removing", "removed", "changed", "events"}, phase) {
			if kind, ok := s[name]; ok {
				return kind, name, phase
			}
			return streamKind, name, phase
		}
	}
	return streamKind, stream, ""
}

// A picture is what reacts to what. Edges refer to nodes by their place.
type picture struct {
	Nodes []node `json:"nodes"`
	Edges []edge `json:"edges"`

	places map[node]int
	joined map[link]int
}

type node struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type link struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Type string `json:"type"`
}

type edge struct {
	link
	Phases []string `json:"phases,omitempty"`
}

func (g *picture) place(n node) int {
	if _, known := g.places[n]; !known {
		g.places[n], g.Nodes = len(g.Nodes), append(g.Nodes, n)
	}
	return g.places[n]
}

func (g *picture) join(from, to node, how, phase string) {
	l := link{g.place(from), g.place(to), how}
	if _, known := g.joined[l]; !known {
		g.joined[l], g.Edges = len(g.Edges), append(g.Edges, edge{link: l})
	}
	if e := &g.Edges[g.joined[l]]; phase != "" && !slices.Contains(e.Phases, phase) {
		e.Phases = append(e.Phases, phase)
	}
}

func (p *probe) reactions(request) (any, error) {
	g := &picture{[]node{}, []edge{}, map[node]int{}, map[link]int{}}
	senders := p.senders()
	listen := func(stream string, listener node, how string) {
		kind, name, phase := senders.of(stream)
		g.join(node{kind, name}, listener, how, phase)
	}
	for c := range p.db.Components() {
		g.place(node{componentKind, c.Name()})
	}
	for _, group := range groups.List(p.db) {
		n := node{groupKind, group.Name()}
		g.place(n)
		for _, clause := range group.Clauses() {
			for _, c := range clause.Components {
				g.join(node{componentKind, c.Name()}, n, termType(clause), "")
			}
		}
	}
	derived := map[string]bool{}
	for _, c := range computeds.Describe(p.db) {
		n := node{senders[c.Name], c.Name}
		g.place(n)
		derived[c.Name] = true
		for _, input := range c.Inputs {
			listen(input, n, "input")
		}
	}
	for _, s := range p.room.DescribeSystems() {
		g.place(node{systemKind, s.Name})
	}
	for _, stream := range p.db.Hub().DescribeStreams() {
		for _, actor := range stream.Actors {
			listen(stream.Name, node{systemKind, actor}, "trigger")
		}
	}
	if p.recording != nil {
		p.drawWrites(g, senders, derived)
	}
	return g, nil
}

func termType(clause groups.Clause) string {
	switch {
	case clause.Negated:
		return "none"
	case len(clause.Components) > 1:
		return "any"
	default:
		return "all"
	}
}

// drawWrites adds what each system was seen to write or publish in the recording,
// since systems do not declare that.
func (p *probe) drawWrites(g *picture, senders senders, derived map[string]bool) {
	actors := map[core.SpanID]string{}
	drawn := map[[2]string]bool{}
	for _, s := range p.recording.spans {
		actor, direct := actors[s.Cause]
		if s.Type == core.SpanRun && s.Name != p.editor.Name() {
			actors[s.ID] = s.Name
			// An actor that is no node, such as a timeline's rule, writes for the system that runs it.
			if _, drawn := g.places[node{systemKind, s.Name}]; !drawn && direct {
				if _, drawn = g.places[node{systemKind, actor}]; drawn {
					actors[s.ID] = actor
				}
			}
		}
		if !direct || s.Type != core.SpanChange && s.Type != core.SpanEvent || drawn[[2]string{actor, s.Name}] {
			continue
		}
		drawn[[2]string{actor, s.Name}] = true
		for _, n := range p.writtenBy(s, senders) {
			if !derived[n.Name] {
				g.join(node{systemKind, actor}, n, "write", "")
			}
		}
	}
}

func (p *probe) writtenBy(s span, senders senders) (written []node) {
	if s.Type == core.SpanEvent {
		if kind, name, phase := senders.of(s.Name); kind == componentKind || kind == streamKind && phase == "" {
			written = append(written, node{kind, name})
		}
		return written
	}
	for c := range p.db.Components() {
		if hasTerm(s.Name, "+"+c.Name()) || hasTerm(s.Name, "-"+c.Name()) {
			written = append(written, node{componentKind, c.Name()})
		}
	}
	return written
}

// hasTerm takes the name of a change, such as "edit +Position -Stunned".
func hasTerm(change, term string) bool { return strings.Contains(change+" ", " "+term+" ") }
