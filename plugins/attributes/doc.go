// Package attributes attaches typed values to keys of any kind: entities, and also things
// that have a key and are no entity, such as the members of a swarm or an engine's bodies.
//
//	charge, err := attributes.New[Charge](db, "game.charge")
//	charge.Set(ship, 3)
//	charge.Set(swarm.Add(place), 1)
//
// An [Attribute] is used like a component, has the same streams, and is saved and rewound with
// its world. Groups and batches do not see it, so for entities alone, use a component.
package attributes
