package httpapi

import (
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

// trace takes a message id as 48 hexadecimal digits, or as text. About that many digits are taken for a mistyped id.
func (h diagnosisHandlers) trace(x *web.Exchange) error {
	text := x.Path("id")
	id, err := message.ParseID(text)
	if digits := len(text); err != nil && digits > 40 && digits < 56 && strings.Trim(text, "0123456789abcdefABCDEF") == "" {
		return web.BadRequest("the message id has %d hexadecimal digits: give all 48", digits)
	} else if err != nil {
		id = message.IDOfText([]byte(text))
	}
	trace, err := h.diagnoser().Trace(x.Context(), id, client.TraceOptions{Via: x.Query.List("via"), Covered: x.Query.List("covered")})
	return x.ReplyResult(http.StatusOK, trace, err)
}

func (h diagnosisHandlers) doctor(x *web.Exchange) error {
	options := client.DoctorOptions{Local: x.Query.Flag("local"), Age: x.Query.Duration("age", time.Second, 1000*time.Hour)}
	if x.Query.Err != nil {
		return x.Query.Err
	}
	return x.ReplyOK(h.diagnoser().Doctor(x.Context(), options))
}
