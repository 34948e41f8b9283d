package database_test

import (
	"fmt"
	"log"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Derived state catches up before logic runs, and follows a rewind with no code of its own.
func ExampleJob() {
	db := database.New()
	health := database.Register[Health](db)

	// Derived state: how many entities are wounded.
	wounded := 0
	recount := db.NewJob("wounded", database.StageAggregate, func() {
		wounded = 0
		for key := range db.All() {
			if h, ok := health.Get(key); ok && h < 10 {
				wounded++
			}
		}
	})
	health.Events().Subscribe(func(database.ValueEvent[Health]) { recount.Request() }, core.Derived())

	// Logic, which reads it.
	database.SubscribeRuns(health, func(run database.Run[Health]) {
		fmt.Println(run.Origin, run.Values, "wounded:", wounded)
	})
	db.History().Subscribe(func(e database.HistoryEvent) { fmt.Println(e.Reason, e.Step) })

	db.SpawnMany(3, health.OfEach([]Health{12, 14, 30}))
	db.Settle()
	journal, _ := db.NewJournal()
	if err := journal.IncludeAll(); err != nil {
		log.Fatal(err)
	}
	before := journal.Checkpoint()

	for _, values := range health.Columns() {
		for i := range values {
			values[i] -= 5
		}
	}
	db.Settle()

	if err := journal.Rewind(before); err != nil {
		log.Fatal(err)
	}
	db.Settle()
	// Output:
	// live [7 9 25] wounded: 2
	// rewind changing
	// rewind replaced
	// rewound [12 14 30] wounded: 0
	// rewind settled
}

func ExampleReader() {
	db := database.New()
	health := database.Register[Health](db)
	keys := make([]core.Key, 3)
	db.SpawnInto(keys, health.Of(10))

	reader := db.NewReader(health)
	defer reader.Close()
	fmt.Println("at first:", len(reader.Read().Spawned), "spawned")

	health.Set(keys[0], 9)
	health.Set(keys[0], 8)
	db.Destroy(keys[2])

	changes := reader.Read()
	fmt.Println("destroyed:", changes.Destroyed)
	for _, rows := range changes.Components[0].Written {
		fmt.Println("written:", rows.Keys(), health.Peek(rows))
	}
	// Output:
	// at first: 3 spawned
	// destroyed: [1-2-0]
	// written: [1-0-0] [8]
}

func ExampleComponent_Update() {
	db := database.New()
	poison := database.Register[Poison](db)
	victim := db.Spawn()

	for range db.All() {
		poison.Update(victim, func(p *Poison) { *p++ })
		poison.Update(victim, func(p *Poison) { *p++ })
	}
	fmt.Println(poison.Get(victim))
	// Output: 2 true
}

func ExampleDB_Together() {
	type Partner struct{ core.Key }
	db := database.New()
	partner := database.Register[Partner](db)
	partner.Added().Subscribe(func(e database.ValueEvent[Partner]) { fmt.Println(partner.Has(e.Value.Key)) })

	db.Together(func() {
		first := db.Spawn()
		second := db.Spawn(partner.Of(Partner{first}))
		partner.Set(first, Partner{second})
	})
	// Output:
	// true
	// true
}
