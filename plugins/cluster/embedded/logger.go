package embedded

import (
	"fmt"
	"log/slog"
)

// A logger passes on what a server says is wrong. Its own would exit the process at a
// fatal error, such as a port that is taken.
type logger struct {
	log   *slog.Logger
	fatal chan error
}

func (*logger) Tracef(string, ...any)  {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Noticef(string, ...any) {}

func (l *logger) Warnf(format string, args ...any) {
	l.log.Warn("NATS server", "says", fmt.Sprintf(format, args...))
}

func (l *logger) Errorf(format string, args ...any) {
	l.log.Error("NATS server", "says", fmt.Sprintf(format, args...))
}

func (l *logger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
