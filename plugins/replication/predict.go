// This file runs the server's own systems on a client, ahead of the server.
//
// They run in a second world, the simulation, which has a copy of all that the client sees. Only its
// results reach the mirror, so nothing that follows the mirror hears of a replay:
//
//	Step          stamps the input with tick 110, sends it, runs that tick and takes a checkpoint
//	update 100    the simulation's values at checkpoint 100 are the server's, so nothing is redone
//	update 103    one differs: it goes back to 103, takes the server's values, and runs 104 to 110 again

package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Predictor shows a player the result of an input at once, by running some of the server's systems ahead of the
// server. T is the schema's input with [Entry.EachTick]. It is for the goroutine that owns the client's mirror.
type Predictor[T any] struct {
	*predictor
	input *T
}

// Predict starts to predict the [Entry.Predicted] components of the entities that a client owns. plugins are as for [app.Open],
// and should be those of the server's that turn a [From] of T into changes of those components. They find the player's entities with [Owned].
//
// The plugins run in a world of their own, so they must not be among those of the mirror's room. An entity that they spawn with
// the client as its [Owner], such as a shot, is in the mirror at once. It then becomes the one that the server spawns, or is destroyed if the server spawns none.
func Predict[T any](ctx context.Context, c *Client, plugins ...fx.Option) (*Predictor[T], error) {
	input := new(T)
	p, err := newPredictor(ctx, c, variable(input), plugins)
	if err != nil {
		return nil, fmt.Errorf("replication: cannot predict: %w", err)
	}
	return &Predictor[T]{p, input}, nil
}

// Step is one tick of the client. Call it once in each [Predictor.Delta], outside loops and callbacks, in place of [Client.Poll] and
// [Client.Interpolate]. It applies the updates that have come, corrects the prediction if need be, sends the
// input, and writes its result to the mirror. It returns an error once the session is over, or a predicted system has failed.
func (p *Predictor[T]) Step(input T) error {
	*p.input = input
	return p.step()
}

// Delta returns the length of the server's tick. It may change when the client has [Moved].
func (p *Predictor[T]) Delta() time.Duration { return p.delta }

// Corrections counts the updates that have shown the prediction to be wrong.
func (p *Predictor[T]) Corrections() int { return p.corrections }

// Close stops the predicted systems, and gives the mirror the server's values again. The client stays open.
func (p *Predictor[T]) Close() error { return p.close() }

// Forward has the events of type E that the predicted systems publish repeated on the mirror's bus, with their keys
// translated. Those of a replay are not, so this is how a shot makes its sound once. It panics if E keeps keys behind a pointer; see [core.Remapper].
func Forward[E, T any](p *Predictor[T]) (stop func()) {
	remap, err := core.Remapper[E]()
	if err != nil {
		panic("replication: cannot forward an event: " + err.Error())
	}
	bus := app.BusOf[E](p.mirror.db)
	return app.BusOf[E](p.room.DB()).Stream().Subscribe(func(event E) {
		if !p.replaying {
			p.effects = append(p.effects, func() {
				if remap != nil {
					remap(&event, p.shownKey)
				}
				bus.Publish(event)
			})
		}
	})
}

// A predictor is the part of a Predictor that does not depend on its type.
type predictor struct {
	simulation
	client   *Client
	variable reflect.Value // the input of this Step
	codec    *codec
	inlet    inlet
	room     *app.Room
	journal  *database.Journal
	delta    time.Duration

	ticks      [maxLead + 1]pastTick // by tick, modulo its length
	tick       uint64                // the last that the simulation has run
	confirmed  uint64                // the tick of the last update that it has been compared with
	compared   uint64                // how many updates the mirror had applied then
	clock      time.Duration         // Delta for each Step so far
	lead       peak                  // by how many ticks the server's count was past that of Steps, when inputs arrived
	outliers   int                   // updates in a row that have asked for a much longer lead
	skippedAt  time.Duration         // when a Step last ran no tick
	running    []byte                // the input of the tick under way, or nil
	lastInput  []byte
	replaying  bool
	effects    []func()
	unreported bool // the server has not been told of a correction

	corrections int
}

type pastTick struct {
	tick   uint64
	input  []byte // nil if none was sent
	sentAt time.Duration
	outcome
}

func newPredictor(ctx context.Context, c *Client, input reflect.Value, plugins []fx.Option) (_ *predictor, err error) {
	n, info := c.catalog.tickInput(), c.welcome.Load().Prediction
	switch {
	case n < 0 || c.catalog.inputs[n].goType != input.Type():
		return nil, fmt.Errorf("the schema needs Input[%v]().EachTick()", input.Type())
	case !c.mirror.stamps || info.Input != c.catalog.inputs[n].name || info.Tick <= 0:
		return nil, fmt.Errorf("%w: the server does not take %v in each tick", ErrMismatch, input.Type())
	case c.mirror.predictor != nil:
		return nil, errors.New("the client has a predictor already")
	}
	p := &predictor{client: c, variable: input, codec: c.catalog.inputs[n].codec, delta: time.Duration(info.Tick)}
	own := app.NewPlugin("prediction",
		app.Name("prediction"), app.TickRate(max(1, int(time.Second.Round(p.delta)/p.delta))),
		app.System("replication.receive", p.newReceiver, app.In(app.Input), app.First(), app.Priority(200)))
	if p.room, err = app.Open(ctx, append([]fx.Option{own, app.Manual()}, plugins...)...); err != nil {
		return nil, err
	}
	db := p.room.DB()
	if err = p.init(db, c); err == nil {
		p.journal, err = db.NewJournal()
	}
	if err == nil {
		err = p.journal.IncludeAll()
	}
	if err != nil {
		return nil, errors.Join(err, p.room.Close())
	}
	p.inlet, c.mirror.predictor = c.catalog.inlets(db)[n], p
	return p, nil
}

// newReceiver returns the system that publishes each tick's input in the simulation, as the server will.
func (p *predictor) newReceiver(db *database.DB) app.Logic {
	return app.Logic{
		Start: func(scope *app.Scope) error { ownersOf(db).start(scope); return nil },
		Run: func(core.Step) {
			if p.running != nil {
				p.inlet.decode(&reader{data: p.running, key: p.knownKey}, p.inlet.value)
				p.inlet.publish(p.client.ID())
				p.inlet.value.SetZero()
			}
		},
	}
}

func (p *predictor) step() error {
	c, m := p.client, p.mirror
	if m.db.Held() {
		panic("replication: Step inside a loop or a callback: call it after that ends")
	}
	if m.predictor != p {
		return errors.New("replication: the predictor has been closed")
	}
	input, err := c.encode(make([]byte, 0, 16), p.codec, p.variable)
	if p.variable.SetZero(); err == nil && len(input)+maxStamp > c.welcome.Load().InputSize {
		err = fmt.Errorf("%w: it has %d bytes with its stamp, and the server takes %d", ErrLimit, len(input)+maxStamp, c.welcome.Load().InputSize)
	}
	if err != nil {
		return fmt.Errorf("replication: sending %v: %w", p.variable.Type(), err)
	}
	seen := m.interpolation.shown // the player chose the input by what the last Step showed
	p.clock += p.delta
	if _, _, err = c.Poll(); err != nil {
		return err
	}
	if m.applied != p.compared {
		p.compared, err = m.applied, p.reconcile(m.latest)
	}
	if err == nil && m.applied != 0 {
		err = p.advance(input, seen)
	}
	if err != nil {
		return fmt.Errorf("replication: predicting: %w", err)
	}
	p.show(p.delta)
	c.Interpolate(p.delta)
	effects := p.effects
	p.effects = nil
	for _, publish := range effects {
		publish()
	}
	return nil
}

// advance runs one tick, or more or none if the client's lead is wrong. It makes small changes only while
// the input stays the same, so that no press of a button is lost or doubled.
func (p *predictor) advance(input []byte, seen time.Duration) error {
	const margin, slack, far = 2, 2, 30 // in ticks
	behind := int64(p.clock/p.delta) + p.lead.max() + margin - int64(p.tick+1)
	steady, count := bytes.Equal(input, p.lastInput), 1
	switch p.lastInput = input; {
	case behind > slack: // inputs for those ticks would be late
		for ; behind > slack && p.tick+1 < p.confirmed+maxLead; behind-- {
			if err := p.run(nil); err != nil {
				return err
			}
		}
		count += int(min(behind, slack))
	case behind > 0 && steady:
		count++
	case behind < -far || behind < -slack && steady && p.clock-p.skippedAt >= far*p.delta:
		count, p.skippedAt = 0, p.clock
	}
	for ; count > 0 && p.tick < p.confirmed+maxLead; count-- {
		p.send(p.tick+1, seen, input)
		if err := p.run(input); err != nil {
			return err
		}
		p.past(p.tick).sentAt = p.clock
	}
	return nil
}

// send does nothing between connections. The server's next updates then correct the prediction.
func (p *predictor) send(tick uint64, seen time.Duration, input []byte) {
	if l := p.client.line.Load(); l != nil && l.session == p.mirror.session {
		w := writer{data: []byte{extendedMessage, stampedMessage}}
		w.uint(tick)
		w.uint(uint64(seen))
		w.bool(p.unreported)
		p.unreported = false
		_ = l.socket.Write(p.client.ctx, websocket.MessageBinary, append(w.data, input...)) // reading finds out why it fails
	}
}

func (p *predictor) past(tick uint64) *pastTick { return &p.ticks[tick%uint64(len(p.ticks))] }

// recallTick recalls the outcome of a tick. It reports false unless the simulation can go back to that.
func (p *predictor) recallTick(tick uint64) bool {
	past := p.past(tick)
	ok := past.tick == tick && tick > p.confirmed && tick <= p.tick && p.journal.Reaches(past.checkpoint)
	if ok {
		p.recall(&past.outcome)
	}
	return ok
}

// run runs the simulation's next tick.
func (p *predictor) run(input []byte) error {
	p.tick++
	p.running, p.ticking, p.spawnCount = input, p.tick, 0
	err := p.room.StepBy(p.delta)
	if p.ticking = 0; err != nil {
		return err
	}
	past := p.past(p.tick)
	if !p.replaying {
		past.tick, past.input, past.sentAt = p.tick, input, 0
	}
	past.checkpoint, err = p.journal.FullCheckpoint()
	p.record(&past.outcome)
	return err
}

// hear takes an update's feedback on the client's inputs.
func (p *predictor) hear(f feedback) {
	const stall, patience = 12, 4 // ticks, and updates
	past := p.past(f.latest)
	if f.latest == 0 || past.tick != f.latest || past.sentAt == 0 || f.latestAt > maxSafeInteger {
		return
	}
	lead := int64(f.latestAt) - int64(past.sentAt/p.delta)
	if p.outliers++; lead <= p.lead.max()+stall || p.outliers > patience { // one stall is no reason to run far ahead
		p.lead.add(p.clock, lead)
		p.outliers = 0
	}
}

// reconcile brings the simulation in line with the latest update.
func (p *predictor) reconcile(update Update) error {
	checkpoint, ok := p.past(update.Tick).checkpoint, p.recallTick(update.Tick)
	stalled := p.tick >= p.confirmed+maxLead
	p.confirmed = update.Tick
	if !ok || stalled {
		return p.restart(update, checkpoint, ok)
	}
	replay, wrong := p.compare(update.Tick)
	if wrong {
		p.corrections, p.unreported = p.corrections+1, true
	}
	if !replay {
		p.copyNews(p.tick, false)
		p.dropSpawns(update.Tick)
		p.journal.Forget(checkpoint)
		return nil
	}
	p.notePlaces()
	present := p.tick
	if err := p.goBack(checkpoint, update.Tick); err != nil {
		return err
	}
	p.replaying = true
	defer func() { p.replaying = false }()
	for p.tick < present {
		if err := p.run(p.past(p.tick + 1).input); err != nil {
			return err
		}
	}
	p.dropUndone()
	p.noteErrors()
	return nil
}

// goBack takes the simulation to an update's tick, with the server's values.
func (p *predictor) goBack(checkpoint database.Checkpoint, tick uint64) error {
	if err := p.journal.Rewind(checkpoint); err != nil {
		return err
	}
	p.journal.Forget(checkpoint)
	p.tick = tick
	p.rewound(tick)
	p.dropSpawns(tick)
	p.copyNews(tick, true)
	return nil
}

// restart begins again from an update: the first one, or one after a long silence, or of a world that has gone back.
func (p *predictor) restart(update Update, checkpoint database.Checkpoint, reached bool) error {
	const caution = 4 // ticks of extra lead, until inputs have shown what the link needs
	if reached {
		if err := p.goBack(checkpoint, update.Tick); err != nil {
			return err
		}
	}
	p.tick, p.lead = update.Tick, peak{}
	p.lead.add(p.clock, int64(update.Tick)-int64(p.clock/p.delta)+int64(p.client.roundTrip/p.delta)+caution)
	clear(p.ticks[:])
	p.room.SetNow(core.Step{Tick: update.Tick, Elapsed: update.Elapsed, Delta: p.delta})
	p.forgetHistory()
	p.copyNews(update.Tick, true)
	p.journal.Forget(p.journal.Checkpoint())
	return nil
}

func (p *predictor) close() error {
	if p.mirror.predictor == p {
		p.mirror.predictor = nil
		p.detach()
	}
	return p.room.Close()
}
