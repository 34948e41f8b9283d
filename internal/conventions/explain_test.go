package conventions

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// Package app cannot import the plugins, and so knows them only by how they print.
func TestAFailedStartNamesThePluginToListOrToBlame(t *testing.T) {
	for want, option := range map[string]fx.Option{
		"list transforms.Plugin2D":           fx.Invoke(func(*transforms.Space2D) {}),
		"list app.Provide(relations.One[T])": fx.Invoke(func(*relations.Relation[int]) {}),
		`app: plugin "snapshots" failed: `:   snapshots.Plugin(nil),
	} {
		_, err := app.Open(t.Context(), app.Logger(slog.New(slog.DiscardHandler)), option)
		assert.ErrorContains(t, err, want)
	}
}
