// Package replay records a room, and runs it again exactly.
//
// A run repeats if its inputs do. So a recording is a snapshot of the world, and then each tick's length and
// whatever came from outside in it. It also has a checksum of each value that changed, by which a replay that
// goes differently names the first tick, entity and component that differ.
//
//	app.New(game.Plugin, replay.Record("crash.rec", replay.Last(5*time.Minute)))
//
//	apptest.Replay(t, replay.File("testdata/crash.rec"), game.Plugin)
//
// # By task
//
//   - Record everything to a file: [Record].
//   - Keep the last minutes, and write them when the room fails or when asked: [Last], [Recorder.Save].
//   - Replay in a test: [File].
//   - Replay by steps, and seek: [File.Load], [Recording.Open], [Player].
//   - Find out why a run differs: [Difference].
//   - Have your own input recorded: [app.Command], [app.Inlet].
package replay
