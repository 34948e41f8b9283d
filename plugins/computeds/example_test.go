package computeds_test

import (
	"context"
	"fmt"
	"path"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

type File struct {
	Path string
	Size int64
}

// Disk usage: a total, totals by extension, and the largest files.
func Example() {
	db := database.New()
	file := database.Register[File](db)
	files := groups.New(db, groups.With(file))

	sizes := computeds.Map(files, file, func(f File) int64 { return f.Size })
	extensions := computeds.Map(files, file, func(f File) string { return path.Ext(f.Path) })
	total := computeds.Sum(sizes)
	byExtension := computeds.SumBy(extensions, sizes)
	largest := computeds.Top(sizes, 2, computeds.Descending)

	db.Spawn(file.Of(File{"main.go", 300}))
	db.Spawn(file.Of(File{"README.md", 200}))
	key := db.Spawn(file.Of(File{"doc.go", 100}))
	file.Set(key, File{"doc.go", 400})
	db.Settle()

	fmt.Println("total", total.Get())
	for extension, size := range byExtension.All() {
		fmt.Println(extension, size)
	}
	for key := range largest.All() {
		f, _ := file.Get(key)
		fmt.Println(f.Path)
	}
	// Output:
	// total 900
	// .go 700
	// .md 200
	// doc.go
	// main.go
}

func ExampleNew() {
	db := database.New()

	width := computeds.NewProperty(db, 2)
	height := computeds.NewProperty(db, 3)
	area := computeds.New(db, func() int { return width.Get() * height.Get() })
	area.Stream().Subscribe(func(a int) { fmt.Println(a) }) // prints 6

	width.Set(3)
	height.Set(2)
	db.Settle() // prints nothing: the area is the same

	width.Set(10)
	db.Settle() // prints 20
	// Output:
	// 6
	// 20
}

func ExampleRefreshOn() {
	db := database.New()
	entities := computeds.New(db, db.Count, computeds.RefreshOn(db.Added()), computeds.RefreshOn(db.Removed()))
	fmt.Println(entities.Get())
	db.Spawn()
	fmt.Println(entities.Get())
	// Output:
	// 0
	// 1
}

func ExampleValue_Stream() {
	db := database.New()
	count := computeds.Count(groups.New(db))

	crowded := count.Stream().Observe(context.Background()).Filter(func(n any) bool { return n.(int) > 1 })

	for range 3 {
		db.Spawn()
		db.Settle()
	}
	db.Close()
	for item := range crowded.Observe() {
		fmt.Println(item.V)
	}
	// Output:
	// 2
	// 3
}

func ExampleFold() {
	db := database.New()
	score := database.Register[Score](db)
	points := computeds.Map(groups.New(db), score, func(s Score) int { return int(s) })

	type tally struct{ sum, count int }
	all := computeds.Fold(points, tally{},
		func(t tally, p int) tally { return tally{t.sum + p, t.count + 1} },
		func(t tally, p int) tally { return tally{t.sum - p, t.count - 1} })

	db.SpawnMany(3, score.OfEach([]Score{1, 2, 6}))
	fmt.Println(all.Get().sum/all.Get().count, computeds.Max(points).Get().Value)
	// Output: 3 6
}

func ExampleMap() {
	db := database.New()
	file := database.Register[File](db)
	paths := computeds.Map(groups.New(db), file, func(f File) string { return f.Path })

	paths.Stream().Subscribe(func(d computeds.Diff[core.Key, string]) {
		fmt.Printf("%v %q %q\n", d.Type, d.Old, d.New)
	})

	key := db.Spawn(file.Of(File{Path: "draft"}))
	file.Set(key, File{Path: "final"})
	db.Settle()
	db.Destroy(key)
	// Output:
	// added "" "draft"
	// changed "draft" "final"
	// removed "final" ""
}

func ExampleFilter() {
	db := database.New()
	file := database.Register[File](db)
	files := groups.New(db, groups.With(file))
	db.Spawn(file.Of(File{"notes.txt", 500}))

	limit := computeds.NewProperty(db, int64(1000))
	large := computeds.Filter(files, file, func(f File) bool { return f.Size > limit.Get() })

	fmt.Println(large.Count())
	limit.Set(100)
	db.Settle()
	fmt.Println(large.Count())
	// Output:
	// 0
	// 1
}

// A leaderboard.
func ExampleTop() {
	db := database.New()
	score := database.Register[Score](db)
	players := groups.New(db, groups.With(score))
	db.SpawnMany(4, score.OfEach([]Score{10, 40, 30, 20}))

	points := computeds.Map(players, score, func(s Score) int { return int(s) })
	leaders := computeds.Top(points, 2, computeds.Descending)
	leaders.List().Stream().Subscribe(func(board computeds.List[int]) {
		fmt.Println(board[0].Value, board[1].Value)
	})

	db.Spawn(score.Of(5))
	db.Settle()
	db.Spawn(score.Of(35))
	db.Settle()
	// Output:
	// 40 30
	// 40 35
}

func ExampleNewUniqueIndex() {
	db := database.New()
	file := database.Register[File](db)
	files := groups.New(db, groups.With(file))

	byPath := computeds.NewUniqueIndex(computeds.Map(files, file, func(f File) string { return f.Path }))
	db.Spawn(file.Of(File{"main.go", 300}))
	key, ok := byPath.Get("main.go")

	f, _ := file.Get(key)
	fmt.Println(f.Size, ok)
	// Output: 300 true
}

func ExampleDerive() {
	type (
		Mass     float64
		Speed    float64
		Momentum float64
	)
	db := database.New()
	mass, speed, momentum := database.Register[Mass](db), database.Register[Speed](db), database.Register[Momentum](db)
	bodies := groups.New(db, groups.With(mass, speed))

	computeds.Derive(momentum, computeds.Map2(bodies, mass, speed, func(m Mass, s Speed) Momentum {
		return Momentum(m) * Momentum(s)
	}))

	key := db.Spawn(mass.Of(2), speed.Of(3))
	fmt.Println(momentum.Get(key))
	speed.Remove(key)
	fmt.Println(momentum.Get(key))
	// Output:
	// 6 true
	// 0 false
}
