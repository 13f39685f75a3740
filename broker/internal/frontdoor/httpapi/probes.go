package httpapi

import (
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
)

// probeHandlers answer load balancers and supervisors, who need no login.
type probeHandlers struct{ *Config }

// health fails if only a restart can help. An instance of a replicated queue manager ends by itself in that case.
func (h probeHandlers) health(x *web.Exchange) error {
	if h.Replica == nil && h.QMgr.Err() != nil {
		// The cause is left out, since it names files and this answer goes to anyone.
		return reason.Errorf(reason.QMgrNotAvailable, "the queue manager's journal has failed: see its log")
	}
	return replyHealthy(x)
}

func replyHealthy(x *web.Exchange) error {
	return x.ReplyBytes(http.StatusOK, rest.PlainText, []byte("ok\n"))
}

// ready also fails while clients should be sent elsewhere.
func (h probeHandlers) ready(x *web.Exchange) error {
	if x.Stopping() {
		return session.ErrStopping
	}
	if hungFor := h.QMgr.JournalStats().HungFor; hungFor > 0 {
		// This error has no reason code, since 2059 tells a client to look for another instance.
		return web.Refuse(http.StatusServiceUnavailable, "the queue manager's disk %s", diskwatch.Describe(hungFor))
	}
	return h.health(x)
}
