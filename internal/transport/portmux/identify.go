package portmux

import (
	"bytes"
	"slices"
	"strings"
)

var httpStarts = []string{"GET ", "POST ", "PUT ", "HEAD ", "DELETE ", "OPTIONS ", "PATCH ", "CONNECT ", "PRI ", "HTTP/"}

func isHTTP(first []byte) bool {
	return slices.ContainsFunc(httpStarts, func(start string) bool {
		return bytes.HasPrefix(first, []byte(start)) || len(first) >= 5 && strings.HasPrefix(start, string(first)) // TLS reports only five bytes.
	})
}

// Identify names the protocol that a stream's first bytes belong to, and says what the user who connected to the wrong
// port should do.
func Identify(first []byte) (protocol, advice string) {
	starts := func(prefix string) bool { return bytes.HasPrefix(first, []byte(prefix)) }
	switch {
	case isHTTP(first):
		return "HTTP", "point the client at the HTTP address (--http)"
	case starts("AMQP"):
		return "AMQP", "point the client at the AMQP address (--amqp)"
	case starts("\x16\x03"), starts("\x15\x03"):
		return "TLS", "this queue manager has no tls block: give it one, or connect without TLS"
	case starts("FERRY"):
		return "the protocol of queue managers", "point the CONNAME at the --listen address"
	case starts("TSH"):
		return "IBM MQ's own protocol", "Ferry does not speak it: connect applications over AMQP 1.0 or HTTP, and channels to other Ferry queue managers"
	}
	return "an unknown protocol", "queue managers use the --listen address, and applications the HTTP or AMQP address"
}

// plainError says that a peer has not begun with TLS.
type plainError struct{ first []byte }

func (e *plainError) Error() string {
	protocol, _ := Identify(e.first)
	return "it speaks " + protocol + " without TLS"
}
