package replay

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
)

// buildSettings are those that can change what a program computes. The others are left out, as -ldflags may hold a secret.
var buildSettings = []string{
	"go", "GOARCH", "GOAMD64", "GOARM64", "GOARM", "GO386", "GOPPC64", "GORISCV64", "GOWASM", "GOEXPERIMENT", "-gcflags", "-tags", "vcs.revision",
}

func thisBuild() map[string]string {
	build := map[string]string{"go": runtime.Version(), "GOARCH": runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if slices.Contains(buildSettings, setting.Key) {
				build[setting.Key] = setting.Value
			}
		}
	}
	return build
}

// otherSettings describes each setting in which a recorded build differs from this one.
func otherSettings(recorded map[string]string) (warnings []string) {
	this := thisBuild()
	for _, name := range buildSettings {
		unknown := name == "vcs.revision" && (recorded[name] == "" || this[name] == "") // as in a test
		if recorded[name] != this[name] && !unknown {
			warnings = append(warnings, fmt.Sprintf("it was recorded by a build with %s=%.100q, and this one has %q, so the run may differ", name, recorded[name], this[name]))
		}
	}
	return warnings
}
