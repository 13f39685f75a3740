package event

import (
	"slices"
	"strings"
)

// hangUps end the errors of a caller that has only gone away, as a load balancer's probe does. Package http gives them as text.
var hangUps = []string{"EOF", "connection reset by peer", "broken pipe", "i/o timeout", "use of closed network connection", "context canceled", "context deadline exceeded"}

// EmitTLSFailure reports a handshake that has failed on one of the queue manager's ports.
func (l *Log) EmitTLSFailure(door, from, cause string) {
	if !slices.ContainsFunc(hangUps, func(end string) bool { return strings.HasSuffix(cause, end) }) {
		l.Emit(Event{Kind: RefusedTLS, From: from, Text: "a TLS handshake has failed on the " + door + " port: " + strings.TrimPrefix(cause, "TLS failed: "), Details: Details{"door": door}})
	}
}
