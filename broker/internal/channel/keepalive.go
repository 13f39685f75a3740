package channel

import "time"

// HBINT is too long to find a partition by, and TCP takes minutes, and then backs off for minutes after it has healed.
// So both ends also send heartbeats from a timer, which a slow disk or a full queue does not delay.
const (
	keepAliveInterval = 2 * time.Second
	// keepAliveSilence lets several heartbeats be lost or late. It also bounds TCP's back-off in a partition that the
	// connection outlasts.
	keepAliveSilence = 8 * time.Second
)

// watch applies the agreed limit on silence, and sends the heartbeats that the partner's limit calls for.
func (l *line) watch(agreed terms) {
	if !agreed.KeepAlive {
		l.allowSilence(agreed.silence())
		return
	}
	l.allowSilence(keepAliveSilence)
	l.keepAlive(agreed.silence())
}

// keepAlive sends heartbeats until a goodbye, or until the connection is closed. It sends none while the line's owner
// has written nothing for longer than stuck, so that HBINT still ends a connection to a queue manager that hangs.
func (l *line) keepAlive(stuck time.Duration) {
	time.AfterFunc(keepAliveInterval, func() {
		l.writing.Lock()
		defer l.writing.Unlock()
		if l.saidGoodbye || time.Since(l.flushed) > stuck {
			return
		}
		l.buffer(frameHeartbeat)
		if l.out.Flush() == nil {
			l.keepAlive(stuck)
		}
	})
}
