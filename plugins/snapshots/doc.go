// Package snapshots saves a whole world, and brings it back so exactly that the run
// goes on bit for bit as if it had never stopped. It also reads scenes and prefabs
// from JSON, and writes a world as JSON.
//
// One line keeps a room in a directory. It is loaded at the start, and saved every
// minute and at shutdown:
//
//	fx.New(app.New(game.Plugin, snapshots.Plugin(snapshots.Dir("saves")))).Run()
//
// # By task
//
//   - Keep a room: [Plugin], or [Attach] without fx. Populate only a new world:
//     [Fresh].
//   - Keep a bare database: [New], [Saver.Load], [Saver.Save], [Saver.Begin]. To
//     and from bytes: [Marshal], [Unmarshal]. Only some entities: [Saver.Export], [Saver.Import].
//   - Choose where: [Dir], or a [Store] of your own.
//   - Change components between releases: [Migrate], [Drop], [database.Name]. Leave
//     one out: [Transient].
//   - Start without a plugin that a save has data of: [Dormant], [Drop].
//   - Work with JSON: [ReadScene], [ReadSceneFS], [Scene.Spawn], [Scene.Prefab], [PrefabValue],
//     [Scene.Watch], [WriteScene], [WriteSceneSchema].
//
// # What is saved
//
// A snapshot has the entities with their keys, names and order, the free slots,
// every component that is not transient, and every [database.State], such as the
// room's clock and what reactive systems are waiting on. Groups, computeds and
// views rebuild themselves, and setup logic does not run again.
//
// Nothing is lost silently. A component that cannot be saved whole stops the
// start, and so does anything stored that the program has no place for. Package
// [codec] says which types can be saved.
package snapshots
