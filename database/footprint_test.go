package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBytesCountsWhatIsReserved(t *testing.T) {
	const key, position, page = 8, 16, 4096
	w := newWorld(t)
	w.Reserve(100, w.pos, w.frozen)
	w.Reserve(50, w.pos)
	frozen := w.Spawn(w.pos.Of(Position{}), w.frozen.Of(Frozen{}))
	assert.Equal(t, 100*(key+position), w.ArchetypeOf(frozen).Bytes())
	assert.Equal(t, 150*position, w.pos.Bytes())
	assert.Zero(t, w.frozen.Bytes())
	assert.Zero(t, w.poison.Bytes())

	w.poison.Set(frozen, 1)
	w.Shrink()
	assert.Equal(t, key+position, w.ArchetypeOf(frozen).Bytes())
	assert.Equal(t, key+int(w.poison.Type().Size())+page, w.poison.Bytes())
}
