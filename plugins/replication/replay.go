package replication

// This file records what clients do, at the point where it is published, and publishes it again in a replay. An input or a
// request is recorded as it was decoded, after its sender. Credentials and tokens never come this far.
//
// A replay has no connections. Its sessions have no seats, so nothing is ever due to be sent.

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	packing "github.com/shoal-ecs/shoal/database/codec"
)

const noClientsInReplay = "the room is a replay, which takes no clients"

// A tape is a server's end of a recording. Its functions do nothing unless the room is recorded.
type tape struct {
	inlet       *app.Inlet
	joined      func(Joined)
	dropped     func(Dropped)
	reconnected func(Reconnected)
	left        func(Left)
	sender      func(ID)
	seen        func(recordedSeen)
	inputs      []func()              // by number; each records its inlet's value
	requests    []func(reflect.Value) // by number

	connected map[ID]bool // in a replay, the clients that had a connection
}

// A recordedSession is a client at a snapshot.
type recordedSession struct {
	Client    ID
	Connected bool
}

// A recordedSeen is what [Server.Seen] goes by.
type recordedSeen struct {
	Client ID
	Time   time.Duration
}

// A recordedHistory is a [History] at a snapshot.
type recordedHistory struct {
	Number   int // among the server's
	Recorded time.Duration
	Layout   string // of the trails' values
	Trails   []recordedTrail
}

type recordedTrail struct {
	Key    core.Key
	Times  []time.Duration
	Values []byte
}

func (s *Server) startTape(scope *app.Scope) {
	t, in := &s.tape, scope.NewInlet("clients")
	t.inlet, t.connected = in, map[ID]bool{}
	t.joined = recordEvent(s, "joined", func(e Joined) { s.addReplayed(recordedSession{e.Client, true}) })
	t.dropped = recordEvent(s, "dropped", func(e Dropped) { delete(t.connected, e.Client) })
	t.reconnected = recordEvent(s, "reconnected", func(e Reconnected) { t.connected[e.Client] = true })
	t.left = recordEvent(s, "left", func(e Left) {
		delete(s.sessions, e.Client)
		delete(t.connected, e.Client)
		delete(s.travel.issued, e.Client)
	})
	var sender ID
	t.sender = app.Recordable(in, "sender", func(client ID) { sender = client })
	t.inputs, t.requests = nil, nil
	for n, input := range s.inlets {
		t.inputs = append(t.inputs, in.RecordableVariable("input "+s.catalog.inputs[n].name, input.value.Addr().Interface(), func() {
			input.publish(sender)
			s.db.Settle()
		}))
	}
	for n, request := range s.catalog.requests {
		value := reflect.New(request.goType).Elem()
		record := in.RecordableVariable("request "+request.name, value.Addr().Interface(), func() { s.answerReplayed(n, sender, value) })
		t.requests = append(t.requests, func(decoded reflect.Value) {
			value.Set(decoded)
			record()
			value.SetZero()
		})
	}
	t.seen = app.Recordable(in, "seen", func(r recordedSeen) {
		if session := s.sessions[r.Client]; session != nil {
			session.inputs.seen = r.Time
		}
	})
	recordHistory := app.Recordable(in, "history", func(r recordedHistory) {
		if uint(r.Number) < uint(len(s.histories)) {
			s.room.Fail(s.histories[r.Number].resume(r))
		}
	})
	recordSession := app.Recordable(in, "session", s.addReplayed)
	in.OnSnapshot(func() {
		for _, client := range slices.Sorted(maps.Keys(s.sessions)) {
			recordSession(recordedSession{client, s.sessions[client].conn != nil})
			t.seen(recordedSeen{client, s.sessions[client].inputs.seen})
			if issued, ok := s.travel.issued[client]; ok {
				s.travel.recordIssue(issued)
			}
		}
		for n, h := range s.histories {
			if r, err := h.describe(n); err == nil { // else its component is transient, and a snapshot lacks that too
				recordHistory(r)
			}
		}
	})
}

// recordEvent returns the function that records an event of a session. A replay calls note, and then publishes the event.
func recordEvent[E any](s *Server, kind string, note func(E)) (record func(E)) {
	return app.Recordable(s.tape.inlet, kind, func(event E) {
		note(event)
		app.BusOf[E](s.db).Publish(event)
		s.db.Settle()
	})
}

func (t *tape) noteSeen(of *session) {
	if of.recordedSeen != of.inputs.seen {
		of.recordedSeen = of.inputs.seen
		t.seen(recordedSeen{of.id, of.recordedSeen})
	}
}

func (t *tape) input(sender ID, number int) {
	t.sender(sender)
	t.inputs[number]()
}

func (t *tape) request(sender ID, number int, value reflect.Value) {
	t.sender(sender)
	t.requests[number](value)
}

func (s *Server) addReplayed(r recordedSession) {
	if s.sessions[r.Client] = (&session{id: r.Client}); r.Connected {
		s.tape.connected[r.Client] = true
	}
}

func (s *Server) answerReplayed(number int, sender ID, request reflect.Value) {
	if h := s.answerers[number]; h != nil {
		defer h.request.SetZero()
		defer h.reply.SetZero()
		h.request.Set(request)
		_ = h.fn(sender) // there is nobody to answer
		s.db.Settle()
	}
}

func (h *history) describe(number int) (recordedHistory, error) {
	packer, err := packing.New(h.variable.Type())
	if err != nil {
		return recordedHistory{}, err
	}
	r := recordedHistory{Number: number, Recorded: h.recorded, Layout: packer.Layout()}
	for _, t := range h.trails {
		values, err := packer.Append(nil, t.values.Slice(0, len(t.times)).Interface())
		if err != nil {
			return r, err
		}
		r.Trails = append(r.Trails, recordedTrail{t.key, t.times, values})
	}
	return r, nil
}

// resume gives a history what it had at the snapshot that a replay begins with.
func (h *history) resume(r recordedHistory) error {
	packer, err := packing.New(h.variable.Type())
	if err != nil {
		return err
	}
	decoder, err := packer.Decoder(r.Layout)
	if err != nil {
		return err
	}
	h.keepOnly(-1)
	h.recorded = r.Recorded
	for _, recorded := range r.Trails {
		values, err := decoder.Decode(recorded.Values, len(recorded.Times))
		if err != nil {
			return err
		}
		for i, at := range recorded.Times {
			h.variable.Set(reflect.ValueOf(values).Index(i))
			h.extend(recorded.Key, at, h.server.maxLag+h.server.room.Pace().Delta)
		}
	}
	return nil
}
