package httpapi

import (
	"net/http"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/ops/diagnose"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

func (s *Server) explainer() diagnose.Explainer {
	e := diagnose.Explainer{Relay: s.config.Relay, Topics: s.config.Topics, Transactions: s.transactions}
	if s.config.Replica != nil {
		e.Replication = s.config.Replica.Status().Warnings
	}
	return e
}

func (s *Server) explainRoute(x *exchange) error {
	options := client.RouteOptions{QMgr: x.query.text("qmgr"), Via: x.query.list("via"), FromCluster: x.query.flag("from_cluster")}
	if x.query.err != nil {
		return x.query.err
	}
	return x.reply(http.StatusOK, s.explainer().Route(x.ctx, x.r.PathValue("queue"), options))
}

func (s *Server) trace(x *exchange) error {
	text := x.r.PathValue("id")
	id, err := message.ParseID(text)
	if digits := len(text); err != nil && digits > 40 && digits < 56 && strings.Trim(text, "0123456789abcdefABCDEF") == "" {
		return badRequest("the message id has %d hexadecimal digits: give all 48", digits)
	} else if err != nil {
		id = message.IDOfText([]byte(text))
	}
	trace, err := s.explainer().Trace(x.ctx, id, client.TraceOptions{Via: x.query.list("via"), Covered: x.query.list("covered")})
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, trace)
}

func (s *Server) doctor(x *exchange) error {
	options := client.DoctorOptions{Local: x.query.flag("local"), Age: x.query.duration("age", time.Second, 1000*time.Hour)}
	if x.query.err != nil {
		return x.query.err
	}
	return x.reply(http.StatusOK, s.explainer().Doctor(x.ctx, options))
}
