package modeltest

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type realReader struct{ *database.Reader }

func (w *realWorld) newReader(components []component) changeReader {
	return realReader{w.db.NewReader(w.untyped(components)...)}
}

func (r realReader) close() { r.Close() }

func (r realReader) read() difference {
	changes := r.Read()
	d := difference{Spawned: sorted(changes.Spawned), Destroyed: sorted(changes.Destroyed)}
	for _, c := range changes.Components {
		var written []core.Key
		for _, rows := range c.Written {
			written = append(written, rows.Keys()...)
		}
		d.Components = append(d.Components, componentDifference{sorted(c.Added), sorted(c.Removed), sorted(written)})
	}
	return d
}
