//go:build !js

// Package browsertest drives pages in a real browser, for tests.
package browsertest

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "a directory to save a picture of each panel in")

// Start runs the Chromium that is on PATH until the test ends.
func Start(t *testing.T) *rod.Browser {
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program == "" {
			program, _ = exec.LookPath(name)
		}
	}
	if program == "" {
		require.Empty(t, os.Getenv("SHOAL_NEED_BROWSER"), "SHOAL_NEED_BROWSER is set, but there is no chromium on PATH")
		t.Skip("there is no chromium on PATH")
	}
	process := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("no-proxy-server").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	url, err := process.Launch()
	require.NoError(t, err)
	browser := rod.New().ControlURL(url).NoDefaultDevice()
	t.Cleanup(func() {
		if browser.Close() != nil {
			process.Kill()
		}
		process.Cleanup()
	})
	require.NoError(t, browser.Connect())
	return browser
}

// A Tab is a page in a browser. Its methods wait for what they need, and the
// test fails if the page throws, or asks anything of another origin.
type Tab struct {
	t    *testing.T
	Page *rod.Page
}

// Open opens a URL in a new tab, until the test ends.
func Open(t *testing.T, browser *rod.Browser, url string) Tab {
	page, err := browser.Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	require.NoError(t, page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: 1200, Height: 760}))
	watched, stop := page.WithCancel()
	var watcher sync.WaitGroup
	watcher.Go(watched.EachEvent(func(e *proto.RuntimeExceptionThrown) {
		assert.Fail(t, "the page threw", "%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
	}, func(e *proto.NetworkRequestWillBeSent) {
		assert.Regexp(t, `^http://(\S+@)?127\.0\.0\.1:`, e.Request.URL)
	}, func(e *proto.LogEntryAdded) {
		assert.NotEqual(t, proto.LogLogEntrySourceSecurity, e.Entry.Source, e.Entry.Text)
	}))
	t.Cleanup(func() {
		stop()
		watcher.Wait()
		assert.NoError(t, page.Close())
	})
	require.NoError(t, page.Navigate(url))
	return Tab{t, page}
}

// Find waits for an element whose text includes text.
func (b Tab) Find(selector, text string) *rod.Element {
	b.t.Helper()
	const script = `(selector, text) => [...document.querySelectorAll(selector)].find((e) => e.textContent.includes(text)) ?? null`
	element, err := b.Page.Timeout(20 * time.Second).ElementByJS(rod.Eval(script, selector, text))
	if err != nil {
		require.NoError(b.t, err, "no %s with %q in:\n%s", selector, text, b.Eval(`document.body.innerText`))
	}
	return element
}

// Eval returns the value of a JavaScript expression, as text.
func (b Tab) Eval(expression string) string {
	b.t.Helper()
	result, err := b.Page.Eval("() => String(" + expression + ")")
	require.NoError(b.t, err)
	return result.Value.Str()
}

// Click clicks what [Tab.Find] finds.
func (b Tab) Click(selector, text string) {
	b.t.Helper()
	require.NoError(b.t, b.Find(selector, text).Click(proto.InputMouseButtonLeft, 1))
}

// Choose picks an option of a list.
func (b Tab) Choose(selector, option string) {
	b.t.Helper()
	require.NoError(b.t, b.Find(selector, option).Select([]string{option}, true, rod.SelectorTypeText))
}

// Write replaces the text of a box.
func (b Tab) Write(selector, text string) {
	b.t.Helper()
	box := b.Find(selector, "")
	require.NoError(b.t, box.SelectAllText())
	require.NoError(b.t, box.Input(text))
}

// Enter is [Tab.Write] followed by the Enter key.
func (b Tab) Enter(selector, text string) {
	b.t.Helper()
	b.Write(selector, text)
	b.Press(input.Enter)
}

// Press presses keys, one after the other.
func (b Tab) Press(keys ...input.Key) {
	b.t.Helper()
	require.NoError(b.t, b.Page.Keyboard.Type(keys...))
}

// Await waits until a JavaScript expression is true.
func (b Tab) Await(condition string) {
	b.t.Helper()
	if err := b.Page.Timeout(20 * time.Second).Wait(rod.Eval("() => Boolean(" + condition + ")")); err != nil {
		require.NoError(b.t, err, "never %s in:\n%s", condition, b.Eval(`document.body.innerText`))
	}
}

// Shoot saves a picture of the tab, if -screenshots is given.
func (b Tab) Shoot(name string) {
	if *screenshots != "" {
		picture, err := b.Page.Screenshot(false, nil)
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}
