package commits

// A request's answer goes into the same record as its effects. So after a crash the room has both or neither:
//
//	Request("a7", buy)   runs buy; the room is killed before the caller hears
//	Request("a7", buy)   returns the first answer if that record was durable, and otherwise runs buy

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/shoal-ecs/shoal/database/codec"
)

const (
	maxIDSize     = 256
	maxAnswerSize = 16 << 10
)

// An answer never changes, so the writer may encode it while the loop goes on.
type answer struct {
	_      struct{} `cbor:",toarray"`
	ID     string
	Layout string // of the result's type; empty if there is no result
	Result []byte
	Failed bool
	Error  string

	err error // the error itself, until the process ends
}

// answers is the latest answers.
type answers struct {
	limit int
	all   []*answer // oldest first
	byID  map[string]*answer
}

func (as *answers) add(a *answer) {
	if as.all, as.byID[a.ID] = append(as.all, a), a; len(as.all) <= as.limit {
		return
	}
	if oldest := as.all[0]; as.byID[oldest.ID] == oldest {
		delete(as.byID, oldest.ID)
	}
	as.all[0], as.all = nil, as.all[1:]
}

// Request is [Call] for a request that may be sent again, after a time-out or a crash. If one with the same id has run,
// fn does not, and the result is that one's. So is the error, though after a restart only its text is left.
//
// An id has 1 to 256 bytes, and is good within one world. If clients choose ids, put the client's name in front. T is
// any type that a component could be saved with, and a result may pack into at most 16 KiB. See also [Remember].
func Request[T any](ctx context.Context, l *Log, id string, fn func() (T, error)) (T, error) {
	result := make([]T, 1)
	err := l.request(ctx, id, result, func() (err error) {
		result[0], err = fn()
		return err
	})
	return result[0], err
}

// request takes a slice of one element, which fn sets.
func (l *Log) request(ctx context.Context, id string, result any, fn func() error) error {
	if id == "" || len(id) > maxIDSize {
		return fmt.Errorf("commits: a request's id has %d bytes: want 1 to %d", len(id), maxIDSize)
	}
	return l.Do(ctx, func() error {
		c, err := l.codecOf(reflect.TypeOf(result).Elem())
		if err != nil {
			return fmt.Errorf("commits: a request's result cannot be stored: %w", err)
		}
		if first := l.answers.byID[id]; first != nil {
			return first.repeat(c, result)
		}
		a := newAnswer(id, fn(), c, result)
		l.answers.add(a)
		l.newAnswers = append(l.newAnswers, a)
		return a.err
	})
}

func (l *Log) codecOf(t reflect.Type) (c *codec.Codec, err error) {
	if c = l.codecs[t]; c == nil {
		c, err = codec.New(t)
		l.codecs[t] = c
	}
	return c, err
}

func newAnswer(id string, err error, c *codec.Codec, result any) *answer {
	a := &answer{ID: id, err: err}
	data, err := c.Append(nil, result)
	if err == nil && len(data) > maxAnswerSize {
		err = fmt.Errorf("it has %d bytes, and the limit is %d", len(data), maxAnswerSize)
	}
	if err == nil {
		a.Layout, a.Result = c.Layout(), data
	} else {
		a.err = errors.Join(a.err, fmt.Errorf("commits: request %q has run, but its result cannot be stored: %w", id, err))
	}
	if a.Failed = a.err != nil; a.Failed {
		a.Error = a.err.Error()
		a.Error = a.Error[:min(len(a.Error), maxAnswerSize)]
	}
	return a
}

// repeat copies the answer's result, and returns its error.
func (a *answer) repeat(c *codec.Codec, result any) error {
	if a.Layout != "" {
		var first any
		decoder, err := c.Decoder(a.Layout)
		if err == nil {
			first, err = decoder.Decode(a.Result, 1)
		}
		if err != nil {
			return fmt.Errorf("commits: request %q has run, but with a result of another type: %w", a.ID, err)
		}
		reflect.Copy(reflect.ValueOf(result), reflect.ValueOf(first))
	}
	if a.Failed && a.err == nil {
		return errors.New(a.Error)
	}
	return a.err
}
