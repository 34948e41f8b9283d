package main

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLagDelaysBothDirectionsAndLosesNothing(t *testing.T) {
	const delay = 20 * time.Millisecond
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	served, err := laggingListener{listener, delay}.Accept()
	require.NoError(t, err)

	began := time.Now()
	_, err = client.Write([]byte("ping"))
	require.NoError(t, err)
	_, err = io.CopyN(served, served, 4)
	require.NoError(t, err)
	require.NoError(t, served.Close())
	echo, err := io.ReadAll(client)
	require.NoError(t, err)
	assert.Equal(t, "ping", string(echo))
	assert.GreaterOrEqual(t, time.Since(began), 2*delay)
}
