package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func (s *Server) runMQSC(x *exchange) error {
	line := x.query.number("line", 1, 1, math.MaxInt32)
	text, err := x.adminBody()
	if err = cmp.Or(x.query.err, err); err != nil {
		return err
	}
	result := s.config.Admin.RunText(x.ctx, string(text), line)
	return x.reply(http.StatusOK, struct {
		client.MQSCResult
		Objects []mqsc.Row `json:"objects,omitempty"`
	}{
		client.MQSCResult{Reason: int(result.Reason), ReasonName: result.Reason.Name(), Text: orEmpty(result.Lines())},
		result.Rows,
	})
}

// splitMQSC reads a script for a client that has no parser of its own, such as the console.
func splitMQSC(x *exchange) error {
	script, err := x.adminBody()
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
	return x.reply(http.StatusOK, answer)
}

// act serves a resource's action by the MQSC command that has the same effect. Empty options are left out.
func (s *Server) act(x *exchange, verb, objectType, name string, options map[string]string) error {
	if x.query.err != nil {
		return x.query.err
	}
	request := admin.Request{Verb: verb, Type: objectType, Name: name, Parameters: admin.Attributes{}}
	for keyword, value := range options {
		if value != "" {
			request.Parameters[keyword] = admin.Texts{value}
		}
	}
	if result := s.config.Admin.RunRequest(x.ctx, request); result.Failed() {
		return &reason.Error{Code: result.Reason, Cause: result.Cause}
	}
	return x.replyEmpty(http.StatusNoContent)
}

// orEmpty makes a list that JSON writes as [], not null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
