// This file applies each client's inputs one a tick, at the tick that the client has stamped them with.
//
// A predicting client runs ahead of the server, so that its inputs arrive just before they are due:
//
//	the server is at tick 100, and gets the input for 103   it waits
//	tick 103                                                it is published
//	tick 104, whose input has not come                      that of 103 is published again
//
// Each update tells the client when its least punctual input arrived, and the client sets its lead by that.

package replication

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

const (
	maxLead    = 128                    // ticks that a client may be ahead of its last update
	repeatTime = 250 * time.Millisecond // for which an input stands in for missing ones
)

// EachTick makes an [Input] the state of a player's controls, which a [Predictor] sends for every tick. The server
// publishes at most one for each client and tick, so a client gains nothing by sending faster. If a tick's input has not come,
// the last one is published again, for up to a quarter of a second. Of those from [Send], a tick publishes the latest, once.
//
// A schema has one such input at most, and its room must not be [app.OnDemand].
func (e Entry) EachTick() Entry {
	e.eachTick = true
	return e
}

// Predicted has a [Predictor] compute a component ahead of the server, on the entities that its client is the [Owner] of.
func (e Entry) Predicted() Entry {
	e.predicted = true
	return e
}

// checkPrediction refuses marks that do not suit an entry.
func (c *catalog) checkPrediction(e Entry) error {
	switch {
	case (e.predicted || e.blending != nil) && (!e.role.isComponent() || e.relation != nil):
		return fmt.Errorf("%v is Predicted or Interpolated, which are only for components", e.subject())
	case e.eachTick && e.role != input:
		return fmt.Errorf("%v has EachTick, which is only for an input", e.subject())
	case e.eachTick && c.tickInput() >= 0:
		return fmt.Errorf("%v is a second input with EachTick: put all the controls in one", e.subject())
	}
	return nil
}

// tickInput returns the number of the input with EachTick, or -1.
func (c *catalog) tickInput() int {
	return slices.IndexFunc(c.inputs, func(e compiled) bool { return e.eachTick })
}

func checkPace(c *catalog, pace app.Pace) error {
	if c.tickInput() >= 0 && pace.OnDemand {
		return errors.New("replication: an input has EachTick, which needs ticks of one length: remove app.OnDemand")
	}
	return nil
}

// newAllowance gives stamped inputs a bucket of their own, which suits the tick rate whatever InputRate is.
func (s *Server) newAllowance() *allowance {
	now := time.Now()
	a := newAllowance(s.inputRate, s.inputBurst, now)
	a.stamped = newBucket(3*(1+int(time.Second/max(s.room.Pace().Delta, time.Microsecond))), maxLead, now)
	return a
}

// predictionInfo is what a welcome says to a client that may predict or interpolate.
type predictionInfo struct {
	Tick         int64                `json:"tick"`            // its length in nanoseconds
	Input        string               `json:"input,omitempty"` // the one with EachTick
	Predicted    []string             `json:"predicted,omitempty"`
	Interpolated map[string]*blending `json:"interpolated,omitempty"`
}

// predictionFor returns nil if the dialect has nothing that is stamped or interpolated.
func (s *Server) predictionFor(d *dialect) *predictionInfo {
	info := &predictionInfo{Tick: int64(s.room.Pace().Delta), Interpolated: map[string]*blending{}}
	if n := s.catalog.tickInput(); n >= 0 && slices.Contains(d.inputNumbers, n) {
		info.Input = s.catalog.inputs[n].name
	}
	for n, e := range s.catalog.components {
		if e.predicted && d.componentNumbers[n] >= 0 {
			info.Predicted = append(info.Predicted, e.name)
		}
		if e.blending != nil && d.componentNumbers[n] >= 0 {
			info.Interpolated[e.name] = e.blending
		}
	}
	if info.Input == "" && len(info.Interpolated) == 0 {
		return nil
	}
	return info
}

func (s *Server) takesStamps(c *connection) bool {
	info := s.predictionFor(c.dialect)
	return c.has(featurePrediction) && info != nil && info.Input != ""
}

// tickInputs are one session's.
type tickInputs struct {
	waiting     []stamped // by tick, modulo its length; nil until the first comes
	last        stamped   // the one that is repeated
	repeated    time.Duration
	unstamped   []byte // the latest from Send
	tick        uint64 // the last in which the session was attended
	seen        time.Duration
	corrections uint64
	feedback
}

// feedback is what an update says of a client's stamped inputs.
type feedback struct {
	included         uint64 // the stamp of the latest that has been published
	latest, latestAt uint64 // the stamp of the least punctual since the last update, or zero, and the tick that it came in
}

type stamped struct {
	tick    uint64
	seen    time.Duration // the server's time that the client was showing
	message []byte        // as an input without a stamp
}

// takeTickInput keeps a message for its tick, and reports false if it is of another sort.
func (s *Server) takeTickInput(from *session, message []byte, step core.Step) (bool, error) {
	n := s.catalog.tickInput()
	if n < 0 {
		return false, nil
	}
	in, head := &from.inputs, uint64(slices.Index(from.dialect.inputNumbers, n)+1)
	if !bytes.HasPrefix(message, []byte{extendedMessage, stampedMessage}) {
		number, _ := binary.Uvarint(message)
		if number != 0 && number == head {
			in.unstamped = message
		}
		return number != 0 && number == head, nil
	}
	r := reader{data: message[2:]}
	next := stamped{tick: r.uint(), seen: time.Duration(r.uint() & (1<<62 - 1))}
	if r.bool() {
		in.corrections++
	}
	if next.tick == 0 || next.tick > maxSafeInteger || head == 0 {
		r.fail("a stamp is out of range, or the schema has no input with EachTick")
	}
	if r.err != nil {
		return true, r.err
	}
	next.message = append(binary.AppendUvarint(nil, head), r.data...)
	if in.latest == 0 || step.Tick+in.latest >= in.latestAt+next.tick {
		in.latest, in.latestAt = next.tick, step.Tick
	}
	if in.waiting == nil {
		in.waiting = make([]stamped, maxLead)
	}
	switch {
	case next.tick >= step.Tick+maxLead:
	case next.tick >= step.Tick:
		in.waiting[next.tick%maxLead] = next
	case next.tick > in.last.tick: // it is late, but a better guess than the one before it
		in.last, in.repeated = next, 0
	}
	return true, nil
}

// follow forgets the inputs of another history, or of an earlier connection.
func (in *tickInputs) follow(step core.Step) {
	if step.Tick != in.tick+1 {
		clear(in.waiting)
		in.last, in.seen, in.feedback = stamped{}, 0, feedback{}
	}
	in.tick = step.Tick
}

// due returns the input to publish in this tick, or nil.
func (in *tickInputs) due(step core.Step) []byte {
	unstamped := in.unstamped
	in.unstamped = nil
	switch slot := step.Tick % maxLead; {
	case in.waiting != nil && in.waiting[slot].tick == step.Tick:
		in.last, in.repeated, in.waiting[slot] = in.waiting[slot], 0, stamped{}
	case unstamped != nil:
		in.last.message, in.seen = nil, 0
		return unstamped
	case in.last.message == nil || in.repeated >= repeatTime:
		return nil
	default:
		in.repeated += step.Delta
	}
	in.included = in.last.tick
	if in.last.seen != 0 { // a client's time does not go back, so it cannot pick the moment that suits each shot
		in.seen = max(in.seen, min(in.last.seen+in.repeated, step.Elapsed))
	}
	return in.last.message
}

// takeFeedback returns what the next update says.
func (in *tickInputs) takeFeedback() feedback {
	f := in.feedback
	in.latest, in.latestAt = 0, 0
	return f
}

func (f *feedback) write(w *writer) {
	w.uint(f.included)
	if w.uint(f.latest); f.latest != 0 {
		w.uint(f.latestAt)
	}
}

func (f *feedback) read(r *reader) {
	if *f = (feedback{included: r.uint(), latest: r.uint()}); f.latest != 0 {
		f.latestAt = r.uint()
	}
}
