package httpapi

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/diagnose"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// diagnosisHandlers serve ferry route, ferry trace and ferry doctor.
type diagnosisHandlers struct{ *Config }

func (c *Config) diagnoser() diagnose.Diagnoser {
	return diagnose.Diagnoser{Relay: c.Relay, Through: c.Through, Topics: c.Topics, Auth: c.Auth, Replica: c.Replica, Transactions: transactionHandlers{c}.describe}
}

func (h diagnosisHandlers) explainRoute(x *web.Exchange) error {
	options := client.RouteOptions{QMgr: x.Query.Text("qmgr"), Via: x.Query.List("via"), FromCluster: x.Query.Flag("from_cluster")}
	if x.Query.Err != nil {
		return x.Query.Err
	}
	return x.ReplyOK(h.diagnoser().Route(x.Context(), x.Path("queue"), options))
}

func (h diagnosisHandlers) trace(x *web.Exchange) error {
	options := client.TraceOptions{
		ByCorrelation: x.Query.Word("by", "message_id", "correlation_id") == "correlation_id", Via: x.Query.List("via"), Covered: x.Query.List("covered"),
	}
	id, err := parseTracedID(x.Path("id"), options.ByCorrelation)
	if err := cmp.Or(x.Query.Err, err); err != nil {
		return err
	}
	trace, err := h.diagnoser().Trace(x.Context(), id, options)
	// The partner of a channel may belong to another organisation, and nobody has logged in here to ask.
	if x.WasRelayed && h.Auth.HasUsers() && len(h.Relay.Caller(x.Request, x.Partner(), "").MemberOf) == 0 {
		diagnose.HideApplications(&trace)
	}
	return x.ReplyResult(http.StatusOK, trace, err)
}

// parseTracedID takes 48 hexadecimal digits, or text. About that many digits are taken for a mistyped message id, but may well
// be the text of a correlation id.
func parseTracedID(text string, isCorrelationID bool) (message.ID, error) {
	id, err := message.ParseID(text)
	if digits := len(text); err != nil && !isCorrelationID && digits > 40 && digits < 56 && strings.Trim(text, "0123456789abcdefABCDEF") == "" {
		return id, web.BadRequest("the message id has %d hexadecimal digits: give all 48", digits)
	} else if err != nil {
		id = message.IDOfText([]byte(text))
	}
	if id.IsZero() {
		return id, web.BadRequest("an id of zeros stands for no id: give that of a message")
	}
	return id, nil
}

func (h diagnosisHandlers) doctor(x *web.Exchange) error {
	options := client.DoctorOptions{Local: x.Query.Flag("local"), Age: x.Query.Duration("age", time.Second, 1000*time.Hour)}
	if x.Query.Err != nil {
		return x.Query.Err
	}
	return x.ReplyOK(h.diagnoser().Doctor(x.Context(), options))
}
