package main

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

const (
	listed            = 10 // files, and extensions
	listedDirectories = 5
)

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
	sizes  *computeds.Collection[int64] // of the files
	bytes  *computeds.Collection[int64] // of every entry, with all that is below it
	totals *computeds.Value[totals]
}

func newUsage(t *tree) *usage {
	sizes := computeds.Map(t.files, t.file, func(f file) int64 { return f.Size })
	bytes := computeds.RollUpSum(groups.New(t.db, groups.With(t.entry)), t.hierarchy.ToChildren(), sizes)
	count := computeds.Count(t.files)
	return &usage{
		sizes: sizes,
		bytes: bytes,
		totals: computeds.New(t.db, func() totals {
			sum, _ := bytes.Get(t.root) // zero while the root is away
			return totals{count.Get(), sum}
		}),
	}
}

// A breakdown says where the bytes are. Only the terminal asks for one, so
// other output does not pay for it.
type breakdown struct {
	directories *computeds.Ranking[int64] // the largest below the root
	largest     *computeds.Ranking[int64] // files
	shares      *computeds.Value[[]share] // the largest first
}

func newBreakdown(t *tree, u *usage) *breakdown {
	extensions := computeds.Map(t.files, t.entry, func(e entry) string { return filepath.Ext(e.Path) })
	byExtension := computeds.SumBy(extensions, u.sizes)
	belowRoot := groups.New(t.db, groups.With(t.directory, t.hierarchy.Component()))
	contents := computeds.SumFor(belowRoot, computeds.Over(t.hierarchy.ToChildren(), u.bytes))
	return &breakdown{
		directories: computeds.Top(contents, listedDirectories, computeds.Descending),
		largest:     computeds.Top(u.sizes, listed, computeds.Descending),
		shares: computeds.New(t.db, func() (shares []share) {
			for extension, bytes := range byExtension.All() {
				shares = append(shares, share{extension, bytes})
			}
			slices.SortStableFunc(shares, func(a, b share) int { return cmp.Compare(b.Bytes, a.Bytes) })
			return shares[:min(len(shares), listed)]
		}),
	}
}
