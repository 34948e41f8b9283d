package timeline_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

type (
	Vec  [2]float64 // or mgl64.Vec2
	Body struct {
		Path   timeline.Vector[Vec]
		Radius float64
	}
	Shot   struct{}
	Shield struct{ Charge timeline.Scalar }
	Tank   struct{ Level timeline.Scalar }
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A shield recharges with no system to step it.
func Example() {
	db := database.New()
	line, shield := timeline.Of(db), database.Register[Shield](db)

	_, err := line.Add(timeline.Rule{
		Name: "recharged",
		For:  timeline.Cases(groups.New(db, groups.With(shield))),
		Predict: func(c *timeline.Case) timeline.Prediction {
			s, _ := timeline.Read(c, 0, shield)
			return s.Charge.Above(timeline.Constant(100))
		},
		Begin: func(e timeline.Event) {
			shield.Set(e.Key(0), Shield{timeline.Constant(100)})
			fmt.Println("full at", e.At)
		},
	})
	check(err)

	db.Spawn(shield.Of(Shield{timeline.Polynomial(line.Now(), 40, 8)})) // 40, and 8 more a second
	check(line.AdvanceTo(time.Minute))
	// Output: full at 7.500000001s
}

func ExamplePrediction() {
	ball := timeline.Motion(0, Vec{0, 0}, Vec{4, 15}, Vec{0, -5})
	high := ball.Axis(1).Above(timeline.Constant(10))
	near := ball.Within(timeline.Motion(0, Vec{8, 10}), timeline.Constant(1))

	fmt.Println(ball.At(time.Second))
	fmt.Println(high)
	fmt.Println(high.And(near).Shift(time.Minute))
	// Output:
	// [4 10]
	// [1.000000001s, 1.999999999s]
	// [1m1.82608103s, 1m1.999999999s]
}

// Mana is a type of the program's own, and says how it changes.
type Mana struct {
	Since                time.Duration
	Points, Regen, Drain float64
}

func (m Mana) Level() timeline.Scalar { return timeline.Polynomial(m.Since, m.Points, m.Regen-m.Drain) }

func ExamplePolynomial() {
	mana := Mana{Points: 30, Regen: 1, Drain: 5}
	fmt.Println(mana.Level().Above(timeline.Constant(0)))
	// Output: [-∞, 7.499999999s]
}

func newHits(db *database.DB, line *timeline.Timeline, body *database.Component[Body], shot *database.Component[Shot], shield *database.Component[Shield]) app.Logic {
	return timeline.System(timeline.Rule{
		Name: "hit",
		For:  timeline.Cases(groups.New(db, groups.With(body, shot)), groups.New(db, groups.With(body, shield))),
		Near: timeline.Grid[Vec]{Cell: 50, Body: func(c *timeline.Case) (timeline.Vector[Vec], float64) {
			b, _ := timeline.Read(c, 0, body)
			return b.Path, b.Radius
		}},
		Predict: func(c *timeline.Case) timeline.Prediction {
			shot, _ := timeline.Read(c, 0, body)
			ship, _ := timeline.Read(c, 1, body)
			return shot.Path.Within(ship.Path, timeline.Constant(shot.Radius+ship.Radius))
		},
		Begin: func(e timeline.Event) {
			db.Destroy(e.Key(0))
			s, _ := shield.Ref(e.Key(1))
			s.Charge = s.Charge.With(e.At, s.Charge.At(e.At)-30).Toward(e.At, 100, 0.5)
			fmt.Println("hit at", line.Now())
		},
	})
}

// The shot passes the ship between two ticks, and still hits.
func ExampleSystem() {
	room, err := app.Open(context.Background(), app.Manual(), timeline.Plugin, app.System("hits", newHits))
	check(err)
	defer room.Close()

	db := room.DB()
	body, shield := database.Register[Body](db), database.Register[Shield](db)
	ship := db.Spawn(body.Of(Body{timeline.Motion(0, Vec{1010, 0}), 10}), shield.Of(Shield{timeline.Constant(100)}))
	db.Spawn(body.Of(Body{Path: timeline.Motion(0, Vec{}, Vec{4000, 0})}), database.Register[Shot](db).Of(Shot{}))
	check(room.StepBy(time.Second))

	s, _ := shield.Get(ship)
	fmt.Printf("charge %.1f\n", s.Charge.At(timeline.Of(db).Now()))
	// Output:
	// hit at 250ms
	// charge 79.4
}

func ExampleField() {
	db := database.New()
	line, tank := timeline.Of(db), database.Register[Tank](db)
	upper := db.Spawn(tank.Of(Tank{timeline.Polynomial(0, 100, -2)}))
	lower := db.Spawn(tank.Of(Tank{}))

	level, err := timeline.NewField("tank.level", tank, func(t *Tank) *timeline.Scalar { return &t.Level })
	check(err)
	check(level.Follow(lower, level.Of(upper), timeline.InRate, -1)) // it gains what the other loses

	check(line.AdvanceTo(10 * time.Second))
	t, _ := tank.Ref(upper)
	t.Level = t.Level.WithRate(line.Now(), -5) // open the tap further
	check(line.AdvanceTo(20 * time.Second))

	filled, _ := tank.Get(lower)
	fmt.Println(filled.Level.At(line.Now()))
	// Output: 70
}

func ExampleTimeline_Rewind() {
	db := database.New()
	line, body := timeline.Of(db), database.Register[Body](db)
	ship := db.Spawn(body.Of(Body{Path: timeline.Motion(0, Vec{}, Vec{10, 0})}))

	check(line.Remember(5 * time.Second))
	check(line.AdvanceTo(3 * time.Second))
	db.Destroy(ship)

	seen, ok, err := timeline.Past(body, ship, 2*time.Second) // what a lagging player saw
	check(err)
	fmt.Println(seen.Path.At(2*time.Second), ok)

	check(line.Rewind(time.Second))
	fmt.Println(db.Alive(ship))
	// Output:
	// [20 0] true
	// true
}
