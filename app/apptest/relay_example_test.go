package apptest_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app/apptest"
)

func TestARelayCarriesHTTP(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	relay := apptest.NewRelay(t, web.Listener.Addr().String(), apptest.Link{
		Latency:   40 * time.Millisecond, // each way
		Jitter:    20 * time.Millisecond,
		Bandwidth: 100_000, // bytes a second, for each direction of each connection
	})
	url := "http://" + relay.Addr()

	response, err := web.Client().Get(url)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusNotFound, response.StatusCode)
}
