package ibmrest

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// administration serves MQSC, and the status of the queue manager and its queues.
type administration struct {
	qm    *qmgr.Manager
	admin *admin.Service
}

type commandItem struct {
	CompletionCode int       `json:"completionCode"`
	ReasonCode     int       `json:"reasonCode"`
	Text           []string  `json:"text,omitempty"`
	Message        []string  `json:"message,omitempty"`
	Parameters     *mqsc.Row `json:"parameters,omitempty"`
}

type commandReply struct {
	Items          []commandItem `json:"commandResponse"`
	CompletionCode int           `json:"overallCompletionCode"`
	ReasonCode     int           `json:"overallReasonCode"`
}

// runMQSC answers 200 even to a command that failed, as IBM MQ does.
func (h administration) runMQSC(x *web.Exchange) error {
	var body struct {
		Kind string `json:"type"`
		admin.Request
	}
	if err := x.Decode(&body); err != nil {
		return err
	}
	var result mqsc.Result
	switch command := body.Parameters["command"]; {
	case body.Kind == "runCommandJSON":
		result = h.admin.RunRequest(x.Context(), body.Request)
	case body.Kind != "runCommand":
		return web.BadRequest(`"type" is runCommand or runCommandJSON, not %s`, object.Quote(body.Kind))
	case len(command) != 1 || len(body.Parameters) != 1 || body.Verb+body.Type+body.Name != "" || body.Show != nil:
		return web.BadRequest(`runCommand takes only "parameters": {"command": "<MQSC>"}`)
	default:
		result = h.admin.RunText(x.Context(), command[0], 1)
	}
	reply := commandReply{Items: commandItems(result, body.Kind == "runCommand"), CompletionCode: result.CompletionCode()}
	if result.Failed() {
		reply.ReasonCode = int(reason.CommandFailed)
	}
	return x.ReplyOK(reply)
}

// commandItems makes an item for each object that DISPLAY found, or else one for the command.
func commandItems(result mqsc.Result, asText bool) []commandItem {
	rows := result.Rows
	result.Rows = nil
	items := make([]commandItem, max(len(rows), 1))
	items[0] = commandItem{CompletionCode: result.CompletionCode(), ReasonCode: int(result.Reason)}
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

func (h administration) showQMgr(x *web.Exchange) error {
	type status struct {
		Started time.Time `json:"started"`
	}
	type item struct {
		Name   string  `json:"name"`
		State  string  `json:"state"`
		Status *status `json:"status,omitempty"`
	}
	own := item{Name: h.qm.Name(), State: "running"}
	if h.qm.Err() != nil {
		own.State = "endedUnexpectedly"
	}
	if x.Query.Text("status") != "" {
		own.Status = &status{h.qm.Started().UTC().Truncate(time.Second)}
	}
	items := []item{}
	if cmp.Or(x.Query.Text("state"), own.State) == own.State {
		items = append(items, own)
	}
	return x.ReplyOK(map[string][]item{"qmgr": items})
}

// listQueues serves the part of the first version's queue resource that monitors read: names, types and depths.
func (h administration) listQueues(x *web.Exchange) error {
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
	wanted := cmp.Or(x.Query.Word("type", slices.Concat(rest.QueueTypeWords, []string{"all"})...), "all")
	if x.Query.Err != nil {
		return x.Query.Err
	}
	name := x.Path("queue")
	if _, err := rest.Definition(h.qm, object.Queues, name); name != "" && err != nil {
		return err
	}
	items := []item{}
	for _, def := range rest.Definitions(h.qm, object.Queues, cmp.Or(name, x.Query.Text("name"))) {
		found := item{Name: def.Name(), Type: rest.QueueTypeWord(def)}
		if q, isLocal := h.qm.QueueStatus(def.Name()); isLocal && x.Query.Text("status") != "" {
			found.Status = &status{q.Depth, q.Inputs, q.Outputs, q.UncommittedPuts + q.UncommittedGets}
		}
		if wanted == "all" || wanted == found.Type {
			items = append(items, found)
		}
	}
	return x.ReplyOK(map[string][]item{"queue": items})
}

func showUser(x *web.Exchange) error {
	type user struct {
		Name  string   `json:"name"`
		Roles []string `json:"role"`
	}
	caller, roles := x.Principal(), []string{"MQWebUser"}
	if caller.IsAdmin() {
		roles = []string{"MQWebAdmin", "MQWebUser"}
	} else if caller.CanDisplayAll() {
		roles = []string{"MQWebAdminRO"}
	}
	return x.ReplyOK(map[string][]user{"user": {{cmp.Or(caller.User(), "anonymous"), roles}}})
}
