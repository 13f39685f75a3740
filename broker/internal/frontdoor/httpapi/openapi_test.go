package httpapi

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/ibmrest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
)

var (
	description = sync.OnceValues(func() (*openapi3.T, error) { return loadDescription(openAPI) })
	// strictDescription is for answers that the option fields has not cut down.
	strictDescription = sync.OnceValues(func() (*openapi3.T, error) {
		return loadDescription(regexp.MustCompile(`(required: \[\w+\]\s+)?x-always:`).ReplaceAll(openAPI, []byte("required:")))
	})
)

func loadDescription(text []byte) (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromData(text)
	if err != nil {
		return nil, err
	}
	return doc, doc.Validate(context.Background())
}

func checkAgainstOpenAPI(t *testing.T, r *http.Request, answer *httptest.ResponseRecorder) {
	doc, err := strictDescription()
	if r.URL.Query().Has("fields") {
		doc, err = description()
	}
	if err != nil {
		t.Error(err)
		return
	}
	path := doc.Paths.Value(r.Pattern)
	if path == nil || path.GetOperation(r.Method) == nil || answer.Body.Len() > 1<<20 {
		return
	}
	operation := path.GetOperation(r.Method)
	if answer.Code < 300 && operation.Responses.Status(answer.Code) == nil {
		t.Errorf("%s %s: the description lacks the status %d", r.Method, r.Pattern, answer.Code)
	}
	err = openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: r, Route: &routers.Route{Spec: doc, PathItem: path, Operation: operation},
		},
		Status: answer.Code, Header: answer.Header(), Body: io.NopCloser(strings.NewReader(answer.Body.String())),
	})
	if err != nil {
		t.Errorf("%s %s: %v", r.Method, r.Pattern, err)
	}
}

func TestOpenAPIHasEveryRouteAndNoOther(t *testing.T) {
	type facts struct {
		parameters string
		body       bool
	}
	sorted := func(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " ") }
	described, served := map[string]facts{}, map[string]facts{}
	for path, item := range ok(description())(t).Paths.Map() {
		for method, operation := range item.Operations() {
			var names []string
			for _, parameter := range operation.Parameters {
				if parameter.Value.In == "query" {
					names = append(names, parameter.Value.Name)
				}
			}
			described[method+" "+path] = facts{sorted(names), operation.RequestBody != nil}
		}
	}
	for _, e := range routes(withQueue(t).config) {
		if strings.HasPrefix(e.Path, ibmrest.Dialect.Prefix) {
			continue
		}
		served[e.Method+" "+e.Path] = facts{sorted(e.Parameters), e.Has(web.HasBody)}
	}
	for _, route := range slices.Concat(slices.Collect(maps.Keys(served)), slices.Collect(maps.Keys(described))) {
		got, isDescribed := described[route]
		want, isServed := served[route]
		if got != want || isDescribed != isServed {
			t.Errorf("%s: described (%v) in openapi.yaml as %+v, served (%v) by routes.go as %+v", route, isDescribed, got, isServed, want)
		}
	}
}

func TestOpenAPIDeclaresLoginsAndHeaders(t *testing.T) {
	doc := ok(description())(t)
	if want := (openapi3.SecurityRequirements{{"basic": {}}, {"bearer": {}}, {"cookie": {}}}); !reflect.DeepEqual(doc.Security, want) {
		t.Errorf("the logins are %v, want %v", doc.Security, want)
	}
	if name := doc.Components.SecuritySchemes["cookie"].Value.Name; name != ibmrest.LoginCookie {
		t.Errorf("the cookie is described as %s, which the server does not look for", name)
	}
	for _, route := range routes(withQueue(t).config) {
		item := doc.Paths.Value(route.Path)
		if item == nil || item.GetOperation(route.Method) == nil {
			continue // TestOpenAPIHasEveryRouteAndNoOther reports it.
		}
		operation, name := item.GetOperation(route.Method), route.Method+" "+route.Path
		switch open := route.Access == nil; {
		case open && (operation.Security == nil || len(*operation.Security) > 0):
			t.Errorf("%s: it needs no login, so give it `security: []`", name)
		case !open && operation.Security != nil:
			t.Errorf("%s: it needs a login, so remove its `security`", name)
		}
		for parameter, wanted := range map[string]bool{"csrf": route.NeedsCSRF(), "relay": route.Has(web.Relayed | web.RelayedPut | web.Question)} {
			switch has := operation.Parameters.GetByInAndName("header", doc.Components.Parameters[parameter].Value.Name) != nil; {
			case wanted && !has:
				t.Errorf(`%s: add $ref: "#/components/parameters/%s" to its parameters`, name, parameter)
			case has && !wanted:
				t.Errorf("%s: it does not take the parameter %s", name, parameter)
			}
		}
	}
}

func TestOpenAPIHasEveryField(t *testing.T) {
	schemas := ok(description())(t).Components.Schemas
	types := map[string]reflect.Type{"Message": reflect.TypeFor[messageJSON](), "State": reflect.TypeFor[workJSON]()}
	types["FailedReload"] = reflect.TypeFor[failedReload]()
	types["SharedEdit"], types["SharedOutcome"] = reflect.TypeFor[shared.Edit](), reflect.TypeFor[shared.Outcome]()
	types["ListPage"] = reflect.TypeFor[struct {
		Total  int    `json:"total"`
		Cursor string `json:"cursor"`
	}]()
	for _, value := range []any{
		client.Error{}, client.Transmission{}, client.DeadLetter{}, client.PutResult{}, client.Page{}, client.MQSCResult{},
		client.QMgr{}, client.Queue{}, client.QueueStatus{}, client.Channel{}, client.ChannelStatus{}, client.Status{},
		client.QueueDepth{}, client.Depth{}, client.InstanceDepth{}, client.Cluster{}, client.Raft{}, client.Voter{}, client.Member{}, client.Receiver{},
		client.ClusterQueue{}, client.CacheEntry{}, client.DeadLetterTally{}, client.DeadLetterCounts{}, client.DeadLetterGroup{}, client.Transfer{}, client.OpenQueue{},
		client.QueueTotal{}, client.QueueFigures{}, client.QueueInstance{}, client.MemberQueues{}, client.MemberQueue{},
		client.Route{}, client.Hop{}, client.Candidate{}, client.Trace{}, client.TraceEvent{}, client.Searched{}, client.TraceGap{},
		client.Diagnosis{}, client.Finding{}, client.Drain{}, client.Blocker{}, client.Ties{}, client.Subscription{}, client.Topic{},
		client.Credentials{}, client.Login{}, client.Reloaded{}, client.ReloadAttempt{}, client.Plan{}, client.Step{}, client.ValueChange{}, client.Configuration{}, client.Replication{}, client.Instance{}, client.InstanceList{}, client.InstanceSummary{},
		client.Balancing{}, client.Applications{}, client.Application{}, client.ApplicationMember{}, client.ApplicationConnection{},
		client.BranchStatus{}, client.DatabaseBranch{}, client.Decision{}, client.DatabaseStatus{}, client.Transactions{},
		client.Object{}, client.Attribute{}, client.RunStatus{}, client.QMgrStatus{}, client.Connection{}, client.ConnectionHandle{}, client.QueueHandle{}, client.ProxySubscription{},
		client.SubscriptionDelivery{}, client.Watched{}, client.TopicSettings{}, client.TopicSubscriber{}, client.TopicPublisher{}, client.PubSubRelation{}, client.ClusterTopic{},
		client.AuthorityRecord{}, client.EffectiveRights{}, client.ChannelAuthRecord{}, client.ChannelCheck{}, client.QueueStatistics{},
		client.SharedDefinition{}, client.SharedStatus{}, client.Membership{}, client.Event{}, client.EventPage{},
		client.History{}, client.Interval{}, client.Series{},
	} {
		types[reflect.TypeOf(value).Name()] = reflect.TypeOf(value)
	}
	types["Refusal"] = reflect.TypeFor[errorJSON]()
	for name, schema := range schemas {
		if len(schema.Value.Properties) == 0 || name == "Batch" || name == "Got" { // These two share their Go types with others.
			continue
		}
		if types[name] == nil {
			t.Fatalf("no Go type is listed for the schema %s", name)
		}
		var fields []string
		for _, field := range reflect.VisibleFields(types[name]) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag != "" && tag != "-" {
				fields = append(fields, tag)
			}
		}
		slices.Sort(fields)
		if described := slices.Sorted(maps.Keys(schema.Value.Properties)); !slices.Equal(described, fields) {
			t.Errorf("%s is described with %v, but has %v", name, described, fields)
		}
	}
}

// A generated client refuses a row that lacks a required field, and the option fields leaves only the first.
func TestOpenAPIRequiresOnlyWhatEveryRowHas(t *testing.T) {
	var check func(path string, schema *openapi3.Schema, allowed int)
	check = func(path string, schema *openapi3.Schema, allowed int) {
		if len(schema.Required) > allowed {
			t.Errorf("%s: its rows require %v", path, schema.Required)
		}
		if schema.Items != nil {
			check(path, schema.Items.Value, allowed)
		}
		for _, property := range schema.Properties {
			check(path, property.Value, 0)
		}
	}
	for path, item := range ok(description())(t).Paths.Map() {
		if item.Get == nil || item.Get.Parameters.GetByInAndName("query", "fields") == nil {
			continue
		}
		answer := item.Get.Responses.Status(http.StatusOK).Value.Content.Get("application/json").Schema.Value
		for _, part := range append(openapi3.SchemaRefs{{Value: answer}}, answer.AllOf...) {
			for name, rows := range part.Value.Properties {
				if name != "missed" && (path != "/v1/applications" || name != "connections") { // These are beside the rows, and always whole.
					check(path, rows.Value, 1)
				}
			}
		}
	}
}

// The node checks the answer, and with it the finding's kind, against the description.
func TestOpenAPIDescribesAFindingAboutATransaction(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	branch := n.Branch(client.XID{Format: 1, Global: "g"})
	n.must(branch.Start(ctx, "", 0))
	ok(branch.Put(ctx, "Q", client.PutOptions{}, client.Text("a")))(t)
	n.must(branch.End(ctx, ""))
	ok(branch.Prepare(ctx))(t)
	ok(branch.Decide(ctx, true))(t)
	n.curl("GET /v1/doctor", "").is(200, `"kind":"transaction"`)
}
