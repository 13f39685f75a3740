package broker

import (
	"net"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/httpapi"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/qmgr/transfer"
	"github.com/ferrymq/ferry/client"
)

func (b *Broker) httpConfig(authority *auth.Authority) httpapi.ProcessConfig {
	return httpapi.ProcessConfig{
		Auth: authority, Replica: b.replica, Logger: b.logger("http"), Version: Version(), AllowedHosts: b.settings.allowedHosts, Reload: b.reloadWith,
		LastReload: b.file.lastReload,
	}
}

func serveHTTP(b *Broker, a *activeQMgr, listener net.Listener) error {
	api, err := startHTTPAPI(b, a)
	if err != nil {
		return err
	}
	a.closers.addErr(b.runHTTPServer(listener, api))
	a.closers.addErr(b.serveInProcess(api))
	a.closers.add(api.Close)
	return nil
}

func standByHTTP(b *Broker, listener net.Listener) (activate func(*activeQMgr) error) {
	standby := httpapi.NewStandby(b.httpConfig(b.standby.auth))
	b.closers.addErr(b.runHTTPServer(listener, standby))
	b.closers.addErr(b.serveInProcess(standby))
	return func(a *activeQMgr) error {
		api, err := startHTTPAPI(b, a)
		if err != nil {
			return err
		}
		a.closers.add(standby.Yield(api))
		return nil
	}
}

// startHTTPAPI builds the API, and serves the requests that other queue managers relay on the port between them.
func startHTTPAPI(b *Broker, a *activeQMgr) (*httpapi.Server, error) {
	api := httpapi.New(httpapi.Config{
		ProcessConfig: b.httpConfig(a.auth),
		QMgr:          a.qm, Sessions: a.sessions, Connections: &a.connections, Admin: a.admin, Through: a.through, History: a.history,
		Channels: a.channels, Clusters: a.clusters, Shared: a.shared, Balancer: a.balancer, Topics: a.federation, Resource: a.resource, Coordinator: a.coordinator,
		Relay: &remote.Relay{QMgr: a.qm, Channels: a.channels, Clusters: a.clusters, Mux: b.mux}, NoRemoteAdmin: b.settings.NoRemoteAdmin,
		Transfers: transfer.New(a.qm, b.settings.DataDir),
		AMQP:      b.doors.find("amqp").url, Trigger: a.triggers.Retrigger, Drift: func() []string { return b.drift(a) },
		InFile:  a.isInFile,
		DumpHCL: func() []byte { return b.dumpHCL(a) },
		Plan: func(sent *client.Configuration, options client.ReloadOptions) (client.Plan, error) {
			return b.plan(a, sent, options)
		},
	})
	relayed, err := remote.Listen(b.mux)
	if err != nil {
		return nil, err
	}
	a.closers.addErr(b.runHTTPServer(relayed, web.MarkRelayed(api)))
	return api, nil
}

func (b *Broker) runHTTPServer(listener net.Listener, handler http.Handler) (stop func() error) {
	return web.Serve(listener, handler, b.logger("http"), func(err error) { b.failPort("HTTP", listener.Addr(), err) },
		func(from, cause string) { b.events().EmitTLSFailure("HTTP", from, cause) })
}
