package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/etag"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// kind is one kind of object, which has a list, and a GET, PUT and DELETE for each object.
type kind struct {
	path      string      // Below /v1. With _ for -, it is also the field that has the list's rows.
	parameter string      // The name of the path's last part.
	typ       object.Type // That of a new object, unless the body gives another.
	command   string      // The type, as MQSC's DELETE and DISPLAY name it.
	json      jsonType
	view      func(defined) (view, error)
	// These are the query parameters that the list, PUT and DELETE take besides the usual ones.
	toList, toPut, toDelete string
}

// jsonType is the type in package client that describes a kind's objects. Each has the fields Attributes, Created, Altered, InFile, ETag and Warnings.
type jsonType struct {
	reflect.Type
	schema func(...object.Definition) *listing.Schema
}

func jsonOf[T any]() jsonType { return jsonType{reflect.TypeFor[T](), listing.NewSchema[T]} }

const withRecords = "authority_records"

var kinds = []kind{
	{"queues", "queue", object.QLocal, "QUEUE", jsonOf[client.Queue](), viewQueues, "type system order", "force", "purge " + withRecords},
	{"channels", "channel", object.Channel, "CHANNEL", jsonOf[client.Channel](), viewChannels, "", "", ""},
	{"subscriptions", "name", object.Sub, "SUB", jsonOf[client.Subscription](), viewSubscriptions, "about", "", "if_empty"},
	{"client-channels", "name", object.ClientChannel, "CHANNEL", jsonOf[client.Object](), viewDefined, "", "", ""},
	{"topic-objects", "name", object.Topic, "TOPIC", jsonOf[client.Object](), viewTopicObjects, "about", "", withRecords},
	{"processes", "name", object.Process, "PROCESS", jsonOf[client.Object](), viewDefined, "", "", withRecords},
	{"namelists", "name", object.Namelist, "NAMELIST", jsonOf[client.Object](), viewDefined, "", "", withRecords},
	{"comminfos", "name", object.CommInfo, "COMMINFO", jsonOf[client.Object](), viewDefined, "", "", withRecords},
	{"authinfos", "name", object.AuthInfo, "AUTHINFO", jsonOf[client.Object](), viewDefined, "", "", withRecords},
	{"listeners", "name", object.Listener, "LISTENER", jsonOf[client.Object](), viewRunning("LSSTATUS"), "", "", withRecords},
	{"services", "name", object.Service, "SERVICE", jsonOf[client.Object](), viewRunning("SVSTATUS"), "", "", withRecords},
}

// qmgrKind has one object and no list.
var qmgrKind = kind{path: "qmgr", typ: object.QMgr, command: "QMGR", json: jsonOf[client.QMgr](), view: viewQMgr}

// formsIn returns the built-in defaults of each type of object in a namespace.
func formsIn(ns object.Namespace) []object.Definition {
	return slices.DeleteFunc(object.Forms(), func(form object.Definition) bool { return form.Type().Namespace() != ns })
}

// toDisplay returns the right that the kind's DISPLAY command needs. A queue is also shown to those who may inquire about it.
func (k kind) toDisplay(name string) (auth.Rights, auth.Kind, string) {
	switch k.typ {
	case object.Sub, object.QMgr:
		return auth.Display, auth.QMgr, ""
	case object.QLocal:
		return auth.Reading, auth.Queue, name
	}
	return auth.Display, auth.Kind(k.command), name
}

// objectHandlers serve the objects of one kind. Changes go through the admin service, which checks rights and audits.
type objectHandlers struct {
	*Config
	kind
}

func objectRoutes(c *Config) []web.Route {
	own := objectHandlers{c, qmgrKind}
	routes := []web.Route{
		web.Get("/v1/qmgr", "", web.Relayed, own.mayDisplay, own.show),
		changeRoute(http.MethodPut, "/v1/qmgr", "", web.Users, own.put),
	}
	for _, k := range kinds {
		h, all := objectHandlers{c, k}, "/v1/"+k.path
		one, mayList, show := all+"/{"+k.parameter+"}", web.Users, web.Handler(h.show)
		switch k.typ {
		case object.Sub:
			mayList = h.mayDisplay
		case object.QLocal:
			show = rest.QueueHints(c.QMgr)(show)
		}
		routes = append(routes,
			listRoute(all, strings.ReplaceAll(k.path, "-", "_"), k.toList, mayList, k.json.schema(formsIn(k.typ.Namespace())...), h.list),
			web.Get(one, "", web.Relayed, h.mayDisplay, show),
			changeRoute(http.MethodPut, one, "replace "+k.toPut, web.Users, h.put),
			changeRoute(http.MethodDelete, one, k.toDelete, web.Users, h.delete),
		)
	}
	return routes
}

func (h objectHandlers) nameIn(x *web.Exchange) string {
	if h.typ == object.QMgr {
		return h.QMgr.Name()
	}
	return x.Path(h.parameter)
}

func (h objectHandlers) mayDisplay(x *web.Exchange) error {
	return x.Principal().Check(h.toDisplay(h.nameIn(x)))
}

func (h objectHandlers) open(x *web.Exchange) (view, error) {
	return h.view(defined{h.Config, x, h.kind})
}

func (h objectHandlers) list(x *web.Exchange) (rowSource, error) {
	v, err := h.open(x)
	return rowSource{
		rows: func(yield func(listing.Row) bool) {
			p := x.Principal()
			for _, def := range v.all() {
				if (p.CanDisplayAll() || p.Has(h.toDisplay(def.Name()))) && !yield(h.describe(v, def)) {
					return
				}
			}
		},
		complete: func(row listing.Row) { h.complete(row) },
	}, err
}

// describe gives a view's row its dates and its source. A subscription that is in no catalog has told its own.
func (h objectHandlers) describe(v view, def object.Definition) listing.Row {
	row, dates := v.describe(def), h.QMgr.Catalog.Dates(def)
	if !dates.Created.IsZero() {
		setField(row.Value, "Created", dates.Created)
	}
	setField(row.Value, "Altered", dates.Altered)
	setField(row.Value, "InFile", h.InFile(def))
	if h.typ == object.QLocal || h.typ == object.Topic {
		setField(row.Value, "SharedIn", h.QMgr.Catalog.SharedIn(def))
	}
	return row
}

// complete gives a row its attributes and its tag, and returns the tag.
func (h objectHandlers) complete(row listing.Row) string {
	tag := h.Admin.Tag(row.Definition)
	setField(row.Value, "Attributes", attributesOf(row.Definition))
	setField(row.Value, "ETag", tag)
	return tag
}

func setField(described any, name string, value any) {
	reflect.ValueOf(described).Elem().FieldByName(name).Set(reflect.ValueOf(value))
}

func attributesOf(def object.Definition) client.Attributes {
	attributes := client.Attributes{}
	for attribute, value := range def.All() {
		attributes[attribute.Name] = attribute.Show(value)
	}
	return attributes
}

func (h objectHandlers) show(x *web.Exchange) error { return h.showIf(x, etag.Condition{}) }

func (h objectHandlers) showIf(x *web.Exchange, condition etag.Condition) error {
	v, err := h.open(x)
	if err != nil {
		return err
	}
	def, err := v.find(h.nameIn(x))
	if err != nil {
		return err
	}
	row := h.describe(v, def)
	tag := h.complete(row)
	if err := condition.Check(object.Quote(def.Name()), tag); err != nil {
		return err
	}
	return replyTagged(x, false, tag, row.Value)
}

func (h objectHandlers) put(ctx context.Context, x *web.Exchange) error {
	doc, err := readDocument(x, h.json.Type)
	update := admin.Update{
		Spec:   admin.Spec{Type: h.typ, Name: h.nameIn(x), Attributes: doc.attributes},
		Source: doc.Name, Replace: x.Query.Flag("replace"), Force: x.Query.Flag("force"),
	}
	if err = cmp.Or(err, x.Query.Err); err != nil {
		return err
	}
	v, err := h.open(x)
	if err != nil {
		return err
	}
	if err := v.prepare(doc, &update); errors.Is(err, errUnchanged) {
		return h.showIf(x, etag.From(ctx))
	} else if err != nil {
		return err
	}
	// An EXPIRY counts from a subscription's creation, so a mistaken one would discard its publications at once.
	change, err := h.Admin.Put(pubsub.KeepingPublications(ctx), update)
	if err != nil {
		return err
	}
	// The queue manager adds to a subscription as it stores it, such as its owner.
	if stored, err := v.find(update.Name); err == nil && h.typ == object.Sub {
		change.After = stored
	}
	row := h.describe(v, change.After)
	tag := h.complete(row)
	if h.mayDisplay(x) != nil {
		withhold(row, update.Attributes)
	}
	setField(row.Value, "Warnings", append(change.Warnings, doc.renamingWarning(update.Name, !change.Created())...))
	return replyTagged(x, change.Created(), tag, row.Value)
}

// withhold is for a caller who may change an object and not display it. It takes the state out of the answer, and the
// attributes that the request has not given.
func withhold(row listing.Row, given admin.Attributes) {
	attributes := client.Attributes{}
	for name := range given {
		if a, value, known := row.Definition.Lookup(name); known {
			attributes[a.Name] = a.Show(value)
		}
	}
	setField(row.Value, "Attributes", attributes)
	switch described := row.Value.(type) {
	case *client.Queue:
		described.Status = nil
	case *client.Channel:
		described.State, described.Waiting, described.Status = "", nil, []client.ChannelStatus{}
	case *client.Object:
		described.Status = nil
	}
}

func (h objectHandlers) delete(ctx context.Context, x *web.Exchange) error {
	options := map[string]string{"CHLTABLE": map[object.Type]string{object.Channel: "QMGRTBL", object.ClientChannel: "CLNTTBL"}[h.typ]}
	for parameter, keyword := range map[string]string{"purge": "PURGE", withRecords: "AUTHREC"} {
		if x.Query.Flag(parameter) {
			options[keyword] = "YES"
		}
	}
	if x.Query.Flag("if_empty") {
		ctx = pubsub.KeepingPublications(ctx)
	}
	_, err := h.run(ctx, x, "DELETE "+h.command, h.nameIn(x), options)
	if err == nil {
		return x.ReplyEmpty(http.StatusNoContent)
	}
	if v, failed := h.open(x); failed == nil {
		return v.whyNotDeleted(h.nameIn(x), err)
	}
	return err
}
