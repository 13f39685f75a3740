package httpapi

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// access refuses a caller who may not use an endpoint.
type access func(*exchange) error

func admins(x *exchange) error { return x.user.CheckRole(auth.Admin, x.action()) }

// readers admits who may see every definition and status, but no message.
func readers(x *exchange) error {
	if x.user.Surveys() {
		return nil
	}
	return x.user.CheckRole(auth.Reader, x.action())
}

// users admits whoever has logged in. The handler, or the part that it calls, checks the rest.
func users(*exchange) error { return nil }

// onQueue needs one of the rights to the queue in the path.
func onQueue(wanted auth.Rights) access {
	return func(x *exchange) error { return x.user.Check(wanted, auth.Queue, x.r.PathValue("queue")) }
}

// producers is checked before the body is read.
func producers(x *exchange) error {
	to := route.Address{Queue: x.r.PathValue("queue"), QMgr: x.query.text("qmgr"), Topic: x.query.text("topic")}
	if to.Queue == "" && to.Topic == "" {
		return checkTopicIn(x)
	}
	return x.user.CheckAddress(to)
}

func onTopic(wanted auth.Rights) access {
	return func(x *exchange) error {
		pattern, err := patternOrAll(x)
		if err != nil {
			return err
		}
		root, _ := pattern.Fixed()
		return x.user.CheckTopic(wanted, root)
	}
}

func (x *exchange) action() string { return "call " + x.r.Method + " " + x.r.Pattern }

// userHeader names, in a relayed request, who has logged in where it came in.
const userHeader = "Ferry-User"

type partnerKey struct{}

// ConnContext is the http.Server's. It tells a request which queue manager has relayed it, or which socket it came on.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	if relayed, ok := conn.(*portmux.Conn); ok {
		return context.WithValue(ctx, partnerKey{}, relayed.Peer)
	}
	return withSocket(ctx, conn)
}

func (s *Server) callerOf(r *http.Request) auth.Caller {
	c := auth.Caller{Door: auth.HTTP, Address: auth.AddressOf(r.RemoteAddr), Certificate: certs.Peer(r.TLS), Session: s.sessionOf(r)}
	c.User, c.Secret, _ = r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		c.Secret = strings.TrimSpace(token)
	}
	return c
}

// identify finds out who calls, and has the exchange's context say so.
func (s *Server) identify(x *exchange, e endpoint) (login auth.Login, err error) {
	origin := x.r.RemoteAddr
	if x.wasRelayed() {
		partner, _ := x.ctx.Value(partnerKey{}).(*certs.Identity)
		login, err = s.config.Auth.Relayed(partner, x.r.Header.Get(userHeader), e.traits&question != 0)
		origin = "a queue manager at " + origin
		if partner != nil {
			origin = "queue manager " + partner.Name
		}
	} else {
		login, err = s.config.Auth.Login(x.ctx, s.callerOf(x.r))
	}
	x.user = login.Principal
	x.ctx = auth.WithOrigin(auth.With(x.ctx, x.user), origin)
	return login, err
}

// challenge tells a caller how to log in. A page's own script is not sent Basic, which would open the browser's dialog.
func challenge(x *exchange) {
	scheme := "Basic"
	if cmp.Or(x.r.Header.Get("Sec-Fetch-Mode"), "navigate") != "navigate" {
		scheme = "Bearer"
	}
	x.w.Header().Set("WWW-Authenticate", scheme+` realm="Ferry"`)
}
