// Package commits makes a room durable with a commit log. Each tick's changes are one atomic record, which is
// written off the loop, so the cost follows the change and not the world.
//
//	room, err := app.Open(ctx, bank, commits.Plugin(bolt.File("bank.db")))
//	log, _ := app.ServiceOf[*commits.Log](room)
//	err = log.Do(ctx, func() error { return accounts.Transfer(from, to, 10) }) // nil only once it is on disk
//
// The log holds effects and not inputs, so every system and every [app.Room.Do] is covered as it is. A room
// starts from its last snapshot and the records after it, with the same keys and the same order of rows.
// With [Travel], entities also outlive rooms. docs/commits.md and docs/travel.md are the manual.
package commits
