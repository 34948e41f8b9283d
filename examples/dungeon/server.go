package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/examples/dungeon/game"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/commits/postgres"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

//go:embed page
var files embed.FS

// serve runs the game until ctx is done, or a room that it cannot do without has stopped. The first line that it prints ends in its URL.
func serve(ctx context.Context, s settings, stdout io.Writer) (err error) {
	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		return err
	}
	defer listener.Close()
	store, closeStore, err := openStore(ctx, s)
	if err != nil {
		return err
	}
	defer closeStore()

	rooms := app.NewRooms()
	defer func() { err = errors.Join(err, rooms.Close()) }()
	accounts, err := game.OpenAccounts(ctx, rooms, store, s.rounds)
	if err != nil {
		return err
	}
	log := commits.Plugin(store, commits.SnapshotOnly[game.Position]())
	caves, err := app.NewMatchmaker(rooms, "cave", app.MatchLimits{Seats: game.PartySize, Rooms: 64, Idle: time.Minute}, game.Cave, log, fx.Supply(accounts))
	if err != nil {
		return err
	}
	town, err := rooms.Open(ctx, game.TownName, game.Town, log, fx.Supply(accounts, caves))
	if err != nil {
		return err
	}
	page, err := fs.Sub(files, "page")
	if err != nil {
		return err
	}
	townServer, _ := app.ServiceOf[*replication.Server](town)
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(page))
	mux.Handle("/play/"+game.TownName, townServer)
	mux.Handle("/play/{cave}", replication.Match(caves))

	web, ended := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, make(chan error, 3)
	defer web.Close()
	for _, room := range rooms.List() { // the accounts and the town
		go func() {
			<-room.Done()
			ended <- room.Err()
		}()
	}
	go func() { ended <- web.Serve(listener) }()
	fmt.Fprintf(stdout, "The dungeon is at http://%s\n", listener.Addr())
	select {
	case <-ctx.Done():
		return nil
	case err := <-ended:
		return err
	}
}

func openStore(ctx context.Context, s settings) (_ commits.Store, closeStore func(), _ error) {
	switch {
	case s.postgres != "":
		store, err := postgres.Connect(ctx, s.postgres)
		if err != nil {
			return nil, nil, err
		}
		return store, store.Close, nil
	case s.nats != "":
		conn, err := cluster.Connect(s.nats)
		if err != nil {
			return nil, nil, err
		}
		node, err := cluster.Join(ctx, conn, cluster.Namespace("dungeon"))
		if err != nil {
			conn.Close()
			return nil, nil, err
		}
		return node.Store(), func() { _ = node.Close(); conn.Close() }, nil
	default:
		return bolt.File(filepath.Join(s.data, "dungeon.db")), func() {}, nil
	}
}
