package web

import (
	"encoding/json"
	"net/http"
	"sync"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// A playerList answers on any goroutine, and never waits for the loop.
type playerList struct {
	mirror *groups.Mirror
	names  sync.Map // by key: a mirror holds no values
}

func newPlayerList(scope *app.Scope, pilot *database.Component[ships.Pilot], owner *database.Component[replication.Owner]) *playerList {
	l := &playerList{mirror: groups.NewMirror(scope.Context(), pilot.DB(), groups.With(owner))}
	scope.Defer(pilot.Added().Subscribe(func(e database.ValueEvent[ships.Pilot]) { l.names.Store(e.Key, e.Value.Name) }))
	scope.Defer(pilot.Removed().Subscribe(func(e database.ValueEvent[ships.Pilot]) { l.names.Delete(e.Key) }))
	return l
}

func (l *playerList) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	type player struct {
		Key  core.Key `json:"key"`
		Name any      `json:"name"`
	}
	players := []player{}
	for _, key := range l.mirror.Keys() {
		if name, ok := l.names.Load(key); ok {
			players = append(players, player{key, name})
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(players) // it fails only if the client has gone
}
