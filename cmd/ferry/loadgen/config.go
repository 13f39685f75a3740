// Package loadgen puts load on an AMQP 1.0 broker, and checks that every message arrives once.
//
// Each producer and each consumer has a connection of its own, with one session and one link. They write and
// acknowledge in batches, and allocate nothing for a message.
//
// load.go runs the producers (producer.go) and consumers (consumer.go). dial.go and link.go speak AMQP for both.
// tracker.go stamps and counts the messages, and measures their latency.
package loadgen

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/transport/loopback"
)

// Endpoint is a queue on a broker.
type Endpoint struct {
	URL     *url.URL // From ParseURL.
	Address string
	TLS     *tls.Config // For amqps. Nil trusts the system's certificate authorities.
}

// Config describes a run. The caller must check the ranges of values from a user.
type Config struct {
	To, From Endpoint
	// Producers may be zero if Tracker expects messages that an earlier run left. Window is the most messages that each
	// producer leaves unconfirmed.
	Producers, Window int
	// Consumers may be zero, which leaves the messages on the queue. Prefetch is the credit of each.
	Consumers, Prefetch int
	Persistent          bool
	// Sending ends after Count messages in all, or after Duration. Zero is no limit.
	Count    int64
	Duration time.Duration
	// Rate is in messages a second over all producers. Zero is as fast as the broker confirms.
	Rate int
	// Timeout is how long the broker may make no progress.
	Timeout time.Duration
	Tracker *Tracker
}

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671"}

// ParseURL reads amqp[s]://[USER:PASSWORD@]HOST[:PORT], in which the scheme may be left out. It is then amqps if a password
// would go beyond loopback. The errors never hold the password.
func ParseURL(text string) (*url.URL, error) {
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "amqp://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("write amqp://[USER:PASSWORD@]HOST[:PORT] with nothing after the port, and percent-encode any / ? # % or space in the password")
	}
	if defaultPorts[u.Scheme] == "" {
		return nil, fmt.Errorf("give the broker's AMQP listener, as amqp:// or amqps://, not %s://", u.Scheme)
	}
	if !hasScheme && u.User != nil && !loopback.IsHost(u.Hostname()) {
		u.Scheme = "amqps"
	}
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil, errors.New("the port must be from 1 to 65535")
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: net.JoinHostPort(u.Hostname(), port)}, nil
}
