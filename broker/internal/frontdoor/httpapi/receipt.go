package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
)

const (
	// largeAnswer is more than a client is likely to take in one read.
	largeAnswer = 16 << 10
	// resetWindow is how long a client that has received a large answer has to show, by a reset, that it left some unread.
	resetWindow = 250 * time.Millisecond
	// stopWindow is how long a stopping queue manager waits for an answer to arrive.
	stopWindow = time.Second
	// longestPoll is the longest pause between two looks at a socket.
	longestPoll = 20 * time.Millisecond
)

// receipt finds out whether an answer has arrived.
type receipt struct {
	request  *http.Request
	socket   *socket // Nil if the connection cannot be asked. An answer that is written then counts as arrived.
	began    time.Time
	reads    int64 // Before the answer.
	stopping context.Context
}

// expectReceipt comes before the answer is written.
func (s *Server) expectReceipt(x *exchange) receipt {
	r := receipt{request: x.r, socket: x.socket, began: time.Now(), stopping: s.running}
	if x.socket != nil {
		r.reads = x.socket.reads.Load()
	}
	return r
}

// await reports whether the client's TCP has acknowledged the whole answer. That says nothing of what the client has
// read, so a large answer also needs a next request, an orderly close, or resetWindow without a reset.
func (r receipt) await(large bool) bool {
	if r.socket == nil {
		return true
	}
	giveUp := time.Now().Add(transferTime)
	var received time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, longestPoll) {
		acknowledged, broken := r.socket.progress()
		now := time.Now()
		if acknowledged && received.IsZero() {
			received = now
		}
		if soon := now.Add(stopWindow); r.stopping.Err() != nil && soon.Before(giveUp) {
			giveUp = soon
		}
		switch {
		case acknowledged && (!large || r.socket.closed.Load() && !r.socket.reset.Load()):
			return true
		case broken:
			return false
		case acknowledged && (now.Sub(received) >= resetWindow || r.hasNextRequest()):
			return true
		case !acknowledged && now.After(giveUp):
			r.socket.abort()
			return false
		}
		r.socket.awaitRead(pause)
	}
}

// hasNextRequest allows for TLS, where the notice that ends a connection is data too, and soon ends the request's context.
func (r receipt) hasNextRequest() bool {
	if r.socket.reads.Load() == r.reads {
		return false
	}
	if r.request.TLS == nil {
		return true
	}
	select {
	case <-r.request.Context().Done():
		return false
	case <-time.After(time.Millisecond):
		return true
	}
}

// unheard reports that the client's machine has been silent since before the answer, as one is that has restarted or
// is cut off. The answer's messages then have no part in its loss.
func (r receipt) unheard() bool { return r.socket != nil && r.socket.lastHeard().Missed(r.began) }

// sendHeld sends an answer whose messages stay with a unit of work or a hold. It reports false if the client was gone before.
func (r receipt) sendHeld(w http.ResponseWriter, unit *qmgr.Unit, send func() error) (heard bool, err error) {
	if !r.unheard() {
		return true, send()
	}
	onSign := unit.ExpectSign()
	if err = send(); err == nil && http.NewResponseController(w).Flush() == nil {
		r.awaitSign()
	}
	if r.unheard() {
		return false, err
	}
	onSign()
	return true, err
}

func (r receipt) awaitSign() {
	for pause := time.Millisecond; r.unheard(); pause = min(2*pause, longestPoll) {
		if _, broken := r.socket.progress(); broken || r.stopping.Err() != nil {
			return
		}
		if time.Since(r.began) > transferTime {
			r.socket.abort()
			return
		}
		r.socket.awaitRead(pause)
	}
}
