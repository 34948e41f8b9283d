package web

import (
	"math"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/arena/feed"
	"github.com/shoal-ecs/shoal/examples/arena/space"
)

// A frame is all that one player sees. It stands alone, so any may be skipped.
type frame struct {
	Time    float64     `json:"time"` // in seconds
	Rim     float64     `json:"rim"`
	You     core.Key    `json:"you"`
	Points  int         `json:"points"` // yours, which the leaders may not include
	Ships   []ship      `json:"ships,omitempty"`
	Shots   []shot      `json:"shots,omitempty"`
	Bodies  []body      `json:"bodies,omitempty"`
	Leaders []leader    `json:"leaders,omitempty"`
	News    []feed.Line `json:"news,omitempty"`
}

type place struct {
	Key core.Key `json:"key"`
	X   float64  `json:"x"`
	Y   float64  `json:"y"`
}

func locate(key core.Key, p *space.Position) place { return place{key, short(p.X), short(p.Y)} }

type ship struct {
	place
	Name    string  `json:"name"`
	Heading float64 `json:"heading"`
	Health  float64 `json:"health"` // from 0 to 1
	Thrust  bool    `json:"thrust,omitempty"`
	Shield  bool    `json:"shield,omitempty"`
	Wreck   float64 `json:"wreck,omitempty"` // seconds until it is launched again
}

type shot struct {
	place
	Heading float64  `json:"heading"`
	By      core.Key `json:"by"`
}

type body struct {
	place
	Radius float64 `json:"r"`
}

type leader struct {
	Key    core.Key `json:"key"`
	Name   string   `json:"name"`
	Points int      `json:"points"`
}

// short drops the digits that no screen would show.
func short(v float64) float64 { return math.Round(v*100) / 100 }
