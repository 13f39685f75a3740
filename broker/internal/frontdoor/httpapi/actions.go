package httpapi

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// warningHeader has each warning of an action, whose answer has no body.
const warningHeader = "Ferry-Warning"

// action is a POST that runs one MQSC command. The path's parameter, if it has one, is the command's name.
type action struct {
	path, command string
	// options has PARAMETER:KEYWORD for an option that the query gives, and KEYWORD=VALUE for one that is fixed.
	options string
}

var actions = []action{
	{"/v1/queues/{queue}/clear", "CLEAR QLOCAL", ""},
	{"/v1/channels/{channel}/start", "START CHANNEL", "IGNSTATE=YES"},
	{"/v1/channels/{channel}/stop", "STOP CHANNEL", "IGNSTATE=YES mode:MODE state:STATUS"},
	{"/v1/channels/{channel}/ping", "PING CHANNEL", "data_length:DATALEN"},
	{"/v1/channels/{channel}/reset", "RESET CHANNEL", "sequence:SEQNUM"},
	{"/v1/channels/{channel}/resolve", "RESOLVE CHANNEL", "action:ACTION"},
	{"/v1/listeners/{name}/start", "START LISTENER", "IGNSTATE=YES"},
	{"/v1/listeners/{name}/stop", "STOP LISTENER", "IGNSTATE=YES"},
	{"/v1/services/{name}/start", "START SERVICE", "IGNSTATE=YES"},
	{"/v1/services/{name}/stop", "STOP SERVICE", "IGNSTATE=YES"},
	{"/v1/connections/{id}/stop", "STOP CONN", ""},
	{"/v1/clusters/{cluster}/refresh", "REFRESH CLUSTER", ""},
	{"/v1/qmgr/ping", "PING QMGR", ""},
	{"/v1/qmgr/refresh-security", "REFRESH SECURITY", "type:TYPE"},
	{"/v1/qmgr/refresh-proxies", "REFRESH QMGR", "TYPE=PROXYSUB"},
	{"/v1/qmgr/reset-hierarchy", "RESET QMGR", "TYPE=PUBSUB parent:PARENT child:CHILD"},
	{"/v1/qmgr/start-channel-initiator", "START CHINIT", ""},
}

func actionRoutes(c *Config) (routes []web.Route) {
	for _, a := range actions {
		routes = append(routes, a.route(c))
	}
	return routes
}

func (a action) route(c *Config) web.Route {
	fixed, parameters := map[string]string{}, terms{}
	for option := range strings.FieldsSeq(a.options) {
		if keyword, value, isFixed := strings.Cut(option, "="); isFixed {
			fixed[keyword] = value
		} else {
			parameter, keyword, _ := strings.Cut(option, ":")
			parameters[keyword] = parameter
		}
	}
	_, rest, _ := strings.Cut(a.path, "{")
	named, _, _ := strings.Cut(rest, "}")
	return web.Post(a.path, strings.Join(slices.Sorted(maps.Values(parameters)), " "), web.Relayed, web.Users, func(x *web.Exchange) error {
		options := maps.Clone(fixed)
		for keyword, parameter := range parameters {
			options[keyword] = x.Query.Text(parameter)
		}
		return parameters.reword(c.runAction(x, a.command, x.Path(named), options))
	})
}

// runAction serves an action on a resource by running the MQSC command that has the same effect.
func (c *Config) runAction(x *web.Exchange, command, name string, options map[string]string) error {
	result, err := c.run(x.Context(), x, command, name, options)
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		x.Writer.Header().Add(warningHeader, warning)
	}
	return x.ReplyEmpty(http.StatusNoContent)
}

// run runs a command, unless the query has a mistake. Empty options are left out.
func (c *Config) run(ctx context.Context, x *web.Exchange, command, name string, options map[string]string) (mqsc.Result, error) {
	if x.Query.Err != nil {
		return mqsc.Result{}, x.Query.Err
	}
	cmd, err := newCommand(command, name, paramsOf(options))
	if err != nil {
		return mqsc.Result{}, err
	}
	result := c.Admin.Run(ctx, cmd)
	return result, errorOf(result)
}

func paramsOf(options map[string]string) (params []mqsc.Param) {
	for _, keyword := range slices.Sorted(maps.Keys(options)) {
		if options[keyword] != "" {
			params = append(params, mqsc.Param{Keyword: keyword, Values: []string{options[keyword]}})
		}
	}
	return params
}

// newCommand makes a command from its verb and type. A DISPLAY shows every field.
func newCommand(command, name string, params []mqsc.Param) (mqsc.Command, error) {
	verb, objectType, _ := strings.Cut(command, " ")
	cmd, err := mqsc.NewCommand(verb, objectType, name, params, "ALL")
	if err != nil {
		return cmd, errorOf(mqsc.Failure(err))
	}
	if strings.HasSuffix(name, " ") { // MQSC drops the blanks, and would act on another object. A subscription's name may have them.
		cmd.Name = name
	}
	return cmd, nil
}

func errorOf(result mqsc.Result) error {
	if !result.Failed() {
		return nil
	}
	return &reason.Error{Code: result.Reason, Cause: result.Cause}
}

func modeOf(x *web.Exchange) string {
	return x.Query.Word("mode", string(client.Quiesce), string(client.Force))
}
