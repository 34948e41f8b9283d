package replication

import (
	"fmt"
	"slices"
)

// AlsoAccept lets in the clients that were built with an earlier schema, so that a release need not update
// them all at once. Those are not sent the components and events that they lack. The server's schema must have every entry
// of the earlier one, with the same name, role and fields. Give the option once for each earlier schema.
func AlsoAccept(earlier Schema) Option {
	earlier = slices.Clone(earlier)
	return func(c *config) { c.earlier = append(c.earlier, earlier) }
}

// A dialect is a schema that clients may have, and how its numbers translate to those of the server's.
type dialect struct {
	*catalog
	precisions map[string][]float64 // the server's, for the components that it has

	componentNumbers, eventNumbers []int // the client's, by the server's; -1 for what the client lacks
	inputNumbers, requestNumbers   []int // the server's, by the client's
}

// dialectsOf returns a server's dialects by fingerprint. A client that gives none gets the server's own.
func dialectsOf(server *catalog, earlier []Schema) (map[string]*dialect, error) {
	own := newDialect(server, server)
	dialects := map[string]*dialect{"": own, server.fingerprint: own}
	for _, schema := range earlier {
		client, err := schema.compile()
		if err != nil {
			return nil, fmt.Errorf("%w (in the schema of AlsoAccept)", err)
		}
		if conflict := client.missingFrom(server.all()); conflict != "" {
			return nil, fmt.Errorf("replication: the server cannot serve the schema of AlsoAccept: %s", conflict)
		}
		dialects[client.fingerprint] = newDialect(server, client)
	}
	return dialects, nil
}

func newDialect(server, client *catalog) *dialect {
	d := &dialect{
		catalog: client, precisions: map[string][]float64{},
		componentNumbers: numbersIn(client.components, server.components), eventNumbers: numbersIn(client.events, server.events),
		inputNumbers: numbersIn(server.inputs, client.inputs), requestNumbers: numbersIn(server.requests, client.requests),
	}
	for i, e := range server.components {
		if e.steps != nil && d.componentNumbers[i] >= 0 {
			d.precisions[e.name] = e.steps
		}
	}
	return d
}

// numbersIn returns where each of entries is in list, or -1.
func numbersIn[E interface{ wireName() string }](list, entries []E) []int {
	numbers := make([]int, len(entries))
	for i, e := range entries {
		numbers[i] = slices.IndexFunc(list, func(other E) bool { return other.wireName() == e.wireName() })
	}
	return numbers
}

func (e Entry) wireName() string { return e.name }
