// Package httpapi is the HTTP front door: Ferry's own /v1, IBM MQ's REST calls, and health and metrics.
// It translates, and holds no messaging rules. The JSON types of /v1 are those of the client package.
package httpapi

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/console"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Config names the parts that the API serves.
type Config struct {
	QMgr        *qmgr.Manager
	Admin       *admin.Service
	Channels    *channel.Manager
	Clusters    *cluster.Manager
	Topics      *federation.Mesh
	Relay       *remote.Relay
	Resource    *xa.Resource
	Coordinator *xa.Coordinator
	Auth        *auth.Authority
	Replica     *replication.Node // Nil unless it is replicated.
	Logger      hclog.Logger      // May be nil.
	Version     string
	AMQP        string // The URL for AMQP clients, if any.
	// AllowedHosts are the host names, without ports, by which clients may come. IP addresses and localhost always may.
	AllowedHosts []string
	// NoRemoteAdmin refuses what other queue managers relay here, but for their questions.
	NoRemoteAdmin bool
	// Trigger triggers a queue again.
	Trigger func(queue string) error
	// Reload reads the configuration file again.
	Reload func() (client.Reloaded, error)
	// Drift says where the running definitions differ from the configuration file. It may be nil.
	Drift func() []string
}

// Server is the API's http.Handler. It bounds the time that bodies take; the http.Server around it should set
// ReadHeaderTimeout and IdleTimeout, and no ReadTimeout or WriteTimeout, which would cut gets that wait.
type Server struct {
	config   Config
	mux      *http.ServeMux
	sessions *sessions
	requests requests
	metrics  http.Handler

	bodies, answers *budget
	// The plain gets whose answers are on their way, and those whose removals are.
	sending, removing underWay

	running context.Context
	stop    context.CancelFunc
}

// New returns a server, which must be closed before the queue manager is.
func New(config Config) *Server {
	s := newServer(config)
	s.sessions = newSessions(config.QMgr)
	s.route(slices.Concat(s.endpoints(), s.ibmEndpoints()))
	console.Register(s.mux)
	return s
}

func newServer(config Config) *Server {
	if config.Logger == nil {
		config.Logger = hclog.NewNullLogger()
	}
	s := &Server{config: config, mux: http.NewServeMux(), requests: newRequests()}
	s.running, s.stop = context.WithCancel(context.Background())
	s.bodies, s.answers = newBudget(), newBudget()
	s.metrics = newMetrics(s)
	return s
}

func (s *Server) route(endpoints []endpoint) {
	byPath := map[string]map[string]endpoint{"/": {}}
	for _, e := range endpoints {
		if byPath[e.path] == nil {
			byPath[e.path] = map[string]endpoint{}
		}
		byPath[e.path][e.method] = e
	}
	for path, byMethod := range byPath {
		s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, byMethod) })
	}
}

// isStandby reports that there is no queue manager behind the server.
func (s *Server) isStandby() bool { return s.config.QMgr == nil }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	s.mux.ServeHTTP(w, r)
}

// Close refuses further requests, ends the gets that wait, and backs out open units of work and holds.
// Call it before http.Server.Shutdown, which would otherwise wait for those gets.
func (s *Server) Close() {
	s.stop()
	s.sessions.close()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, byMethod map[string]endpoint) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(s.running, func() { cancel(nil) })()
	x := &exchange{w: w, r: r, ctx: ctx, cancel: cancel, bodyRoom: share{budget: s.bodies}, answerRoom: share{budget: s.answers}}
	x.socket = socketOf(r)
	x.followsPlainGet = x.socket != nil && x.socket.afterPlainGet.Swap(false)
	defer x.bodyRoom.resize(0)
	defer x.answerRoom.resize(0)
	e, err := choose(x, byMethod)
	if err == nil {
		err = s.dispatch(x, e)
	}
	if err != nil {
		s.fail(x, x.cause(err))
	}
}

func choose(x *exchange, byMethod map[string]endpoint) (endpoint, error) {
	method := x.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if e, found := byMethod[method]; found {
		return e, nil
	}
	if len(byMethod) == 0 {
		return endpoint{}, refuse(http.StatusNotFound,
			"there is nothing at %s: /v1/openapi.yaml lists the paths, and a / in a name is written %%2F", object.Quote(x.r.URL.Path))
	}
	allowed := slices.Sorted(maps.Keys(byMethod))
	x.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return endpoint{}, refuse(http.StatusMethodNotAllowed, "this path takes %s, not %s", object.OneOf(allowed), object.Quote(method))
}

func (s *Server) dispatch(x *exchange, e endpoint) error {
	if e.traits&probe != 0 {
		return e.serve(x)
	}
	if err := s.guard(x.r, e.method != http.MethodGet || e.traits&guardedRead != 0); err != nil {
		return err
	}
	if s.running.Err() != nil {
		return errStopping
	}
	login, err := s.identify(x, e)
	if err != nil {
		return err
	}
	defer login.AfterEnd(func() { x.cancel(auth.ErrEnded) })()
	other, err := s.addressee(x, e)
	if err != nil {
		return err
	} else if other != "" {
		return s.relayToName(x, other)
	}
	if x.query, err = parseQuery(x.r.URL.RawQuery, strings.Fields(e.parameters)); err == nil && e.traits&hasBody == 0 {
		err = x.expectNoBody()
	}
	if err == nil {
		err = e.permit(x)
	}
	if err == nil && e.isInspection() {
		s.awaitPlainGets(x.ctx)
	}
	if err == nil {
		err = e.serve(x)
	}
	if err == nil && e.traits&audited != 0 {
		s.config.Auth.Audit(x.ctx, x.r.Method+" "+x.r.URL.RequestURI())
	}
	return err
}
