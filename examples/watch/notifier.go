package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
	"github.com/reactivex/rxgo/v2"
	"go.uber.org/fx"
)

// A notice says that a path needs another look. Events are never replayed: by
// the time one is read, the disk may have moved on.
type notice struct {
	path       string
	announced  bool // by an event, rather than met in a scan
	rebindings int  // how often the name was created, removed or renamed
	attributes bool // its permissions may differ
}

// A notifier turns fsnotify's events into an observable of notices. With -once
// it watches nothing.
type notifier struct {
	root    string
	watcher *fsnotify.Watcher // nil with -once
	notices rxgo.Observable
}

func newNotifier(s settings, life fx.Lifecycle) (*notifier, error) {
	n := &notifier{root: s.root, notices: rxgo.Empty()}
	if s.once {
		return n, nil
	}
	var err error
	if n.watcher, err = fsnotify.NewWatcher(); err != nil {
		return nil, failure{explainLimit(err)}
	}

	ctx, cancel := context.WithCancel(context.Background())
	events := make(chan rxgo.Item)
	n.notices = rxgo.FromChannel(events).
		Map(n.toNotice, rxgo.WithContext(ctx)).
		Filter(func(item any) bool { return within(n.root, item.(notice).path) }, rxgo.WithContext(ctx))

	var pumps sync.WaitGroup
	lost := make(chan struct{}, 1)
	pumps.Go(func() { n.readErrors(lost) })
	pumps.Go(func() { n.readEvents(ctx, lost, events) })
	life.Append(fx.StopHook(func() error {
		cancel()
		defer pumps.Wait()
		return n.watcher.Close()
	}))
	return n, nil
}

// readErrors takes any error, above all an overflow of the kernel's queue, to
// mean that events were lost. It must never wait for the loop: fsnotify sends
// some errors while it holds the lock that adding a watch needs.
func (n *notifier) readErrors(lost chan<- struct{}) {
	for err := range n.watcher.Errors {
		if errors.Is(err, syscall.EINVAL) {
			continue // it dropped the watch of something that was gone already
		}
		select {
		case lost <- struct{}{}:
		default:
		}
	}
}

func (n *notifier) readEvents(ctx context.Context, lost <-chan struct{}, events chan<- rxgo.Item) {
	defer close(events)
	for {
		select {
		case <-lost: // the whole tree is as good as new
			rxgo.Of(fsnotify.Event{Name: n.root, Op: fsnotify.Create}).SendContext(ctx, events)
		case event, open := <-n.watcher.Events:
			if !open {
				return
			}
			rxgo.Of(event).SendContext(ctx, events)
		}
	}
}

func (n *notifier) toNotice(_ context.Context, item any) (any, error) {
	event := item.(fsnotify.Event)
	result := notice{path: filepath.Clean(event.Name), announced: true, attributes: event.Has(fsnotify.Chmod)}
	if event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename) {
		result.rebindings = 1
	}
	if within(result.path, n.root) {
		result.path = n.root // what befalls an ancestor befalls the root
	}
	return result, nil
}

// within reports whether path is dir or lies under it.
func within(dir, path string) bool {
	const separator = string(filepath.Separator)
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, separator)+separator)
}

// watch follows whatever is at path now.
func (n *notifier) watch(path string) error {
	if n.watcher == nil {
		return nil
	}
	n.unwatch(path) // fsnotify's tables go wrong if a watched path gets another inode
	return explainLimit(n.watcher.Add(path))
}

func (n *notifier) unwatch(path string) {
	if n.watcher != nil {
		_ = n.watcher.Remove(path) // fails if the watch has ended by itself
	}
}

// watchAbove follows the ancestors of path, as far as they exist and may be
// read. Only they can tell that the root has moved away with them, or come back.
func (n *notifier) watchAbove(path string) {
	if parent := filepath.Dir(path); parent != path {
		n.watchAbove(parent)
		_ = n.watch(parent)
	}
}

// watched returns the paths that have a watch of their own.
func (n *notifier) watched() map[string]bool {
	paths := map[string]bool{}
	for _, path := range n.watcher.WatchList() {
		paths[path] = true
	}
	return paths
}

var errLimit = errors.New("the watch limit is reached")

// explainLimit says what to do about an error that stands for a limit. The system's
// own words, such as "no space left on device", mislead.
func explainLimit(err error) error {
	var limit string
	switch {
	case errors.Is(err, syscall.ENOSPC):
		limit = "the sysctl fs.inotify.max_user_watches"
	case errors.Is(err, syscall.EMFILE) && runtime.GOOS == "linux":
		limit = "the sysctl fs.inotify.max_user_instances or ulimit -n"
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		limit = "ulimit -n"
	default:
		return err
	}
	return fmt.Errorf("%w: raise %s, choose a smaller tree, or use -once", errLimit, limit)
}
