package inspector_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// startBrowser runs the Chromium that is on PATH until the test ends.
func startBrowser(t *testing.T) *rod.Browser {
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

// A tab is the page in a browser. Its methods wait for what they need, and the
// test fails if the page throws, or asks anything of another origin.
type tab struct {
	t    *testing.T
	page *rod.Page
}

func open(t *testing.T, browser *rod.Browser, url string) tab {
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
	return tab{t, page}
}

// find waits for an element whose text includes text.
func (b tab) find(selector, text string) *rod.Element {
	b.t.Helper()
	const script = `(selector, text) => [...document.querySelectorAll(selector)].find((e) => e.textContent.includes(text)) ?? null`
	element, err := b.page.Timeout(20 * time.Second).ElementByJS(rod.Eval(script, selector, text))
	if err != nil {
		require.NoError(b.t, err, "no %s with %q in:\n%s", selector, text, b.eval(`document.body.innerText`))
	}
	return element
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	result, err := b.page.Eval("() => String(" + expression + ")")
	require.NoError(b.t, err)
	return result.Value.Str()
}

func (b tab) click(selector, text string) {
	b.t.Helper()
	require.NoError(b.t, b.find(selector, text).Click(proto.InputMouseButtonLeft, 1))
}

func (b tab) choose(selector, option string) {
	b.t.Helper()
	require.NoError(b.t, b.find(selector, option).Select([]string{option}, true, rod.SelectorTypeText))
}

func (b tab) write(selector, text string) {
	b.t.Helper()
	box := b.find(selector, "")
	require.NoError(b.t, box.SelectAllText())
	require.NoError(b.t, box.Input(text))
}

func (b tab) enter(selector, text string) {
	b.t.Helper()
	b.write(selector, text)
	require.NoError(b.t, b.page.Keyboard.Type(input.Enter))
}

// causes returns the sentences that lead to one in the tree, from its root.
func (b tab) causes(sentence string) []string {
	b.t.Helper()
	result, err := b.find(".sentence", sentence).Eval(`() => {
		const lines = [];
		for (let item = this.closest("li"); item; item = item.parentElement.closest("li")) lines.unshift(item.querySelector(".sentence").textContent);
		return lines.join("\n");
	}`)
	require.NoError(b.t, err)
	return strings.Split(result.Value.Str(), "\n")
}

func (b tab) shoot(name string) {
	if *screenshots != "" {
		picture, err := b.page.Screenshot(false, nil)
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}
