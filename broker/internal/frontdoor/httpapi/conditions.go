package httpapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/internal/mq/etag"
)

// conditionalOption says that a request has a condition. An earlier release ignores the headers, or drops them when it relays
// a request, but it refuses or passes on this option. So a change that has it is never made unguarded.
const conditionalOption = "conditional"

var conditionHeaders = []string{"If-Match", "If-None-Match"}

// changeRoute returns the route of a PUT or DELETE that honours If-Match and If-None-Match. The handler's context has the condition.
func changeRoute(method, path, parameters string, access web.Access, serve func(context.Context, *web.Exchange) error) web.Route {
	route := web.Delete(path, conditionalOption+" "+parameters, web.Relayed, access, func(x *web.Exchange) error {
		condition, err := conditionOf(x)
		if err != nil {
			return err
		}
		return serve(etag.With(x.Context(), condition), x)
	})
	if route.Method = method; method == http.MethodPut {
		route.Traits |= web.HasBody
	}
	return route
}

func conditionOf(x *web.Exchange) (c etag.Condition, err error) {
	if c.IfMatch, err = tagsIn(x.Request.Header, "If-Match"); err != nil {
		return c, err
	}
	if c.IfNoneMatch, err = tagsIn(x.Request.Header, "If-None-Match"); err != nil {
		return c, err
	}
	if x.Query.Flag(conditionalOption) && c.IsZero() {
		return c, web.Refuse(http.StatusPreconditionRequired,
			"the request is conditional, and came without If-Match or If-None-Match: add one, or upgrade the queue manager that has relayed it")
	}
	return c, x.Query.Err
}

// tagsIn also takes a tag that has lost its quotes in a shell, or that a compressing proxy has marked as weak.
func tagsIn(header http.Header, name string) (tags []string, err error) {
	for _, line := range header.Values(name) {
		for item := range strings.SplitSeq(line, ",") {
			switch tag := strings.Trim(strings.TrimPrefix(strings.TrimSpace(item), "W/"), `"`); tag {
			case "":
				return nil, web.BadRequest("the header %s has an empty tag: give the ETag that a GET has returned, or *", name)
			case etag.Any:
				tags = append(tags, etag.Any)
			default:
				tags = append(tags, `"`+tag+`"`)
			}
		}
	}
	return tags, nil
}

// relayCondition gives a change's condition to the request that relays it.
func relayCondition(from, to *http.Request) {
	if from.Method != http.MethodPut && from.Method != http.MethodDelete {
		return
	}
	for _, name := range conditionHeaders {
		if to.Header[name] = from.Header[name]; from.Header[name] != nil && !to.URL.Query().Has(conditionalOption) {
			to.URL.RawQuery = strings.TrimPrefix(to.URL.RawQuery+"&"+conditionalOption+"=true", "&")
		}
	}
}

// replyTagged answers with one resource, and its tag if it has one.
func replyTagged(x *web.Exchange, created bool, tag string, resource any) error {
	if tag != "" {
		x.Writer.Header().Set("ETag", tag)
	}
	if created {
		return x.Reply(http.StatusCreated, resource)
	}
	return x.ReplyOK(resource)
}
