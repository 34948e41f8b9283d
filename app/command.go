package app

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/shoal-ecs/shoal/database/codec"
)

// A Command lets other goroutines change a room by sending it values of type T. They go through the inbox, in order
// with posts. Unlike a posted closure, a value can be recorded and replayed. Any goroutine may call its methods, but for Run.
// The sender must not change what a value points to once it is sent.
type Command[T any] struct {
	command *command
	handle  func(T) error
	record  func(T)
}

// A Request is a [Command] with a reply.
type Request[T, Reply any] struct {
	command *command
	handle  func(T) (Reply, error)
	record  func(T)
}

// A command is a [Command] or a [Request] without its types.
type command struct {
	room *Room
	name string
}

// NewCommand returns a command that has handle run on the loop with each value. Call it in a constructor, or on the
// loop. The name identifies the command in recordings. It fails if the room has a command of that name, or if package
// codec cannot pack a T.
func NewCommand[T any](r *Room, name string, handle func(T) error) (*Command[T], error) {
	c, err := r.newCommand(name, (*T)(nil), handle == nil)
	if err != nil {
		return nil, err
	}
	replay := func(value T) { r.performPost(func() { _ = handle(value) }) } // the live room has dealt with the error
	return &Command[T]{c, handle, Recordable(r.tape.commands, name, replay)}, nil
}

// NewRequest is [NewCommand] for a function with a reply.
func NewRequest[T, Reply any](r *Room, name string, handle func(T) (Reply, error)) (*Request[T, Reply], error) {
	c, err := r.newCommand(name, (*T)(nil), handle == nil)
	if err != nil {
		return nil, err
	}
	replay := func(value T) { r.performPost(func() { _, _ = handle(value) }) }
	return &Request[T, Reply]{c, handle, Recordable(r.tape.commands, name, replay)}, nil
}

// newCommand takes a nil pointer to the type of the values.
func (r *Room) newCommand(name string, pointer any, noHandler bool) (*command, error) {
	if err := checkName("command", name); err != nil {
		return nil, err
	}
	if noHandler {
		return nil, fmt.Errorf("app: command %q has a nil function", name)
	}
	if r.tape.commands.kinds[name] != nil {
		return nil, fmt.Errorf("app: two commands are named %q: rename one", name)
	}
	if _, err := codec.New(reflect.TypeOf(pointer).Elem()); err != nil {
		return nil, fmt.Errorf("app: command %q could not be recorded: %w", name, err)
	}
	return &command{r, name}, nil
}

// Post sends a value, as [Room.Post] does a closure. An error from the command's function goes to the room's [OnError]
// handler. A replay ignores the value, since it has the recorded ones.
func (c *Command[T]) Post(value T) error { return c.command.post(func() error { return c.Run(value) }) }

// Do sends a value, waits as [Room.Do] does, and returns the error of the command's function. A replay refuses it.
func (c *Command[T]) Do(ctx context.Context, value T) error {
	return c.command.do(ctx, func() error { return c.Run(value) })
}

// Run calls the command's function at once, and is for the loop. Within a posted closure the value is recorded, so a closure
// that only runs commands can be replayed. That suits a call that takes a closure, such as that of a commit log:
//
//	err := log.Do(ctx, func() error { return deposit.Run(value) })
func (c *Command[T]) Run(value T) error {
	return c.command.run(func() { c.record(value) }, func() error { return c.handle(value) })
}

// Call is [Command.Do] with a reply.
func (q *Request[T, Reply]) Call(ctx context.Context, value T) (reply Reply, err error) {
	err = q.command.do(ctx, func() (err error) {
		reply, err = q.Run(value)
		return err
	})
	return reply, err
}

// Run is [Command.Run] with a reply.
func (q *Request[T, Reply]) Run(value T) (reply Reply, err error) {
	err = q.command.run(func() { q.record(value) }, func() (err error) {
		reply, err = q.handle(value)
		return err
	})
	return reply, err
}

// run records only a call that a post makes itself. A replay repeats any other by running the code that made it.
func (c *command) run(record func(), handle func() error) error {
	r, t := c.room, &c.room.tape
	switch {
	case !t.inPost:
		return handle()
	case r.replaying: // the recorded value has been applied
		return nil
	}
	t.inPost = false
	defer func() { t.inPost = true }()
	watched := t.watching && !r.db.Held()
	if watched && t.changed() {
		t.closureChanged = true
	}
	record()
	t.closurePanicked = false // a replay repeats a panic of the command's
	err := handle()
	if t.closurePanicked = true; !r.db.Held() {
		r.db.Settle()
	}
	if watched && !r.db.Held() {
		t.changed()
	}
	return err
}

func (c *command) post(run func() error) error {
	if c.room.replaying {
		return nil
	}
	return c.room.post(func() {
		if err := run(); err != nil {
			c.room.db.Report(fmt.Errorf("app: command %q: %w", c.name, err))
		}
	})
}

func (c *command) do(ctx context.Context, run func() error) error {
	if c.room.replaying {
		return roomError{c.room.name, errors.New("it is a replay, which takes no commands")}
	}
	return c.room.do(ctx, run, c.room.post)
}
