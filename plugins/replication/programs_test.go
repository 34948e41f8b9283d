package replication_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A browser returns the command that opens a page, and reaches nothing but loopback.
type browser func(ctx context.Context, url string) *exec.Cmd

func lookFor(t *testing.T, names ...string) string {
	t.Helper()
	i := slices.IndexFunc(names, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if i < 0 {
		require.Empty(t, os.Getenv("SHOAL_NEED_BROWSER"), "SHOAL_NEED_BROWSER is set, but there is no %s on PATH", names[0])
		t.Skipf("there is no %s on PATH", names[0])
	}
	return names[i]
}

// launch runs a program until the test ends, and shows its output if the test fails.
func launch(t *testing.T, command func(context.Context) *exec.Cmd) {
	var output bytes.Buffer
	program := command(t.Context())
	program.Stdout, program.Stderr, program.WaitDelay = &output, &output, 5*time.Second
	program.Cancel = func() error { return program.Process.Signal(os.Interrupt) } // a browser must end its children
	require.NoError(t, program.Start())
	t.Cleanup(func() {
		if _ = program.Wait(); t.Failed() {
			t.Logf("%s said:\n%s", program.Path, &output)
		}
	})
}

func chromium(t *testing.T) browser {
	program := lookFor(t, "chromium", "chromium-browser", "google-chrome")
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--ignore-certificate-errors", // the proxy has httptest's
		"--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return func(ctx context.Context, url string) *exec.Cmd {
		return exec.CommandContext(ctx, program, append(flags, url)...)
	}
}

// Firefox looks up no name, and so reaches only the addresses that the test gives it.
const firefoxSettings = `
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.region.network.url", "");
user_pref("browser.safebrowsing.malware.enabled", false);
user_pref("browser.safebrowsing.phishing.enabled", false);
user_pref("browser.startup.homepage_override.mstone", "ignore");
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("datareporting.healthreport.uploadEnabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("extensions.getAddons.cache.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
`

func firefox(t *testing.T) browser {
	program, profile := lookFor(t, "firefox-esr", "firefox"), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxSettings), 0o600))
	return func(ctx context.Context, url string) *exec.Cmd {
		command := exec.CommandContext(ctx, program, "--headless", "--no-remote", "--profile", profile, url)
		command.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1")
		return command
	}
}

// A proxy is Caddy, serving TLS on loopback.
type proxy struct {
	address     string
	certificate string // the file that a client must trust
	reload      func()
}

const caddyConfig = `{
	"admin": {"disabled": true, "config": {"persist": false}},
	"apps": {
		"tls": {"certificates": {"load_files": [{"certificate": %q, "key": %q}]}, "disable_ocsp_stapling": true},
		"http": {"servers": {"version%d": {
			"listen": [%q], "protocols": ["h1", "h2"], "automatic_https": {"disable": true},
			"tls_connection_policies": [{"default_sni": "example.com"}],
			"routes": [{"handle": [{"handler": "reverse_proxy", "upstreams": [{"dial": %q}]}]}]
		}}}
	}
}`

func startCaddy(t *testing.T, server string) proxy {
	program, folder := lookFor(t, "caddy"), t.TempDir()
	write := func(name string, data []byte) string {
		path := filepath.Join(folder, name)
		require.NoError(t, os.WriteFile(path+".new", data, 0o600))
		require.NoError(t, os.Rename(path+".new", path))
		return path
	}
	lender := httptest.NewTLSServer(nil) // of a certificate and a free port
	lender.Close()
	secret, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	key := write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
	p := proxy{
		address:     lender.Listener.Addr().String(),
		certificate: write("certificate.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
	}
	version, config := 0, ""
	p.reload = func() {
		version++
		config = write("caddy.json", fmt.Appendf(nil, caddyConfig, p.certificate, key, version, p.address, server))
	}
	p.reload()
	launch(t, func(ctx context.Context) *exec.Cmd {
		command := exec.CommandContext(ctx, program, "run", "--watch", "--config", config)
		command.Env = []string{"HOME=" + folder}
		return command
	})
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", p.address)
		return err == nil && conn.Close() == nil
	}, patience, 10*time.Millisecond)
	return p
}
