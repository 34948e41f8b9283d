package main

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/shoal-ecs/shoal/plugins/computeds"
)

const listed = 10 // files, and extensions

type totals struct {
	Files int
	Bytes int64
}

// A share is the bytes of the files with one extension.
type share struct {
	Extension string
	Bytes     int64
}

// usage is what the tool reports. It keeps itself true as the tree changes.
type usage struct {
	sizes  *computeds.Collection[int64]
	totals *computeds.Value[totals]
}

func newUsage(t *tree) *usage {
	sizes := computeds.Map(t.files, t.file, func(f file) int64 { return f.Size })
	count, sum := computeds.Count(t.files), computeds.Sum(sizes)
	return &usage{
		sizes:  sizes,
		totals: computeds.New(t.db, func() totals { return totals{count.Get(), sum.Get()} }),
	}
}

// A breakdown says where the bytes are. Only the terminal asks for one, so
// other output does not pay for it.
type breakdown struct {
	largest *computeds.Ranking[int64]
	shares  *computeds.Value[[]share] // the largest first
}

func newBreakdown(t *tree, u *usage) *breakdown {
	extensions := computeds.Map(t.files, t.entry, func(e entry) string { return filepath.Ext(e.Path) })
	byExtension := computeds.SumBy(extensions, u.sizes)
	return &breakdown{
		largest: computeds.Top(u.sizes, listed, computeds.Descending),
		shares: computeds.New(t.db, func() (shares []share) {
			for extension, bytes := range byExtension.All() {
				shares = append(shares, share{extension, bytes})
			}
			slices.SortStableFunc(shares, func(a, b share) int { return cmp.Compare(b.Bytes, a.Bytes) })
			return shares[:min(len(shares), listed)]
		}),
	}
}
