package replication

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Handle has fn answer a [Request] of the server's schema, until stop is called. It panics if the schema has no
// such request, or if that has a handler already.
//
// fn runs once for each call, however often the connection drops, in order with that client's inputs. As with
// [app.Room.Do], its changes apply at once, and the world is settled after it. The client gets the reply with its next update, so it then has the state that
// the call has caused. An error's text is shown to the client, and undoes nothing: for that, use DB.Transact in fn.
func Handle[T, Reply any](s *Server, fn func(From[T]) (Reply, error)) (stop func()) {
	return HandleDurably(s, nil, fn)
}

// HandleDurably is [Handle], except that a reply or an error is sent only once the tick that fn ran in is durable.
// While the log's store fails, the client waits. With a nil log it is Handle.
//
//go:noinline
func HandleDurably[T, Reply any](s *Server, log CommitLog, fn func(From[T]) (Reply, error)) (stop func()) {
	request, reply := new(T), new(Reply)
	return s.handle(log, request, reply, func(sender ID) (err error) {
		*reply, err = fn(From[T]{sender, *request})
		return err
	})
}

// A handler answers one type of request.
type handler struct {
	log            CommitLog // nil if replies need not wait
	request, reply reflect.Value
	fn             func(sender ID) error // reads request, and sets reply
}

var (
	errNoHandler     = errors.New("the server has no handler for this request")
	errHandlerFailed = errors.New("the server has failed to answer")
)

func (s *Server) handle(log CommitLog, request, reply any, fn func(ID) error) (stop func()) {
	h := &handler{log: log, fn: fn, request: variable(request), reply: variable(reply)}
	n, err := s.catalog.requestOf(h.request.Type(), h.reply.Type())
	if err == nil && s.answerers[n] != nil {
		err = errors.New("it has a handler already")
	}
	if err != nil {
		panic(fmt.Sprintf("replication: cannot handle %v: %v", h.request.Type(), err))
	}
	s.answerers[n] = h
	return func() {
		if s.answerers[n] == h {
			s.answerers[n] = nil
		}
	}
}

// answer runs a call, unless it has run before. The reader is past the message's first two bytes.
func (s *Server) answer(from *session, r *reader) error {
	call, number := r.uint(), r.uint()
	switch {
	case r.err != nil || call <= from.lastCall: // a client repeats its unanswered calls when it reconnects
		return r.err
	case call != from.lastCall+1 || number >= uint64(len(from.dialect.requestNumbers)):
		r.fail("a call is out of turn, or the schema has no such request")
		return r.err
	case len(from.undurable) >= maxCalls:
		return fmt.Errorf("%w: more than %d calls are unanswered", ErrLimit, maxCalls)
	}
	from.lastCall = call
	n := from.dialect.requestNumbers[number]
	t, h := &s.catalog.requests[n], s.answerers[n]
	if h == nil {
		s.db.Report(fmt.Errorf("replication: client %d has sent the request %v, which has no handler: call Handle", from.id, t.goType))
		s.reply(from, call, newRefusal(t, errNoHandler), nil)
		return nil
	}
	defer h.request.SetZero()
	if t.body.decode(r, h.request); r.finish() != nil {
		return r.err
	}
	err := errHandlerFailed // which stays if it panics
	defer func() { s.reply(from, call, s.newReply(t, h, err), h.log) }()
	s.tape.request(from.id, n, h.request)
	err = h.fn(from.id)
	s.db.Settle()
	return nil
}

func (s *Server) newReply(t *messageType, h *handler, err error) *message {
	defer h.reply.SetZero()
	if err != nil {
		return newRefusal(t, err)
	}
	m, err := s.newMessage(t.reply, h.reply)
	if err != nil {
		s.db.Report(fmt.Errorf("replication: the reply to %v is not sent: %w", t.goType, err))
		return newRefusal(t, errHandlerFailed)
	}
	s.resolveNames(m)
	m.kind = replyMessage
	return m
}

// newRefusal has the text of the listed error that err is, if any, and then err's own.
func newRefusal(t *messageType, err error) *message {
	var listed string
	if i := slices.IndexFunc(t.errs, func(target error) bool { return errors.Is(err, target) }); i >= 0 {
		listed = t.errs[i].Error()
	}
	var w writer
	w.string(shorten(listed, maxReason))
	w.string(shorten(err.Error(), maxReason))
	return &message{kind: refusalMessage, data: w.data}
}

// reply takes a log that may be nil.
func (s *Server) reply(to *session, call uint64, m *message, log CommitLog) {
	if m.call = call; log != nil {
		to.undurable = append(to.undurable, undurableReply{m, s.nextCommit(log, s.room.Wake)})
		return
	}
	s.stamp(m)
	s.enqueue(to, m)
}
