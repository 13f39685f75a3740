package httpapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// sharedHandlers serve a cluster's shared definitions of one kind. The path names one by that kind: {queue} or {topic}.
type sharedHandlers struct {
	*Config
	kind shared.Kind
}

func sharedRoutes(c *Config) []web.Route {
	const base = "/v1/clusters/{cluster}/definitions"
	routes := []web.Route{web.Post(base, "", web.Relayed|web.HasBody, web.Admins, c.submitShared)}
	for kind, toDelete := range map[shared.Kind]string{shared.Queue: "purge", shared.Topic: ""} {
		h, all := sharedHandlers{c, kind}, base+"/"+string(kind)+"s"
		one := all + "/{" + string(kind) + "}"
		routes = append(routes,
			web.Get(all, "name", web.Relayed, web.Readers, h.list),
			web.Get(one, "", web.Relayed, web.Readers, h.show),
			web.Put(one, "hosts adopt", web.Relayed|web.HasBody, web.Admins, h.set),
			web.Delete(one, toDelete, web.Relayed, web.Admins, h.delete),
		)
	}
	return routes
}

// allowForwarding lets a partial repository pass the request's changes of shared definitions on to a full one, in the caller's
// name. A request that was relayed here is not relayed again, since the full repository could not tell where it began.
func (c *Config) allowForwarding(x *web.Exchange) {
	var certified string
	forward := c.Relay.Forwarder(remote.Login{
		Prove: func(request *http.Request, to auth.Target) { certified = c.proveCaller(x, request, to) },
		Wanted: func() {
			if certified != "" {
				x.Writer.Header().Set(client.LoginWantedHeader, certified)
			}
		},
	})
	x.Decorate = func(ctx context.Context) context.Context { return shared.WithForwarder(ctx, forward) }
}

// submitShared commits several changes together. It is also what a partial repository relays.
func (c *Config) submitShared(x *web.Exchange) error {
	var request shared.Request
	if err := x.Decode(&request); err != nil {
		return err
	}
	outcomes, err := c.Shared.Submit(x.Context(), x.Path("cluster"), request)
	return x.ReplyResult(http.StatusOK, map[string][]shared.Outcome{"outcomes": orEmpty(outcomes)}, err)
}

func describeShared(s shared.Status) client.SharedDefinition {
	described := client.SharedDefinition{
		Name: s.Record.Name, Type: strings.TrimPrefix(strings.ToLower(string(s.Type)), "q"), Hosts: []string{}, Attributes: client.Attributes{},
		Deleted: s.Record.Deleted, Version: s.Record.Version, Updated: s.Record.At, Author: s.Author.String(), AuthorizedBy: s.Record.By,
		Instance: string(s.State), Problem: s.Problem,
	}
	if s.Exists() {
		described.Hosts = s.HostPatterns()
		if def, err := s.Instance(s.Cluster, s.Record.Name); err == nil {
			described.Attributes = attributesOf(def)
		}
	}
	return described
}

// sharedStatus returns nil for a cluster that has no shared definitions.
func (c *Config) sharedStatus(clusterName string) *client.SharedStatus {
	summary, found := c.Shared.Summary(clusterName)
	if !found {
		return nil
	}
	status := &client.SharedStatus{Definitions: summary.Definitions, Clashes: summary.Clashes, Refusals: summary.Refusals, Leftovers: summary.Leftovers}
	for _, m := range summary.Members {
		status.Members = append(status.Members, client.SharedMember{Name: m.Name, State: string(m.State), Problems: m.Problems})
	}
	return status
}

func (h sharedHandlers) list(x *web.Exchange) error {
	all, err := h.Shared.List(x.Path("cluster"), h.kind)
	described := []client.SharedDefinition{}
	for _, status := range all {
		if pattern := x.Query.Text("name"); pattern == "" || mqsc.Match(pattern, status.Record.Name) {
			described = append(described, describeShared(status))
		}
	}
	return x.ReplyResult(http.StatusOK, map[string][]client.SharedDefinition{string(h.kind) + "s": described}, err)
}

func (h sharedHandlers) show(x *web.Exchange) error {
	status, err := h.Shared.Get(x.Path("cluster"), h.kind, x.Path(string(h.kind)))
	if err != nil {
		return err
	}
	return x.ReplyOK(describeShared(status))
}

func (h sharedHandlers) submit(x *web.Exchange, edit shared.Edit) (shared.Outcome, error) {
	if x.Query.Err != nil {
		return shared.Outcome{}, x.Query.Err
	}
	edit.Kind, edit.Name = h.kind, x.Path(string(h.kind))
	outcomes, err := h.Shared.Submit(x.Context(), x.Path("cluster"), shared.Request{Edits: []shared.Edit{edit}})
	if err != nil {
		return shared.Outcome{}, err
	}
	return outcomes[0], nil
}

// set creates a definition, or changes the attributes and hosts that the request gives.
func (h sharedHandlers) set(x *web.Exchange) error {
	var given admin.Attributes
	if err := x.Decode(&given); err != nil {
		return err
	}
	edit := shared.Edit{Hosts: x.Query.List("hosts"), Adopt: x.Query.Flag("adopt"), Attributes: map[string][]string{}}
	if x.Query.Has("hosts") && len(edit.Hosts) == 0 {
		x.Query.Reject("hosts", "names or patterns, such as APP*, or * for every member")
	}
	for name, texts := range given {
		if word := strings.Join(texts, ","); name != "type" || h.kind != shared.Queue {
			edit.Attributes[name] = texts
		} else if edit.Type = rest.QueueTypes[strings.ToLower(word)]; edit.Type == "" {
			return reason.Errorf(reason.AttributeValueError, "a shared queue's type is local, alias or remote, not %s", object.Quote(word))
		}
	}
	outcome, err := h.submit(x, edit)
	if err != nil {
		return err
	}
	status, err := h.Shared.Get(x.Path("cluster"), h.kind, x.Path(string(h.kind)))
	if err != nil {
		return reason.Errorf(reason.OutcomePending, "the change has been made, and has yet to reach %s: see ferry status", h.QMgr.Name())
	}
	described := describeShared(status)
	described.Warnings = outcome.Warnings
	if outcome.Created {
		return x.Reply(http.StatusCreated, described)
	}
	return x.ReplyOK(described)
}

func (h sharedHandlers) delete(x *web.Exchange) error {
	_, err := h.submit(x, shared.Edit{Action: shared.Delete, Purge: x.Query.Flag("purge")})
	return x.ReplyDone(err)
}
