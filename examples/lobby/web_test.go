package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app/apptest"
)

// A site is a lobby that is being served.
type site struct {
	t    *testing.T
	url  string
	stop func()
}

func start(t *testing.T, config Config) site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- serve(ctx, listener, config) }()
	stop := sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-served)
	})
	t.Cleanup(stop)
	return site{t, "http://" + listener.Addr().String(), stop}
}

// begin returns once the status has come. The function waits for the whole body.
func (s site) begin(method, path string, status int) (body func() string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)
	require.NoError(s.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // the result does
	require.NoError(s.t, err)
	require.Equal(s.t, status, response.StatusCode, path)
	return func() string {
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(s.t, err)
		return strings.TrimSpace(string(text))
	}
}

func (s site) post(path string, status int) string {
	s.t.Helper()
	return s.begin(http.MethodPost, path, status)()
}

func TestAGameIsPlayedAndWatchedAcrossARestart(t *testing.T) {
	apptest.CheckLeaks(t)
	config := testConfig(t)
	config.Turn = config.Wait
	s := start(t, config)
	id := s.post("/tables", http.StatusCreated)
	table := "/tables/" + id
	s.post(table+"/ann", http.StatusOK)
	heard := s.begin(http.MethodGet, table, http.StatusOK)
	s.post(table+"/bob", http.StatusOK)
	s.post(table+"/bob/take/3", http.StatusOK)
	s.stop()
	assert.Equal(t, []string{
		`{"player":"ann","event":"joined"}`,
		`{"player":"bob","event":"joined"}`,
		`{"player":"bob","event":"to move","sticks":21}`,
		`{"player":"bob","event":"took","sticks":3}`,
		`{"player":"ann","event":"to move","sticks":18}`,
	}, strings.Split(heard(), "\n"))
	require.DirExists(t, config.Dir+"/"+id)

	s = start(t, config)
	heard = s.begin(http.MethodGet, table, http.StatusOK)
	for range 3 {
		s.post(table+"/ann/take/3", http.StatusOK)
		s.post(table+"/bob/take/3", http.StatusOK)
	}
	lines := strings.Split(heard(), "\n")
	require.Len(t, lines, 3+2*6)
	assert.JSONEq(t, `{"player":"ann","event":"to move","sticks":18}`, lines[2])
	assert.JSONEq(t, `{"player":"bob","event":"won"}`, lines[len(lines)-1])
	s.stop()
	assert.NoDirExists(t, config.Dir+"/"+id)
}

func TestBadRequestsAndLimits(t *testing.T) {
	s := start(t, testConfig(t))
	table := "/tables/" + s.post("/tables", http.StatusCreated)
	heard := s.begin(http.MethodGet, table, http.StatusOK)

	s.post("/tables", http.StatusServiceUnavailable)
	s.begin(http.MethodGet, table, http.StatusServiceUnavailable)()
	s.post("/tables/nowhere/ann", http.StatusNotFound)
	s.post(table+"/"+strings.Repeat("a", 32<<10), http.StatusRequestHeaderFieldsTooLarge)
	assert.Contains(t, s.post(table+"/%3Cb%3E", http.StatusConflict), "a name is")
	assert.Contains(t, s.post(table+"/ann/take/%0A", http.StatusConflict), `"\n" is not a number`)
	s.stop()
	assert.Empty(t, heard())
}
