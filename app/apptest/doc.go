// Package apptest tests plugins, as fxtest does fx modules. What goes wrong fails
// the test, so there are no errors to check.
//
//	func TestPoisonKills(t *testing.T) {
//		room := apptest.Start(t, Poison)
//		health := database.Register[Health](room.DB())
//		deaths := apptest.Record(t, app.BusOf[Died](room.DB()).Stream())
//
//		victim := room.DB().Spawn(health.Of(3))
//		room.Tick(3)
//		deaths.Expect(Died{victim})
//	}
//
// # By task
//
//   - Start plugins: [Start].
//   - Pass time, without waiting for it: [Room.Tick], [Room.Pass], [Room.Await].
//   - Expect the room to end or fail: [Room.ExpectStop].
//   - Assert on a stream or an RxGo pipeline: [Record], [Collect].
//   - Check that two runs agree: [Agree].
//   - Make a test of a recorded room: [Replay].
//   - Put a bad network between a client and a server: [NewRelay].
//   - Fail on leaked goroutines: [CheckLeaks].
//
// # Pipelines
//
// RxGo's operators run on goroutines and read the real clock. Start a room inside
// [testing/synctest.Test] and they keep step with it: they come to rest before and
// after each tick, and their clock moves as the room's does.
package apptest
