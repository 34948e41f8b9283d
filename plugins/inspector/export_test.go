package inspector

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

// Unlistening returns an inspector with no socket, which can run on a test's clock.
func Unlistening(options ...Option) *Inspector { return newInspector(options) }

// Server returns the server that would listen on the socket.
func (in *Inspector) Server() *http.Server { return in.server() }

// Serve answers a request with no socket, so that a test decides when the client
// gives up. It decodes the answer unless into is nil, and returns the status.
func (in *Inspector) Serve(ctx context.Context, method, target string, into any) int {
	w := httptest.NewRecorder()
	in.routes().ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, target, nil))
	if into != nil {
		if err := json.Unmarshal(w.Body.Bytes(), into); err != nil {
			panic(err)
		}
	}
	return w.Code
}
