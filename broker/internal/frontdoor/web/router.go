// Package web is the HTTP plumbing that Ferry's own API and IBM's REST API share. It has no routes of its own.
//
// A Router takes a request through the steps that every route has (router.go): the guard against web pages (guard.go),
// the login (login.go), the query (query.go) and the route's access check (access.go). A handler then reads and answers
// it through an Exchange (exchange.go, json.go, errors.go), within a memory budget (memory.go).
// server.go runs the HTTP server. socket.go and arrival.go find out whether an answer has reached its client.
package web

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Handler answers a request, or returns the error to answer with.
type Handler func(*Exchange) error

// Route is one method on one path.
type Route struct {
	Method, Path string
	Parameters   []string // Those of the query. Any other is refused.
	Traits       Traits
	Access       Access // Nil if the route needs no login.
	Serve        Handler
}

// Traits say how a route differs from the usual.
type Traits uint16

const (
	HasBody     Traits = 1 << iota
	GuardedRead        // It is a GET that needs the CSRF header, as every other method does.
	NoCSRF             // It needs no CSRF header, although it is not a GET.
	Probe              // It reveals nothing, and load balancers call it by any host name, so the guard does not apply.
	Relayed            // Another queue manager may be asked to answer it.
	AtMember           // The member that its path names answers it.
	Question           // It is relayed even with remote_admin = false, since draining and explaining need every member.
	Audited            // It changes something other than by an MQSC command, which would write its own audit record.
	Messaging          // It moves or reads messages, or opens something for that. It is an instance of the door's channel.
	Browsing           // It shows messages, but is administration, and so no instance of the door's channel.
	Settling           // It ends or extends work that another request began, which a stopped or full channel allows.
	RelayedPut         // It is a put that another queue manager may be asked to make. Only there is it audited.
)

// These make the rows of a table of routes. The parameters are separated by blanks.
var (
	Get    = routeMaker(http.MethodGet)
	Post   = routeMaker(http.MethodPost)
	Put    = routeMaker(http.MethodPut)
	Delete = routeMaker(http.MethodDelete)
)

func routeMaker(method string) func(path, parameters string, traits Traits, access Access, serve Handler) Route {
	return func(path, parameters string, traits Traits, access Access, serve Handler) Route {
		return Route{method, path, strings.Fields(parameters), traits, access, serve}
	}
}

// Has reports whether the route has any of the traits.
func (r Route) Has(traits Traits) bool { return r.Traits&traits != 0 }

// NeedsCSRF reports whether a request must have the CSRF header.
func (r Route) NeedsCSRF() bool {
	return r.Has(GuardedRead) || r.Method != http.MethodGet && !r.Has(NoCSRF)
}

// Dialect is what differs between the APIs that share a port.
type Dialect struct {
	Prefix string // Of its paths.
	// Cookies are the names under which a login cookie is looked for. A login sets the first.
	Cookies []string
	// ErrorBody gives the status and the JSON with which to answer an error.
	ErrorBody func(err error, described client.Error) (status int, body any)
}

type Config struct {
	Routes []Route
	// Dialects are tried in order. The last must have an empty prefix.
	Dialects []Dialect
	Auth     *auth.Authority
	Logger   hclog.Logger
	// AllowedHosts are the host names, without ports, by which clients may come. IP addresses and localhost always may.
	AllowedHosts []string
	// AdmitRelayed logs in a request that another queue manager relays. It is needed if the router is given to MarkRelayed.
	AdmitRelayed func(*Exchange, Route) error
	// AfterLogin, if set, sees each request once its caller is known, and may answer it in place of the route.
	AfterLogin func(*Exchange, Route) (answered bool, err error)
}

// Router is an http.Handler for a table of routes.
type Router struct {
	Mux *http.ServeMux // Handlers that need none of the router's steps may be added to it.

	config          Config
	bodies, answers *semaphore.Weighted
	longSearches    *semaphore.Weighted
	running         *background.Group
}

func NewRouter(config Config) *Router {
	rt := &Router{
		Mux: http.NewServeMux(), config: config, running: background.Start(),
		bodies: semaphore.NewWeighted(memoryBudget), answers: semaphore.NewWeighted(memoryBudget), longSearches: semaphore.NewWeighted(maxLongSearches),
	}
	byPath := map[string]map[string]Route{"/": {}}
	for _, route := range config.Routes {
		if byPath[route.Path] == nil {
			byPath[route.Path] = map[string]Route{}
		}
		byPath[route.Path][route.Method] = route
	}
	for path, byMethod := range byPath {
		rt.Mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { rt.serve(w, r, byMethod) })
	}
	return rt
}

// Stop refuses further requests that need a login, and ends the context of those under way.
func (rt *Router) Stop() { rt.running.Cancel() }

func (rt *Router) HasPath(r *http.Request) bool {
	_, pattern := rt.Mux.Handler(r)
	return pattern != "/"
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	SetSecurityHeaders(w.Header())
	rt.Mux.ServeHTTP(w, r)
}

func (rt *Router) dialectOf(r *http.Request) Dialect {
	dialects := rt.config.Dialects
	return dialects[slices.IndexFunc(dialects, func(d Dialect) bool { return strings.HasPrefix(r.URL.Path, d.Prefix) })]
}

func (rt *Router) serve(w http.ResponseWriter, r *http.Request, byMethod map[string]Route) {
	x := rt.newExchange(w, r)
	defer x.close()
	defer context.AfterFunc(rt.running.Context(), x.Interrupt)()
	route, err := chooseRoute(x, byMethod)
	if err == nil {
		err = rt.dispatch(x, route)
	}
	if err != nil {
		rt.Fail(w, r, x.Cause(err))
	}
}

func chooseRoute(x *Exchange, byMethod map[string]Route) (Route, error) {
	method := x.Request.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if route, found := byMethod[method]; found {
		return route, nil
	}
	if len(byMethod) == 0 {
		return Route{}, Refuse(http.StatusNotFound,
			"there is nothing at %s: /v1/openapi.yaml lists the paths, and a / in a name is written %%2F", object.Quote(x.Request.URL.Path))
	}
	allowed := slices.Sorted(maps.Keys(byMethod))
	x.Writer.Header().Set("Allow", strings.Join(allowed, ", "))
	return Route{}, Refuse(http.StatusMethodNotAllowed, "this path takes %s, not %s", object.OneOf(allowed), object.Quote(method))
}

// dispatch finds out who calls, and has the request answered.
func (rt *Router) dispatch(x *Exchange, route Route) error {
	if route.Has(Probe) {
		return route.Serve(x)
	}
	if err := rt.Guard(x.Request, route.NeedsCSRF()); err != nil {
		return err
	}
	if route.Access == nil {
		return route.Serve(x)
	}
	if x.Stopping() {
		return session.ErrStopping
	}
	if err := rt.authenticate(x, route); err != nil {
		return err
	}
	if rt.config.AfterLogin != nil {
		if answered, err := rt.config.AfterLogin(x, route); answered || err != nil {
			return err
		}
	}
	if err := x.applyChannel(route); err != nil {
		return err
	}
	return rt.run(x, route)
}

// run checks the request against its route, and calls the handler.
func (rt *Router) run(x *Exchange, route Route) (err error) {
	if x.Query, err = parseQuery(x.Request.URL.RawQuery, route.Parameters); err != nil {
		return err
	}
	if !route.Has(HasBody) {
		if err := x.expectNoBody(); err != nil {
			return err
		}
	}
	if err := route.Access(x); err != nil {
		return err
	}
	if err := route.Serve(x); err != nil {
		return err
	}
	if route.Has(Audited) || x.WasRelayed && route.Has(RelayedPut) {
		rt.config.Auth.Audit(x.Context(), x.Request.Method+" "+x.Request.URL.RequestURI())
	}
	return nil
}
