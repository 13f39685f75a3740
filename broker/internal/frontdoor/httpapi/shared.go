package httpapi

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/etag"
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
			listRoute(all, string(kind)+"s", "", web.Readers, listing.NewSchema[client.SharedDefinition](formsIn(object.Namespace(kind))...), h.list),
			web.Get(one, "", web.Relayed, web.Readers, h.show),
			changeRoute(http.MethodPut, one, "hosts adopt replace", web.Admins, h.put),
			changeRoute(http.MethodDelete, one, toDelete, web.Admins, h.delete),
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

// sharedRow leaves the attributes and the tag to completeShared.
func sharedRow(s shared.Status) listing.Row {
	described := &client.SharedDefinition{
		Name: s.Record.Name, Type: strings.TrimPrefix(strings.ToLower(string(s.Type)), "q"), Hosts: []string{},
		Deleted: s.Record.Deleted, Version: s.Record.Version, Updated: s.Record.At, Author: s.Author.String(), AuthorizedBy: s.Record.By,
		Instance: string(s.State), Problem: s.Problem,
	}
	row := listing.Row{Name: s.Record.Name, Value: described}
	if s.Exists() {
		described.Hosts = s.HostPatterns()
		row.Definition, _ = s.Instance(s.Cluster, s.Record.Name) // The problem says why it cannot be read.
	}
	return row
}

func completeShared(row listing.Row) *client.SharedDefinition {
	described := row.Value.(*client.SharedDefinition)
	if described.Attributes = attributesOf(row.Definition); !described.Deleted {
		described.ETag = shared.Tag(described.Name, described.Version, described.Updated)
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

func (h sharedHandlers) list(x *web.Exchange) (rowSource, error) {
	all, err := h.Shared.List(x.Path("cluster"), h.kind)
	return rowSource{
		rows: func(yield func(listing.Row) bool) {
			for _, status := range all {
				if !yield(sharedRow(status)) {
					return
				}
			}
		},
		complete: func(row listing.Row) { completeShared(row) },
	}, err
}

func (h sharedHandlers) show(x *web.Exchange) error {
	status, err := h.Shared.Get(x.Path("cluster"), h.kind, x.Path(string(h.kind)))
	if err != nil {
		return err
	}
	described := completeShared(sharedRow(status))
	return replyTagged(x, false, described.ETag, described)
}

func (h sharedHandlers) submit(ctx context.Context, x *web.Exchange, edit shared.Edit) (shared.Outcome, error) {
	if x.Query.Err != nil {
		return shared.Outcome{}, x.Query.Err
	}
	edit.Kind, edit.Name, edit.Condition = h.kind, x.Path(string(h.kind)), etag.From(ctx)
	outcomes, err := h.Shared.Submit(ctx, x.Path("cluster"), shared.Request{Edits: []shared.Edit{edit}})
	if err != nil {
		return shared.Outcome{}, err
	}
	return outcomes[0], nil
}

func (h sharedHandlers) editOf(q *web.Query, doc document) (edit shared.Edit, err error) {
	edit = shared.Edit{Action: shared.Update, Hosts: doc.Hosts, Adopt: q.Flag("adopt"), Attributes: map[string][]string{}}
	switch {
	case doc.flag("deleted"): // A program that puts back a whole list would otherwise undo the deletion.
		return edit, web.BadRequest("the body is that of a deleted definition: to define it again, leave out deleted, and give its attributes")
	case q.Has("hosts"):
		if edit.Hosts = q.List("hosts"); len(edit.Hosts) == 0 {
			q.Reject("hosts", "names or patterns, such as APP*, or * for every member")
		}
	case doc.Hosts != nil && len(doc.Hosts) == 0:
		return edit, web.BadRequest(`hosts is empty: give names or patterns, such as "APP*", or "*" for every member`)
	}
	if h.kind == shared.Queue {
		edit.Type, err = queueTypeIn(doc)
	} else if doc.Type != "" && !strings.EqualFold(doc.Type, "topic") {
		err = web.BadRequest("a shared topic's type is topic, not %s", object.Quote(doc.Type))
	}
	for name, texts := range doc.attributes {
		edit.Attributes[name] = texts
	}
	if q.Flag("replace") {
		edit.Action = shared.Replace
		maps.DeleteFunc(edit.Attributes, func(_ string, texts []string) bool { return texts == nil })
	}
	return edit, err
}

// put creates a definition, or changes the attributes and hosts that the request gives.
func (h sharedHandlers) put(ctx context.Context, x *web.Exchange) error {
	doc, err := readDocument(x, reflect.TypeFor[client.SharedDefinition]())
	if err != nil {
		return err
	}
	edit, err := h.editOf(x.Query, doc)
	if err != nil {
		return err
	}
	outcome, err := h.submit(ctx, x, edit)
	if err != nil {
		return err
	}
	status, err := h.Shared.Get(x.Path("cluster"), h.kind, x.Path(string(h.kind)))
	if err != nil {
		return reason.Errorf(reason.OutcomePending, "the change has been made, and has yet to reach %s: see ferry status", h.QMgr.Name())
	}
	described := completeShared(sharedRow(status))
	described.Warnings = slices.Concat(outcome.Warnings, doc.renamingWarning(described.Name, !outcome.Created))
	return replyTagged(x, outcome.Created, described.ETag, described)
}

func (h sharedHandlers) delete(ctx context.Context, x *web.Exchange) error {
	_, err := h.submit(ctx, x, shared.Edit{Action: shared.Delete, Purge: x.Query.Flag("purge")})
	return x.ReplyDone(err)
}
