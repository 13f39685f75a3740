package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type ibmCommandItem struct {
	CompletionCode int       `json:"completionCode"`
	ReasonCode     int       `json:"reasonCode"`
	Text           []string  `json:"text,omitempty"`
	Message        []string  `json:"message,omitempty"`
	Parameters     *mqsc.Row `json:"parameters,omitempty"`
}

type ibmCommandReply struct {
	Items          []ibmCommandItem `json:"commandResponse"`
	CompletionCode int              `json:"overallCompletionCode"`
	ReasonCode     int              `json:"overallReasonCode"`
}

// ibmMQSC answers 200 even to a command that failed, as IBM MQ does.
func (s *Server) ibmMQSC(x *exchange, _ ibmVersion) error {
	var body struct {
		Kind string `json:"type"`
		admin.Request
	}
	if err := x.decode(&body); err != nil {
		return err
	}
	var result mqsc.Result
	switch command := body.Parameters["command"]; {
	case body.Kind == "runCommandJSON":
		result = s.config.Admin.RunRequest(x.ctx, body.Request)
	case body.Kind != "runCommand":
		return badRequest(`"type" is runCommand or runCommandJSON, not %s`, object.Quote(body.Kind))
	case len(command) != 1 || len(body.Parameters) != 1 || body.Verb+body.Type+body.Name != "" || body.Show != nil:
		return badRequest(`runCommand takes only "parameters": {"command": "<MQSC>"}`)
	default:
		result = s.config.Admin.RunText(x.ctx, command[0], 1)
	}
	reply := ibmCommandReply{Items: ibmItems(result, body.Kind == "runCommand"), CompletionCode: result.CompletionCode()}
	if result.Failed() {
		reply.ReasonCode = int(reason.CommandFailed)
	}
	return x.reply(http.StatusOK, reply)
}

// ibmItems makes an item for each object that DISPLAY found, or else one for the command.
func ibmItems(result mqsc.Result, asText bool) []ibmCommandItem {
	rows := result.Rows
	result.Rows = nil
	items := make([]ibmCommandItem, max(len(rows), 1))
	items[0] = ibmCommandItem{CompletionCode: result.CompletionCode(), ReasonCode: int(result.Reason)}
	if asText {
		items[0].Text = result.Lines()
	} else {
		items[0].Message = result.Lines()
	}
	for i := range rows {
		if asText {
			items[i].Text = append(items[i].Text, rows[i].Lines()...)
		} else {
			items[i].Parameters = &rows[i]
		}
	}
	return items
}

func (s *Server) ibmQMgr(x *exchange, _ ibmVersion) error {
	type status struct {
		Started time.Time `json:"started"`
	}
	type item struct {
		Name   string  `json:"name"`
		State  string  `json:"state"`
		Status *status `json:"status,omitempty"`
	}
	own := item{Name: s.config.QMgr.Name(), State: "running"}
	if s.config.QMgr.Err() != nil {
		own.State = "endedUnexpectedly"
	}
	if x.query.text("status") != "" {
		own.Status = &status{s.config.QMgr.Started().UTC().Truncate(time.Second)}
	}
	items := []item{}
	if cmp.Or(x.query.text("state"), own.State) == own.State {
		items = append(items, own)
	}
	return x.reply(http.StatusOK, map[string][]item{"qmgr": items})
}

// ibmQueues serves what monitors read of the first version's queue resource: names, types and depths.
func (s *Server) ibmQueues(x *exchange, _ ibmVersion) error {
	type status struct {
		CurrentDepth        int `json:"currentDepth"`
		OpenInputCount      int `json:"openInputCount"`
		OpenOutputCount     int `json:"openOutputCount"`
		UncommittedMessages int `json:"uncommittedMessages"`
	}
	type item struct {
		Name   string  `json:"name"`
		Type   string  `json:"type"`
		Status *status `json:"status,omitempty"`
	}
	wanted := cmp.Or(x.query.word("type", slices.Concat(queueTypeWords, []string{"all"})...), "all")
	if x.query.err != nil {
		return x.query.err
	}
	name := x.r.PathValue("queue")
	if _, err := s.definition(object.Queues, name); name != "" && err != nil {
		return err
	}
	items := []item{}
	for _, def := range s.definitions(object.Queues, cmp.Or(name, x.query.text("name"))) {
		found := item{Name: def.Name(), Type: queueTypeWord(def)}
		if q, isLocal := s.config.QMgr.QueueStatus(def.Name()); isLocal && x.query.text("status") != "" {
			found.Status = &status{q.Depth, q.Inputs, q.Outputs, q.UncommittedPuts + q.UncommittedGets}
		}
		if wanted == "all" || wanted == found.Type {
			items = append(items, found)
		}
	}
	return x.reply(http.StatusOK, map[string][]item{"queue": items})
}
