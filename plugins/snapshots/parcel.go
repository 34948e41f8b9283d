package snapshots

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Export is [database.DB.Export] to bytes, for a world in another process. They hold
// components as a snapshot does, without the transient ones. Unlike a saver's other
// methods, it and [Saver.Import] may be called inside a loop or a callback.
func (s *Saver) Export(keys []core.Key) ([]byte, error) { return s.catalog.export(keys, nil) }

// Export is like [Saver.Export], for a parcel that becomes the only copy of its entities and may outlive the program. So it fails if
// they have dormant components, which a parcel cannot hold. It also records which plugins own the components, so that [Drop] of a plugin's
// name applies to the import.
func (r *Recorder) Export(keys []core.Key) ([]byte, error) {
	if err := provenanceOf(r.catalog.db).dormant.checkNoneOf(r.catalog.db, keys); err != nil {
		return nil, fmt.Errorf("snapshots: cannot export: %w", err)
	}
	if r.plugins == nil { // there is no base yet
		r.plugins = app.DescribePlugins(r.catalog.db)
	}
	return r.catalog.export(keys, r.plugins)
}

func (c *catalog) export(keys []core.Key, plugins []app.PluginInfo) ([]byte, error) {
	if err := c.update(); err != nil {
		return nil, fmt.Errorf("snapshots: cannot export: %w", err)
	}
	parcel, err := c.db.Export(keys, database.Skip(c.skips))
	if err != nil {
		return nil, err
	}
	copied := capture{image: database.Image{Tables: parcel.Tables, Names: parcel.Names}, entries: c.entries, limit: c.limit, plugins: plugins}
	data, err := copied.encode(parcelMagic)
	if err != nil {
		return nil, fmt.Errorf("snapshots: cannot export: %w", err)
	}
	return data, nil
}

// Import is [database.DB.Import] for the bytes of [Saver.Export]. It reads components
// as a load does, by their names and with the saver's migrations. All the entities
// are in place before any subscriber runs. If it fails, it spawns nothing.
func (s *Saver) Import(data []byte) ([]core.Key, error) { return s.catalog.importParcel(data) }

// Import is like [Saver.Import].
func (r *Recorder) Import(data []byte) ([]core.Key, error) { return r.catalog.importParcel(data) }

func (c *catalog) importParcel(data []byte) ([]core.Key, error) {
	parcel, err := c.parcel(data)
	if err != nil {
		return nil, fmt.Errorf("snapshots: cannot import: %w", err)
	}
	return c.db.Import(parcel)
}

func (c *catalog) parcel(data []byte) (*database.Parcel, error) {
	if err := c.update(); err != nil {
		return nil, err
	}
	d, err := unseal(data, parcelMagic)
	if err != nil {
		return nil, err
	}
	stored := takeOwners(d)
	if len(d.Sparse)+len(d.Free)+len(d.Retired)+len(d.States) > 0 {
		return nil, corrupt("it has parts that only a whole world has")
	}
	image, err := c.image(d)
	if err = errors.Join(c.checkParcel(d, stored), err); err != nil {
		return nil, err
	}
	return &database.Parcel{Tables: image.Tables, Names: image.Names}, nil
}
