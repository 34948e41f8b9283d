package main

// This file runs the go command. It knows nothing of Shoal.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A listing has each package once, after all that it imports.
type listing []listed

// listed is what "go list" says of a package.
type listed struct {
	ImportPath, Dir                                       string
	Imports                                               []string
	GoFiles, CgoFiles, CFiles, HFiles, SFiles, EmbedFiles []string

	bytes int64  // of its files
	stamp string // changes whenever it must be built again
}

// list returns the packages that the patterns match, and all that those import.
func list(ctx context.Context, s settings) (listing, error) {
	const fields = "-json=ImportPath,Dir,Imports,GoFiles,CgoFiles,CFiles,HFiles,SFiles,EmbedFiles"
	var stderr strings.Builder
	command := exec.CommandContext(ctx, "go", append([]string{"list", "-deps", fields, "--"}, s.patterns...)...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, commandError("go list", err, stderr.String())
	}
	for line := range strings.Lines(stderr.String()) {
		if strings.Contains(line, "matched no packages") { // only a warning to go list
			return nil, errors.New(strings.TrimSpace(strings.TrimPrefix(line, "go: warning:")))
		}
	}
	var packages listing
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		p.Imports = slices.DeleteFunc(p.Imports, func(path string) bool { return path == "C" }) // cgo, and no package
		packages = append(packages, p)
	}
	switch {
	case packages.has("command-line-arguments"):
		return nil, errors.New("name packages, and not their files")
	case s.fail != "" && !packages.has(s.fail):
		return nil, fmt.Errorf("-fail %s: no such package is among those to build", s.fail)
	}
	return packages, packages.stamp(s)
}

func (l listing) has(path string) bool {
	return slices.ContainsFunc(l, func(p listed) bool { return p.ImportPath == path })
}

// stamp gives each package a hash of its files' sizes and times, of the flags that decide its
// result, and of the stamps of its imports.
func (l listing) stamp(s settings) error {
	stamps := map[string]string{}
	for i := range l {
		p, hash := &l[i], sha256.New()
		fmt.Fprintln(hash, p.ImportPath, p.Dir, s.dry, p.ImportPath == s.fail)
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles, p.CFiles, p.HFiles, p.SFiles, p.EmbedFiles) {
			info, err := os.Stat(filepath.Join(p.Dir, name))
			if err != nil {
				return err
			}
			p.bytes += info.Size()
			fmt.Fprintln(hash, name, info.Size(), info.ModTime().UnixNano())
		}
		for _, path := range p.Imports {
			fmt.Fprintln(hash, stamps[path])
		}
		p.stamp = fmt.Sprintf("%x", hash.Sum(nil)[:16])
		stamps[p.ImportPath] = p.stamp
	}
	return nil
}

// A compiler builds one package. Any number of goroutines may call it.
type compiler func(context.Context, source) error

func newCompiler(s settings) compiler {
	return func(ctx context.Context, p source) error {
		switch {
		case p.Path == s.fail:
			return errors.New("failed, as -fail asks")
		case s.dry:
			select {
			case <-ctx.Done():
			case <-time.After(s.delay):
			}
			return ctx.Err()
		case p.Bytes == 0: // it has only tests
			return nil
		}
		path, _, _ := strings.Cut(p.Path, " ") // a variant for a profile is listed as "fmt [cmd/compile]"
		command := exec.CommandContext(ctx, "go", "build", "-o", os.DevNull, "--", path)
		command.WaitDelay = time.Second / 2 // a killed go command may leave a child that holds its output open
		if output, err := command.CombinedOutput(); err != nil {
			return commandError("go build", err, string(output))
		}
		return nil
	}
}

func commandError(name string, err error, output string) error {
	const longest = 16 << 10
	if output = strings.TrimSpace(output); output == "" {
		return fmt.Errorf("%s: %w", name, err)
	}
	return fmt.Errorf("%s: %.*s", name, longest, output)
}
