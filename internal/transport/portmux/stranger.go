package portmux

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// stranger is a kind of program that reaches the port by mistake.
type stranger struct{ what, cure string }

var httpStarts = []string{"GET ", "POST ", "PUT ", "HEAD ", "DELETE ", "OPTIONS ", "PATCH ", "CONNECT ", "PRI ", "HTTP/"}

// Identify names the protocol that a stream's first bytes belong to, and says what its user should do.
func Identify(first []byte) (what, cure string) {
	found := identify(first)
	return found.what, found.cure
}

// identify tells a protocol from the first bytes of a stream.
func identify(first []byte) stranger {
	starts := func(prefix string) bool { return bytes.HasPrefix(first, []byte(prefix)) }
	switch {
	case slices.ContainsFunc(httpStarts, starts):
		return stranger{"HTTP", "point the client at the HTTP address (--http)"}
	case starts("AMQP"):
		return stranger{"AMQP", "point the client at the AMQP address (--amqp)"}
	case starts("\x16\x03"), starts("\x15\x03"):
		return stranger{"TLS", "this queue manager has no tls block: give it one, or connect without TLS"}
	case starts("FERRY"):
		return stranger{"the protocol of queue managers", "point the CONNAME at the --listen address"}
	case starts("TSH"):
		return stranger{"IBM MQ's own protocol", "Ferry does not speak it: connect applications over AMQP 1.0 or HTTP, and channels to other Ferry queue managers"}
	}
	return stranger{"an unknown protocol", "queue managers use the --listen address, and applications the HTTP or AMQP address"}
}

const quietPeriod = time.Minute

// quietLog writes each message at most once in a quiet period. Messages come from a fixed set, which bounds the map.
type quietLog struct {
	logger hclog.Logger
	mu     sync.Mutex
	last   map[string]time.Time
}

func (q *quietLog) warn(message string, args ...any) {
	q.mu.Lock()
	last, seen := q.last[message]
	due := !seen || time.Since(last) >= quietPeriod
	if due {
		q.last[message] = time.Now()
	}
	q.mu.Unlock()
	if due {
		q.logger.Warn(message, args...)
	}
}
