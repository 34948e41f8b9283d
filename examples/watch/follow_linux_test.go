package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each step runs while the tool is frozen, so its events are stale when read.
func TestFollows(t *testing.T) {
	for name, steps := range map[string][]string{
		"writes":       {"put 5 new", "put 7 f", "truncate -s 1 f", ": >d/e/g", "rm f", "mkfifo pipe"},
		"file renames": {"mv f d/f", "mv d/f d/e/g", "mv d/e/g $B/g", "put 3 $B/g; mv $B/g h"},
		"directory renames": {
			"mv d x", "put 1 x/e/g", "mv x $B/x", "put 2 $B/x/e/g", "mv $B/x y", "put 3 y/e/g",
			"mv y z; mv z y", "put 4 y/e/g", "mkdir n; mv y n/y; mkdir -p y/e", "put 5 n/y/e/g; put 6 y/e/g",
		},
		"new name first": {"mkdir o", "touch o; mv d/e o/e", "put 1 o/e/g", "mkdir n; mv o/e n/e", "put 2 n/e/g"},
		"replacements": {
			"rm f; mkdir f; put 9 f/g", "rm -r f; ln -s d f", "put 1 d/e/g", "rm f; put 2 f", "mv d $B/d; ln -s $B/d d",
		},
		"deep":          {"mkdir -p $(seq -s/ 200); put 1 $(seq -s/ 200)/f", "put 2 $(seq -s/ 200)/f", "rm -r 1"},
		"hard links":    {"ln f d/l", "put 1 d/l", "put 2 f", "put 3 d/l; rm d/l", "ln f d/l", "put 4 d/l; rm -r d"},
		"fleeting link": {"ln f l; put 1 l; rm l", "mkdir n; ln f n/l; put 2 n/l; rm n/l"},
		"outside link":  {"put 1 $B/o; ln $B/o a; ln $B/o b", "put 2 $B/o", "rm a", "put 3 $B/o"},
		"root": {
			"rm -r $B/up/root", "mkdir $B/up/root", "put 1 f", "mv $B/up $B/away", "mv $B/away $B/up", "put 2 f",
			"rm -r $B/up", "mkdir -p $B/up/root/d", "put 3 d/f",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := prepare(t, "mkdir -p d/e; put 10 f; put 100 d/e/g; ln -s f link")
			p.start()
			p.await("files 2 bytes 110", "the scan")
			for _, step := range steps {
				p.frozen(func() { p.sh(step) })
				p.agrees(step)
			}
			p.interrupt()
			assert.Empty(t, p.stderr.String())
		})
	}
}

func TestStorm(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			p := prepare(t, "mkdir $B/out")
			p.start()
			random := rand.New(rand.NewPCG(seed, 0))
			for round := range 4 {
				for range 2000 {
					disturb(random, p.root(), filepath.Join(p.base, "out"))
				}
				p.agrees(fmt.Sprint("storm ", round))
				// A watch that was lost shows only when its directory changes.
				p.walk(func(path string, info fs.FileInfo) {
					if info.IsDir() {
						require.NoError(t, os.WriteFile(filepath.Join(path, "probe"), make([]byte, round+1), 0o644))
					}
				})
				p.agrees(fmt.Sprint("probe ", round))
			}
			p.interrupt()
		})
	}
}

// disturb tries one random change. Names are few, so that changes collide, and
// many fail.
func disturb(random *rand.Rand, root, outside string) {
	pick := func(path string) string {
		for range 1 + random.IntN(4) {
			path = filepath.Join(path, string(rune('a'+random.IntN(4))))
		}
		return path
	}
	a, b := pick(root), pick(root)
	switch random.IntN(16) {
	case 0, 1, 2:
		_ = os.MkdirAll(a, 0o755)
	case 3, 4, 5:
		_ = os.WriteFile(a, make([]byte, random.IntN(1000)), 0o644)
	case 6:
		_ = os.Truncate(a, random.Int64N(1000))
	case 7, 8, 9:
		_ = os.Rename(a, b)
	case 10:
		away := filepath.Join(outside, filepath.Base(b))
		_ = os.RemoveAll(away)
		_ = os.Rename(a, away)
	case 11:
		_ = os.Rename(filepath.Join(outside, filepath.Base(b)), a)
	case 12, 13:
		_ = os.Link(a, b)
	case 14:
		_ = os.Symlink(a, b)
	case 15:
		_ = os.RemoveAll(a)
	}
}

func TestOverflow(t *testing.T) {
	queue := inotifyLimit(t, "max_queued_events", 1<<18)
	p := prepare(t, "mkdir -p d/e old; put 1 a; put 1 b; put 1 old/f")
	p.start()
	p.await("files 3 bytes 3", "the scan")
	p.frozen(func() {
		for i := range queue + 1 { // in turns, since the kernel merges repeats
			require.NoError(t, os.Truncate(filepath.Join(p.root(), string(rune('a'+i%2))), int64(i)))
		}
		p.sh("mv d x; rm -r old; mkdir new; put 5 new/f") // the kernel drops these events
	})
	p.agrees("the overflow")
	p.sh("put 1 x/e/f; put 1 new/f")
	p.agrees("later writes")
	p.interrupt()
}

func TestUnreadable(t *testing.T) {
	p := prepare(t, "mkdir -p d/e; put 1 f; put 10 d/g; put 100 d/e/h; chmod 0 d")
	p.unprivileged()
	p.start()
	p.await("files 1 bytes 1", "the scan")
	for _, mode := range []string{"0", "444", "111"} {
		p.sh("chmod 755 d")
		p.await("files 3 bytes 111", "opening d")
		p.sh("chmod " + mode + " d")
		p.await("files 1 bytes 1", "chmod "+mode)
	}
	p.sh("chmod 755 d")
	p.interrupt()
	assert.Contains(t, p.stderr.String(), "/root/d: permission denied\n")
}

func TestOnceFailsIfIncomplete(t *testing.T) {
	p := prepare(t, "mkdir d; put 1 f; chmod 0 d")
	p.cmd.Args = []string{"watch", "-once", p.root()}
	p.unprivileged()
	p.start()
	assert.Equal(t, 1, p.wait())
	assert.Equal(t, "files 1 bytes 1", p.last)
	assert.Contains(t, p.stderr.String(), "the totals leave out what could not be read")
}
