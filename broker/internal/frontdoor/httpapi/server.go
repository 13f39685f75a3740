// Package httpapi is the HTTP front door. It serves Ferry's own API, /v1, and on the same port IBM's REST API, the
// console, health probes and metrics. It only translates: messaging goes through a session, and administration through
// the admin service. The JSON types of /v1 are those of the client package, and openapi.yaml describes them.
//
// routes.go has the table of routes. Each other file has the handlers of one resource, except for relay.go, which
// passes requests to other members, relayed.go, which admits theirs, and standby.go, which answers while this instance
// is not the active one.
package httpapi

import (
	"context"
	"net/http"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/ibmrest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/history"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/transfer"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Config names the parts that the API serves. The types that group the handlers embed it.
type Config struct {
	ProcessConfig
	QMgr        *qmgr.Manager
	Sessions    *session.Manager
	Connections *session.Connections
	Admin       *admin.Service
	Channels    *channel.Manager
	Clusters    *cluster.Manager
	Through     *through.Manager
	Shared      *shared.Service
	Balancer    *balance.Balancer
	Topics      *federation.Federation
	Relay       *remote.Relay
	Resource    *xa.ResourceManager
	Coordinator *xa.Coordinator
	Transfers   *transfer.Service
	History     *history.Recorder
	AMQP        string // The URL for AMQP clients, if any.
	// NoRemoteAdmin refuses what other queue managers relay here, except for their questions.
	NoRemoteAdmin bool
	// Trigger triggers a queue again.
	Trigger func(queue string) error
	// Drift says where the running definitions differ from the configuration file. It reads only memory.
	Drift func() []string
	// InFile reports whether the configuration file defines an object, or sets any of its attributes. It reads only memory.
	InFile func(object.Definition) bool
	// DumpHCL writes the queue manager as a configuration file.
	DumpHCL func() []byte
	// Plan shows what a reload would do: of a candidate or, for nil, of the node's own configuration.
	Plan func(*client.Configuration, client.ReloadOptions) (client.Plan, error)
}

// ProcessConfig is the part of Config that a standby has too.
type ProcessConfig struct {
	Auth    *auth.Authority
	Replica *replication.Node // Nil unless the queue manager is replicated.
	Logger  hclog.Logger
	Version string
	// AllowedHosts are the host names, without ports, by which clients may come. IP addresses and localhost always may.
	AllowedHosts []string
	// Reload reads the configuration file again. If only some steps fail, it returns them all with the error.
	Reload func(context.Context, client.ReloadOptions) (client.Reloaded, error)
	// LastReload never waits, not even for a reload that is under way.
	LastReload func() client.ReloadAttempt
}

// Server is the http.Handler of an active queue manager.
type Server struct {
	*web.Router
	sessions *session.Manager
}

// New returns a server, which must be closed before the queue manager is.
func New(config Config) *Server {
	// The cookie's name differs between queue managers, since a browser shares cookies among a host's ports.
	router := config.newRouter(routes(config), &config, "ferry_"+config.Sessions.Origin(), ibmrest.LoginCookie)
	config.serveConsole(router)
	return &Server{router, config.Sessions}
}

// newRouter takes the configuration of the active queue manager, or nil for a standby.
func (c ProcessConfig) newRouter(routes []web.Route, active *Config, cookies ...string) *web.Router {
	own := web.Dialect{Cookies: cookies, ErrorBody: func(_ error, described client.Error) (int, any) {
		return described.Status, errorJSON{described}
	}}
	config := web.Config{
		Routes: routes, Dialects: []web.Dialect{ibmrest.Dialect, own},
		Auth: c.Auth, Logger: c.Logger, AllowedHosts: c.AllowedHosts,
	}
	if active != nil {
		config.AdmitRelayed, config.AfterLogin = active.admitRelayed, active.afterLogin
	}
	return web.NewRouter(config)
}

type errorJSON struct {
	Error client.Error `json:"error"`
}

// afterLogin relays a request that is for another member, and gives any other its session.
func (c *Config) afterLogin(x *web.Exchange, route web.Route) (answered bool, err error) {
	other, err := c.addressee(x, route)
	if err != nil {
		return false, err
	}
	if other != "" {
		return true, c.sendToNamed(x, route, other)
	}
	// Browsing and administration see the effect of earlier plain gets. Puts, gets and their commits do not wait for that.
	if route.Method == http.MethodGet || route.Has(web.Relayed|web.AtMember|web.Audited) {
		c.Sessions.AwaitPlainGets(x.Context())
	}
	if !x.WasRelayed && route.Method != http.MethodGet && !route.Has(web.Messaging|web.Settling) {
		c.allowForwarding(x)
	}
	x.Session = c.Sessions.ForRequest(x.Login)
	return false, nil
}

// Close refuses further requests and ends the gets that wait. It then closes the session manager, since no request can
// come any more to end a unit of work or a hold. Call it before stopping the HTTP server, which would wait for those gets.
func (s *Server) Close() {
	s.Stop()
	s.sessions.Close()
}

// orEmpty makes a list that JSON writes as [], not null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
