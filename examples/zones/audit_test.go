package main

import (
	"context"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/zones/travel"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

func connectWith(t testing.TB, args ...string) (context.Context, *realm) {
	s, err := parseFlags(args, io.Discard)
	require.NoError(t, err)
	r, err := connect(s, quiet())
	require.NoError(t, err)
	t.Cleanup(r.close)
	ctx, cancel := context.WithTimeout(t.Context(), patience())
	t.Cleanup(cancel)
	return ctx, r
}

// A scene is the first zone, which has one traveller.
type scene struct {
	zone
	db             *database.DB
	tree           *relations.Hierarchy
	traveller, bag core.Key
}

func TestTheAuditFindsWhatIsWrong(t *testing.T) {
	for name, test := range map[string]struct {
		tamper func(scene) error
		want   count
	}{
		"a traveller on its way": {func(s scene) error { return s.gate.Send(s.traveller, "zone-1") }, count{handOffs: 1}},
		"a lost traveller":       {func(s scene) error { s.db.Destroy(s.traveller); return nil }, count{lost: 3}},
		"a lost bag":             {func(s scene) error { s.db.Destroy(s.bag); return nil }, count{lost: 1}},
		"a second bag":           {func(s scene) error { s.tree.Clone(s.bag); return nil }, count{duplicated: 1}},
		"a bag sent by itself":   {func(s scene) error { return s.gate.Send(s.bag, "zone-1") }, count{lost: 1, duplicated: 1}},
		"a copy in another zone": {func(s scene) error { return s.sendCopies(1) }, count{handOffs: 1, duplicated: 3}},
		"a copy that is refused": {func(s scene) error { return s.sendCopies(2) }, count{handOffs: 1, duplicated: 4}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, r := connectWith(t, "-zones=2", "-travellers=1")
			node, err := r.join(ctx)
			require.NoError(t, err)
			defer node.Close()
			require.NoError(t, r.found(ctx, node, 1))
			var s scene
			s.room, err = r.open(ctx, node, 0, populating(r.Plan, 0), fx.Populate(&s.db, &s.tree, &s.gate))
			require.NoError(t, err)
			_, err = app.Call(ctx, s.room, func() (struct{}, error) {
				for key := range s.db.All() {
					if parent, ok := s.tree.Parent(key); ok {
						s.traveller, s.bag = parent, key
					}
				}
				return struct{}{}, test.tamper(s)
			})
			require.NoError(t, err)
			require.NoError(t, node.Close())

			found, err := r.audit(ctx)
			require.NoError(t, err)
			assert.Equal(t, test.want, found)
			assert.Equal(t, found.lost+found.duplicated > 0, found.verdict(0) != nil)
			assert.Error(t, found.verdict(2), "too few hand-offs")
		})
	}
}

// sendCopies sends the traveller away, and brings it back from bytes, so many times.
func (s scene) sendCopies(copies int) error {
	parcel, err := s.gate.Saver().Export(slices.Collect(s.tree.Subtree(s.traveller)))
	for keys := []core.Key{s.traveller}; copies > 0 && err == nil; copies-- {
		if err = s.gate.Send(keys[0], travel.ZoneName(1)); err == nil {
			keys, err = s.gate.Saver().Import(parcel)
		}
	}
	return err
}
