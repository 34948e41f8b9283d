package main

import (
	"fmt"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
)

// copiesOfStd returns that many graphs like std's, side by side.
func copiesOfStd(t testing.TB, copies int) (packages listing) {
	for i := range copies {
		for _, p := range std(t) {
			copied := listed{ImportPath: fmt.Sprint(i, "/", p.ImportPath), stamp: "same"}
			for _, path := range p.Imports {
				copied.Imports = append(copied.Imports, fmt.Sprint(i, "/", path))
			}
			packages = append(packages, copied)
		}
	}
	return packages
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkTenStds is a whole dry run, in which one package fails. The unwatched one has no
// figures at all. The watched one keeps every figure true after each result, and shows them.
func BenchmarkTenStds(b *testing.B) {
	packages := copiesOfStd(b, 10)
	s, err := parseSettings([]string{"-dry", "-fail", "0/os"}, io.Discard, io.Discard)
	require.NoError(b, err)
	for _, c := range []struct {
		name   string
		plugin *app.Plugin
	}{{"unwatched", buildPlugin}, {"watched", progressPlugin}} {
		b.Run(c.name, func(b *testing.B) {
			began := cpuTime(b)
			for b.Loop() {
				room, err := app.Open(b.Context(), app.OnDemand(), app.Debug(false),
					fx.Supply(s, packages), fx.Provide(newCompiler, newConsole), c.plugin)
				require.NoError(b, err)
				<-room.Done()
				require.NoError(b, room.Err())
			}
			b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N), "cpu-ns/op")
		})
	}
}
