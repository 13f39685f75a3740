package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// runMQSC answers 200 even to a command that failed: the result has its reason code.
func (h qmgrHandlers) runMQSC(x *web.Exchange) error {
	line := x.Query.Number("line", 1, 1, math.MaxInt32)
	text, err := x.AdminBody()
	if err = cmp.Or(x.Query.Err, err); err != nil {
		return err
	}
	ctx := x.Context()
	if x.Request.Header.Get("Ferry-Script") == "continues" {
		ctx = admin.WithMoreToCome(ctx)
	}
	result := h.Admin.RunText(ctx, string(text), line)
	if x.Writer.Header().Get(client.LoginWantedHeader) != "" { // The client asks for a full repository's login only after a 403.
		return &reason.Error{Code: result.Reason, Cause: result.Cause}
	}
	return x.ReplyOK(struct {
		client.MQSCResult
		Objects []mqsc.Row `json:"objects,omitempty"`
	}{
		client.MQSCResult{Reason: int(result.Reason), ReasonName: result.Reason.Name(), Text: orEmpty(result.Lines())},
		result.Rows,
	})
}

// splitMQSC splits a script into commands for a client that has no parser of its own, such as the console.
func splitMQSC(x *web.Exchange) error {
	script, err := x.AdminBody()
	if err != nil {
		return err
	}
	type command struct {
		Line int    `json:"line"`
		Text string `json:"text"`
	}
	answer := struct {
		Commands   []command `json:"commands"`
		Unreadable string    `json:"unreadable,omitempty"`
	}{Commands: []command{}}
	reader := mqsc.NewReader(bytes.NewReader(script))
	statement, err := reader.Next()
	for ; err == nil; statement, err = reader.Next() {
		answer.Commands = append(answer.Commands, command{statement.Line, statement.Text})
	}
	if !errors.Is(err, io.EOF) {
		answer.Unreadable = err.Error()
	}
	return x.ReplyOK(answer)
}
