package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// ErrBusy says that the lobby is at one of its limits.
var ErrBusy = errors.New("the lobby is full: try again later")

// Config is how a lobby is set up.
type Config struct {
	Dir                string
	Wait, Turn         time.Duration // see Nim
	Tables, Spectators int           // the most at once
}

// A Lobby keeps a room for each table. Its methods are safe on any goroutine.
type Lobby struct {
	config   Config
	oldSaves *snapshots.Directory // where a lobby without a commit log kept its tables
	rooms    *app.Rooms
	opening  sync.Mutex    // so that two requests cannot both take the last table
	audience chan struct{} // has an item for each spectator
}

// OpenLobby opens a lobby, with the tables that were saved.
func OpenLobby(ctx context.Context, config Config) (*Lobby, error) {
	if config.Wait <= 0 || config.Turn <= 0 || config.Tables <= 0 || config.Spectators <= 0 {
		return nil, errors.New("the lobby's times and limits must be positive")
	}
	l := &Lobby{config: config, oldSaves: snapshots.Dir(config.Dir), audience: make(chan struct{}, config.Spectators)}
	l.rooms = app.NewRooms(
		app.OnDemand(),
		Nim(config.Wait, config.Turn),
		commits.PluginFrom(l.storeOf, commits.From(l.oldSaves)),
		app.System("clear", l.newClear, app.In(app.Output)),
	)
	saved, err := l.savedTables(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range saved {
		if _, err := l.rooms.Open(ctx, id); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return l, nil
}

// logFile is the name of the commit log in a table's folder. With a file each, tables do not wait for each other's syncs.
const logFile = "commits.db"

func (l *Lobby) pathOf(id string) string { return filepath.Join(l.config.Dir, id, logFile) }

func (l *Lobby) storeOf(room *app.Room) commits.Store { return bolt.File(l.pathOf(room.Name())) }

func (l *Lobby) savedTables(ctx context.Context) ([]string, error) {
	ids, oldErr := l.oldSaves.Worlds(ctx)
	logs, err := fs.Glob(os.DirFS(l.config.Dir), "*/"+logFile)
	for _, log := range logs {
		ids = append(ids, path.Dir(log))
	}
	slices.Sort(ids)
	return slices.Compact(ids), errors.Join(oldErr, err)
}

// deleteTable deletes the old save first. Without the log, that would bring the table back.
func (l *Lobby) deleteTable(id string) error {
	if err := l.oldSaves.Delete(context.Background(), id); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Dir(l.pathOf(id)))
}

// NewTable opens a table, and returns its id.
func (l *Lobby) NewTable(ctx context.Context) (id string, err error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	if len(l.rooms.List()) >= l.config.Tables {
		return "", ErrBusy
	}
	id = strings.ToLower(rand.Text())
	if _, err := l.rooms.Open(ctx, id); err != nil {
		return "", err
	}
	return id, nil
}

// Close saves and stops every table, which also ends what spectators hear.
func (l *Lobby) Close() error { return l.rooms.Close() }

// newClear stops a table whose game is over, and deletes its saves.
func (l *Lobby) newClear(room *app.Room, g *Game) app.Logic {
	return app.Logic{
		Run: func(core.Step) {
			if g.Over() {
				room.Stop()
			}
		},
		Stop: func() { // after the last save
			if g.Over() {
				room.Fail(l.deleteTable(room.Name()))
			}
		},
	}
}

// ErrNoTable says that a table never existed, or has closed.
var ErrNoTable = errors.New("no such table")

// At runs fn on a table's loop, and returns its answer once what it did is on disk.
func (l *Lobby) At(ctx context.Context, id string, fn func(*Game) error) error {
	room, ok := l.rooms.Get(id)
	if !ok {
		return ErrNoTable
	}
	game, _ := app.ServiceOf[*Game](room)
	log, _ := app.ServiceOf[*commits.Log](room)
	err := log.Do(ctx, func() error { return fn(game) })
	if errors.Is(err, app.ErrStopped) && room.Err() == nil { // it closed, and did not crash
		return ErrNoTable
	}
	return err
}
