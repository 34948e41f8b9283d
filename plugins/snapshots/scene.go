package snapshots

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/scenes"
)

// A Scene is prefabs and entities that were read from JSON, and checked against one
// world's components. It belongs to the goroutine that owns that world.
type Scene struct {
	db      *database.DB
	options scenes.Options
	content *scenes.Scene
	files   *scenes.Files        // that content was read from
	load    func() *scenes.Files // reads them again; nil if they came from an io.Reader
}

// A PrefabName is a field that names a prefab, as an entry of a loot table does. A scene is
// refused if it has no such prefab. The empty name is none. It is saved as the string that it is.
//
// A field of another string type says the same with the tag `snapshots:"prefab"`.
type PrefabName string

// ScenePrefab marks the type as a prefab's name. Any string type may have this method.
func (PrefabName) ScenePrefab() {}

// ReadScene reads a scene, whose components and relations must have been registered and whose
// kinds declared. It changes nothing in the world. The text is JSON, with comments and
// trailing commas:
//
//	{
//	  "prefabs": {"orc": {"components": {"Health": {"points": 10}}, "children": [{"prefab": "sword"}]}, "sword": {}},
//	  "entities": [
//	    {"id": "gate", "components": {"Position": {"x": 4}}},
//	    {"prefab": "orc", "components": {"Guard": {"post": "gate"}}}, // the gate's guard
//	  ],
//	}
//
// The error lists up to 50 mistakes, each with its line and column. What is allowed but probably
// wrong, such as a key that is no entity's id, goes to the world's error handler.
// docs/scenes.md has the whole format, and its limits.
//
// Of the options, it heeds [Drop] and [Logger].
func ReadScene(db *database.DB, r io.Reader, options ...Option) (*Scene, error) {
	return newScene(db, scenes.FromReader(r), nil, options)
}

// ReadSceneFS is [ReadScene] for files that refer to each other's prefabs and entities. name is
// a file or a folder in fsys, or "." for all of it. A folder stands for the .json and .jsonc files
// in and below it, and a file may name more with "include".
//
//	scene, err := snapshots.ReadSceneFS(db, os.DirFS("data"), "levels/cave.json")
//
// Neither an include nor a symbolic link can lead out of fsys.
func ReadSceneFS(db *database.DB, fsys fs.FS, name string, options ...Option) (*Scene, error) {
	load := func() *scenes.Files { return scenes.FromFS(fsys, name) }
	return newScene(db, load(), load, options)
}

func newScene(db *database.DB, files *scenes.Files, load func() *scenes.Files, options []Option) (*Scene, error) {
	c := configure(options)
	s := &Scene{db: db, options: scenes.Options{Dropped: c.dropped, Log: c.log}, load: load}
	if c.err != nil {
		return nil, sceneError("read", c.err)
	}
	if err := s.read(files); err != nil {
		return nil, sceneError("read", err)
	}
	return s, nil
}

// read changes nothing if it fails.
func (s *Scene) read(files *scenes.Files) error {
	content, err := scenes.Read(s.db, files, s.options)
	if err == nil {
		s.content, s.files = content, files
	}
	return err
}

func sceneError(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("snapshots: cannot %s the scene: %w", verb, err)
}

var errNoFiles = errors.New("it came from an io.Reader: read it with ReadSceneFS")

// Reload reads the files of a scene from [ReadSceneFS] again. If they have a mistake, it returns
// that, and the scene stays as it was.
//
// Entities that have been spawned do not change, and neither does a prefab that [Scene.Prefab] has
// returned. So ask for a prefab each time you spawn it, which costs one look-up in a map.
func (s *Scene) Reload() error {
	if s.load == nil {
		return sceneError("reload", errNoFiles)
	}
	return sceneError("reload", s.read(s.load()))
}

// quietTime is how long files must stay the same before [Scene.Watch] reloads them.
const quietTime = 100 * time.Millisecond

// Watch returns the logic of a system that reloads the scene when its files change; see
// [Scene.Reload]. Another goroutine reads them once in each period of wall-clock time. It takes a change once
// the files have stayed the same for a tenth of a second, so as not to catch one half written. A mistake goes to
// the room's error handler, once. After a reload that succeeds, the system calls reloaded, which may be nil.
//
//	err := room.Add("reload", scene.Watch(time.Second, nil))
func (s *Scene) Watch(period time.Duration, reloaded func()) app.Logic {
	return app.Logic{Start: func(scope *app.Scope) error {
		switch {
		case s.load == nil:
			return sceneError("watch", errNoFiles)
		case period <= 0:
			return sceneError("watch", fmt.Errorf("the period is %v, and must be positive", period))
		case scope.Room().Replaying():
			return nil
		}
		ctx, room, last := scope.Context(), scope.Room(), s.files
		apply := func(files *scenes.Files) {
			if ctx.Err() != nil {
				return
			}
			if err := s.read(files); err != nil {
				scope.Report(sceneError("reload", err))
			} else if reloaded != nil {
				reloaded()
			}
		}
		var poller sync.WaitGroup
		scope.Defer(poller.Wait)
		poller.Go(func() {
			for ticks := time.Tick(period); ; {
				select {
				case <-ctx.Done():
					return
				case <-ticks:
				}
				if !last.Outdated() {
					continue
				}
				// An editor may empty a file before it writes it, so what was read must stay so for a moment.
				files := s.load()
				select {
				case <-ctx.Done():
					return
				case <-time.After(quietTime):
				}
				if !files.Outdated() && room.Post(func() { apply(files) }) == nil { // else the next period tries again
					last = files
				}
			}
		})
		return nil
	}}
}

// Prefabs returns the names of the scene's prefabs, sorted.
func (s *Scene) Prefabs() []string { return s.content.PrefabNames() }

// Prefab returns one of the scene's prefabs. It fails if there is none of that name,
// or as [database.DB.NewPrefab] does.
//
// An entity that is spawned from a prefab with children gets them in a second change, right after
// its own. Its components and links that refer to them or to itself come in that change too, unless
// the spawn has given it those.
func (s *Scene) Prefab(name string) (*database.Prefab, error) {
	prefab, err := s.content.Prefab(name)
	if err != nil {
		return nil, fmt.Errorf("snapshots: %w", err)
	}
	return prefab, nil
}

// PrefabValue returns a copy of the value that one of a scene's prefabs gives a component, without
// spawning it. It reports false if there is no such prefab, or if that lacks the component. A key
// that refers to one of the prefab's own entities is zero.
//
//	price, forSale := snapshots.PrefabValue(scene, "sword", prices)
func PrefabValue[T any](s *Scene, prefab string, component *database.Component[T]) (T, bool) {
	value, ok := s.content.PrefabValue(prefab, component)
	typed, _ := value.(T)
	return typed, ok
}

// Spawn spawns the scene's entities as one live change, and returns the keys of those that have ids.
// A child that comes from a prefab is listed by its path, such as "chief/sword". All of them are in place
// before any subscriber runs. It may be called again for another copy. If a name is taken, it fails, and
// nobody hears of any entity.
func (s *Scene) Spawn() (map[string]core.Key, error) {
	keys, err := s.content.Spawn()
	return keys, sceneError("spawn", err)
}

// WriteScene writes the world's entities as a scene, one to a line, with their keys as ids. It leaves
// out [database.Unsaved] entities, and components that are [Transient] or derived. It refuses
// components that cannot be saved.
//
// It is for reading, comparing and editing. Only a snapshot has the free slots and
// plugins' states that a run needs to go on exactly.
func WriteScene(w io.Writer, db *database.DB, options ...Option) error {
	c := newCatalog(db, options)
	if err := c.update(); err != nil {
		return sceneError("write", err)
	}
	return sceneError("write", scenes.Write(w, db, c.skips))
}

// WriteSceneSchema writes a JSON Schema (draft 7) of the scenes that a world can read, with which
// an editor completes and checks them. A file names it with "$schema". The schema checks the names and
// types of components and fields; ids and prefabs' names are checked only when the scene is read.
//
// Of the options, it heeds [Drop].
func WriteSceneSchema(w io.Writer, db *database.DB, options ...Option) error {
	c := configure(options)
	if c.err == nil {
		c.err = scenes.WriteSchema(w, db, c.dropped)
	}
	return sceneError("write the schema of", c.err)
}
