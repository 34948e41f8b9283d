package web

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
)

// A roster ties connections to ships. It is for the loop's goroutine.
type roster struct {
	yard    *ships.Yard
	helm    *database.Component[ships.Helm]
	members []member
}

type member struct {
	ship core.Key
	*connection
}

func newRoster(yard *ships.Yard, helm *database.Component[ships.Helm]) *roster {
	return &roster{yard: yard, helm: helm}
}

func (r *roster) join(name string, c *connection) core.Key {
	ship := r.yard.Build(name)
	r.members = append(r.members, member{ship, c})
	return ship
}

// sweep destroys the ships whose connections are over.
func (r *roster) sweep() {
	r.members = slices.DeleteFunc(r.members, func(m member) bool {
		return m.ctx.Err() != nil && r.helm.DB().Destroy(m.ship)
	})
}
