package inspector

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/shoal-ecs/shoal/app"
)

const longestBody = 64 << 10

// A request is what an endpoint needs of an HTTP request. It is read in full
// beforehand, so that a slow client never holds up a room.
type request struct {
	query url.Values
	body  []byte
}

// An endpoint runs on a room's loop. Its result must share no memory with the
// world, because it is encoded on another goroutine.
type endpoint func(*probe, request) (any, error)

func (in *Inspector) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", serveFile)
	mux.HandleFunc("GET /page/{file}", serveFile)
	mux.HandleFunc("GET /api/rooms", in.listRooms)
	mux.HandleFunc("POST /api/replay", in.move)
	for pattern, look := range map[string]endpoint{
		"GET /api/status":       (*probe).status,
		"GET /api/world":        (*probe).world,
		"GET /api/components":   (*probe).components,
		"GET /api/entities":     (*probe).search,
		"GET /api/entity":       (*probe).entity,
		"GET /api/writes":       (*probe).lastWrites,
		"GET /api/computed":     (*probe).computed,
		"GET /api/schedule":     (*probe).schedule,
		"GET /api/reactions":    (*probe).reactions,
		"GET /api/recording":    (*probe).recorded,
		"POST /api/recording":   (*probe).record,
		"DELETE /api/recording": (*probe).stopRecording,
	} {
		mux.Handle(pattern, in.inRoom(look))
	}
	for pattern, change := range map[string]http.Handler{
		"DELETE /api/entity":    in.inRoom((*probe).destroy),
		"PATCH /api/component":  in.inRoom((*probe).editComponent),
		"POST /api/component":   in.inRoom((*probe).addComponent),
		"DELETE /api/component": in.inRoom((*probe).removeComponent),
		"POST /api/undo":        in.inRoom((*probe).undo),
		"POST /api/pause":       in.atRoom(pause),
		"POST /api/step":        in.atRoom(step),
		"POST /api/resume":      in.atRoom(resume),
	} {
		if !in.editable {
			change = http.HandlerFunc(refuseChange)
		}
		mux.Handle(pattern, change)
	}
	for _, m := range in.mounts {
		mux.Handle(m.pattern, m.handler)
	}
	return mux
}

func refuseChange(w http.ResponseWriter, _ *http.Request) {
	reply(w, nil, refuse(http.StatusForbidden, "the inspector is read-only: start it with inspector.Editable()"))
}

// mediaTypes is fixed here because on some systems package mime has them wrong,
// and a browser then refuses the scripts.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	if name == "" {
		name = "index.html"
	}
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
	w.Header().Set("Content-Security-Policy", policy)
	_, _ = w.Write(content) // only a client that has gone makes it fail
}

func (in *Inspector) listRooms(w http.ResponseWriter, _ *http.Request) {
	list := struct {
		Editable bool     `json:"editable"`
		Rooms    []string `json:"rooms"`
	}{in.editable, []string{}}
	for _, p := range in.attached() {
		list.Rooms = append(list.Rooms, p.room.Name())
	}
	reply(w, list, nil)
}

func (in *Inspector) inRoom(answer endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, longestBody))
		if errors.Is(err, os.ErrDeadlineExceeded) {
			reply(w, nil, refuse(http.StatusBadRequest, "the request did not arrive within %v", readTimeout))
			return
		} else if err != nil {
			reply(w, nil, refuse(http.StatusBadRequest, "cannot read the body, which may have %d bytes: %v", longestBody, err))
			return
		}
		query := r.URL.Query()
		p, err := in.find(query)
		if err != nil {
			reply(w, nil, err)
			return
		}
		var result any
		if asked := (request{query, body}); p.replay != nil {
			result, err = p.replay.look(answer, asked)
		} else {
			result, err = p.ask(r.Context(), func() (any, error) { return answer(p, asked) })
		}
		reply(w, result, err)
	})
}

// find returns the probe that a request is for. It refuses one that was meant for an earlier
// world, in which keys meant other entities.
func (in *Inspector) find(query url.Values) (*probe, error) {
	p, err := in.named(query.Get("room"))
	if err == nil && query.Has("world") && query.Get("world") != p.id {
		return nil, refuse(http.StatusConflict, "nothing was changed, because the room has been replaced by a new world")
	}
	return p, err
}

// named returns a room's probe. The name of an only room may be left out.
func (in *Inspector) named(name string) (*probe, error) {
	probes := in.attached()
	if name == "" && len(probes) == 1 {
		return probes[0], nil
	}
	if i := slices.IndexFunc(probes, func(p *probe) bool { return p.room.Name() == name }); i >= 0 {
		return probes[i], nil
	}
	return nil, refuse(http.StatusNotFound, "there is no room %.80q", name)
}

// A refusal is an error with its HTTP status.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(status int, format string, arguments ...any) error {
	return refusal{status, fmt.Sprintf(format, arguments...)}
}

func reply(w http.ResponseWriter, result any, err error) {
	status := http.StatusOK
	if err != nil {
		status, result = statusOf(err), map[string]string{"error": err.Error()}
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Shoal inspector"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result) // only a client that has gone makes it fail
}

func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	if errors.Is(err, app.ErrStopped) || errors.Is(err, app.ErrInboxFull) {
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

const unlimited = math.MaxInt

// number returns a parameter that must be from least to most, or else preset.
func (r request) number(name string, preset, least, most int) (int, error) {
	if !r.query.Has(name) {
		return preset, nil
	}
	n, err := strconv.Atoi(r.query.Get(name))
	if err != nil || n < least || n > most {
		return 0, refuse(http.StatusBadRequest, "%s is %.40q: want a whole number from %d to %d", name, r.query.Get(name), least, most)
	}
	return n, nil
}

func (r request) decode(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "cannot read the body as JSON: %v", err)
	}
	return nil
}
