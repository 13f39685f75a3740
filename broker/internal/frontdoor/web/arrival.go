package web

import "time"

const (
	// largeAnswer is more than a client is likely to take in one read.
	largeAnswer = 16 << 10
	// resetWindow is how long a client that has received a large answer has to show, by a reset, that it left some unread.
	resetWindow = 250 * time.Millisecond
	// stopWindow is how long a stopping queue manager waits for an answer to arrive.
	stopWindow = time.Second
	// longestPoll is the longest pause between two checks of a socket.
	longestPoll = 20 * time.Millisecond
)

// Arrival finds out whether an answer has reached its client.
type Arrival struct {
	x     *Exchange // If it has no socket, an answer that was written counts as arrived.
	began time.Time
	reads int64 // The socket's count before the answer.
}

// WatchArrival must be called before the answer is written.
func (x *Exchange) WatchArrival() Arrival {
	a := Arrival{x: x, began: time.Now()}
	if x.socket != nil {
		a.reads = x.socket.reads.Load()
	}
	return a
}

// Await sends the rest of the answer, and reports whether the client's TCP has acknowledged all of it. That says
// nothing about what the client has read, so a large answer also needs a next request, an orderly close, or
// resetWindow without a reset.
func (a Arrival) Await() bool {
	if a.x.flush() != nil {
		return false
	}
	socket, large := a.x.socket, a.x.answerSize > largeAnswer
	if socket == nil {
		return true
	}
	giveUp := time.Now().Add(transferTimeout)
	var received time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, longestPoll) {
		acknowledged, broken := socket.progress()
		now := time.Now()
		if acknowledged && received.IsZero() {
			received = now
		}
		if soon := now.Add(stopWindow); a.x.Stopping() && soon.Before(giveUp) {
			giveUp = soon
		}
		switch {
		case acknowledged && (!large || socket.closed.Load() && !socket.reset.Load()):
			return true
		case broken:
			return false
		case acknowledged && (now.Sub(received) >= resetWindow || a.hasNextRequest()):
			return true
		case !acknowledged && now.After(giveUp):
			socket.Abort()
			return false
		}
		socket.awaitRead(pause)
	}
}

// hasNextRequest allows for TLS, where the notice that ends a connection is data too, and soon ends the request's context.
func (a Arrival) hasNextRequest() bool {
	if a.x.socket.reads.Load() == a.reads {
		return false
	}
	if a.x.Request.TLS == nil {
		return true
	}
	select {
	case <-a.x.Request.Context().Done():
		return false
	case <-time.After(time.Millisecond):
		return true
	}
}

// ClientSilent reports that the client's machine has sent nothing since before the answer, as when it has restarted
// or is cut off. The answer's messages then had no part in the client's loss.
func (a Arrival) ClientSilent() bool {
	return a.x.socket != nil && a.x.socket.lastInput().Missed(a.began)
}

// AwaitClient sends the rest of the answer, and waits until the client is no longer silent, or is known to be gone.
func (a Arrival) AwaitClient() {
	if a.x.flush() != nil {
		return
	}
	socket := a.x.socket
	for pause := time.Millisecond; a.ClientSilent(); pause = min(2*pause, longestPoll) {
		if _, broken := socket.progress(); broken || a.x.Stopping() {
			return
		}
		if time.Since(a.began) > transferTimeout {
			socket.Abort()
			return
		}
		socket.awaitRead(pause)
	}
}
