package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Connect is [nats.Connect] with the settings that a node needs: it reconnects soon,
// and for ever, and finds a dead link within three seconds. Credentials and TLS go among
// the options, which override those settings. It fails at once if no server answers.
func Connect(servers string, options ...nats.Option) (*nats.Conn, error) {
	if strings.Trim(servers, ", \t") == "" {
		return nil, errors.New("cluster: no NATS URL was given: give one, or start a server with package embedded")
	}
	conn, err := nats.Connect(servers, append([]nats.Option{
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(100 * time.Millisecond), nats.PingInterval(time.Second),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			slog.Warn("cluster: NATS reports an error", "error", err)
		}),
	}, options...)...)
	if _, quotesTheURL := errors.AsType[*url.Error](err); quotesTheURL {
		err = errors.New("that is not a URL, or a list of them with commas")
	}
	if err != nil {
		return nil, fmt.Errorf("cluster: cannot connect to NATS at %.300q: %w", withoutSecrets(servers), err)
	}
	return conn, nil
}

// withoutSecrets cuts the users, passwords and tokens from a list of URLs, even
// malformed ones.
func withoutSecrets(servers string) string {
	var hosts []string
	for server := range strings.SplitSeq(servers, "://") {
		server = server[strings.LastIndex(server, "@")+1:]
		hosts = append(hosts, server)
	}
	return strings.Join(hosts, "://")
}
