package httpapi

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/etag"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// recordHandlers serve the security records of one kind, as objectHandlers serve objects. A record has no name: several of
// its fields identify it, and its URL gives those. The functions take and return records without a path, a tag or warnings.
type recordHandlers[T client.Record] struct {
	*Config
	noun     string
	identity []string // The JSON fields that identify a record.
	terms    terms

	all func(*web.Exchange) []T
	// identify returns a record that has only the fields that the URL gives.
	identify func(*web.Exchange) (T, error)
	find     func(identity T) (record T, found bool)
	// set returns the command that makes the record, and the record as it will then be shown.
	set    func(T) (mqsc.Command, T, error)
	remove func(T) (mqsc.Command, error)
}

func (h recordHandlers[T]) routes(all, field, toList, one, toIdentify string) []web.Route {
	return []web.Route{
		listRoute(all, field, toList, mayDisplayQMgr, listing.NewSchema[T](), h.list),
		web.Get(all+one, toIdentify, web.Relayed, mayDisplayQMgr, h.show),
		changeRoute(http.MethodPut, all+one, toIdentify, web.Admins, h.put),
		changeRoute(http.MethodDelete, all+one, toIdentify, web.Admins, h.delete),
	}
}

func tagOfRecord[T client.Record](record T) string {
	setField(&record, "Path", "")
	setField(&record, "Altered", time.Time{})
	return etag.Of(record)
}

// completeRecord gives a record its path and its tag, and returns the tag.
func completeRecord[T client.Record](record *T) string {
	tag := tagOfRecord(*record)
	setField(record, "Path", (*record).Location())
	setField(record, "ETag", tag)
	return tag
}

func (h recordHandlers[T]) list(x *web.Exchange) (rowSource, error) {
	source := rowsOf(h.all(x), func(record *T) []string {
		setField(record, "Path", (*record).Location())
		return []string{reflect.ValueOf(*record).FieldByName("Profile").String(), (*record).Location()}
	})
	source.complete = func(row listing.Row) { completeRecord(row.Value.(*T)) }
	return source, nil
}

func (h recordHandlers[T]) notFound(identity T) error {
	return reason.Errorf(reason.UnknownObjectName, "there is no %s at %s; the list gives each record's path", h.noun, identity.Location())
}

func (h recordHandlers[T]) show(x *web.Exchange) error {
	identity, err := h.identify(x)
	if err != nil {
		return h.terms.reword(err)
	}
	record, found := h.find(identity)
	if !found {
		return h.notFound(identity)
	}
	return replyTagged(x, false, completeRecord(&record), record)
}

// change finds the record that the URL names, checks the request's condition and calls do, all in one step.
func (h recordHandlers[T]) change(ctx context.Context, x *web.Exchange, do func(service *admin.Service, record T, found bool) error) error {
	identity, err := h.identify(x)
	if err != nil {
		return h.terms.reword(err)
	}
	return h.terms.reword(h.Admin.Atomically(ctx, func(service *admin.Service) error {
		record, found := h.find(identity)
		tag := tagOfRecord(record)
		if !found {
			record, tag = identity, ""
		}
		if err := etag.From(ctx).Check("the "+h.noun, tag); err != nil {
			return err
		}
		return do(service, record, found)
	}))
}

func (h recordHandlers[T]) put(ctx context.Context, x *web.Exchange) error {
	var given map[string]json.RawMessage
	if err := x.Decode(&given); err != nil {
		return err
	}
	// A name in another letter case would be decoded too, and then lose to the field that the record has already.
	if err := checkFieldNames(given, reflect.TypeFor[T](), ""); err != nil {
		return err
	}
	var after T
	var result mqsc.Result
	created := false
	err := h.change(ctx, x, func(service *admin.Service, before T, found bool) error {
		merged, err := h.merge(before, given)
		if err != nil {
			return err
		}
		cmd, wanted, err := h.set(merged)
		if err != nil {
			return err
		}
		if !found || tagOfRecord(wanted) != tagOfRecord(before) {
			result = service.Run(ctx, cmd)
		}
		after, _ = h.find(before)
		created = !found
		return errorOf(result)
	})
	if err != nil {
		return err
	}
	tag := completeRecord(&after)
	setField(&after, "Warnings", result.Warnings)
	return replyTagged(x, created, tag, after)
}

// merge gives a record the fields of a request's body, of which null means the default. A body that was read from another
// path is a copy, and the URL identifies the record. Any other must agree with the URL, since a rule that lost a part of its
// identity would hold for more callers than its author meant.
func (h recordHandlers[T]) merge(record T, given map[string]json.RawMessage) (merged T, err error) {
	var fields map[string]json.RawMessage
	data, _ := json.Marshal(record)
	_ = json.Unmarshal(data, &fields)
	var source string
	_ = json.Unmarshal(given["path"], &source)
	for name, value := range given {
		if isCopy := source != "" && source != record.Location(); !isCopy || !slices.Contains(h.identity, name) {
			fields[name] = value
		}
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return name == "path" || name == "etag" || name == "warnings"
	})
	data, _ = json.Marshal(fields)
	if err := web.DecodeJSON(data, &merged); err != nil {
		return merged, err
	}
	if merged.Location() != record.Location() {
		return merged, web.BadRequest("the body describes another %s than the URL names: PUT it at %s, and DELETE any that it is to replace", h.noun, merged.Location())
	}
	return merged, nil
}

func (h recordHandlers[T]) delete(ctx context.Context, x *web.Exchange) error {
	return x.ReplyDone(h.change(ctx, x, func(service *admin.Service, record T, found bool) error {
		if !found {
			return h.notFound(record)
		}
		cmd, err := h.remove(record)
		if err != nil {
			return err
		}
		return errorOf(service.Run(ctx, cmd))
	}))
}
