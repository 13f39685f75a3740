package httpapi

import (
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// replicationHandlers serve the instances of a replicated queue manager.
type replicationHandlers struct {
	replica  *replication.Node // Nil unless it is replicated.
	qmgrName string
}

// ifReplicated wraps a handler, and refuses the request unless there is a replication block.
func (h replicationHandlers) ifReplicated(serve web.Handler) web.Handler {
	if h.replica != nil {
		return serve
	}
	return func(*web.Exchange) error {
		return reason.Errorf(reason.NotSupported, "%s is not replicated: give its configuration file a replication block, and restart it", h.qmgrName)
	}
}

func (h replicationHandlers) show(x *web.Exchange) error { return x.ReplyOK(h.replica.Status()) }

func (h replicationHandlers) initialize(x *web.Exchange) error {
	force := x.Query.Flag("force")
	if x.Query.Err != nil {
		return x.Query.Err
	}
	if err := h.replica.Init(x.Context(), force); err != nil {
		return err
	}
	return h.show(x)
}

func (h replicationHandlers) switchOver(x *web.Exchange) error {
	to, err := h.replica.SwitchOver(x.Query.Text("to"))
	return x.ReplyResult(http.StatusAccepted, map[string]string{"to": to}, err)
}
