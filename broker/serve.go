package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/amqp"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/httpapi"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Limits of HTTP. Further connections wait to be accepted.
const (
	maxHTTPConnections = 20_000
	maxHeaderBytes     = 256 << 10
)

// httpPatience is how long the requests under way may hold up a stop.
const httpPatience = 3 * time.Second

func (b *Broker) bind() (err error) {
	if b.mux, err = portmux.ListenTLS(b.config.Listen, b.certs, b.config.Logger.Named("port")); err != nil {
		return err
	}
	b.closers = append(b.closers, b.mux.Close)
	b.watchMux()
	if b.http, err = b.listen("HTTP", "--http", b.config.HTTP); err != nil || b.config.AMQP == off {
		return err
	}
	b.amqp, err = b.listen("AMQP", "--amqp", b.config.amqpAddress())
	if err != nil && b.config.AMQP == "" && b.config.Listen != DefaultListen {
		b.config.Logger.Warn("this queue manager takes no AMQP clients", "error", err)
		return nil
	}
	return err
}

func (b *Broker) listen(protocol, flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve %s: %w; stop what is using the port, or choose another address with %s", protocol, err, flag)
	}
	listener = &port{Listener: listener, broker: b, protocol: protocol}
	b.closers = append(b.closers, func() error {
		_ = listener.Close() // Its server may have closed it.
		return nil
	})
	if protocol == "HTTP" {
		listener = httpapi.Listen(listener, maxHTTPConnections)
	}
	if b.certs != nil {
		return b.certs.Door(listener), nil
	}
	return listener, nil
}

func (t *tenure) serveAMQP() error {
	config := amqp.Config{QMgr: t.qm, Topics: t.topics, Auth: t.auth, Replica: t.replica, Logger: t.config.Logger.Named("amqp"), Version: Version()}
	if standby := t.standby.amqp; standby != nil {
		server := amqp.Serve(nil, config)
		t.closers = append(t.closers, server.Close)
		t.closers.add(standby.Yield(server))
	} else if t.amqp != nil {
		t.closers = append(t.closers, amqp.Serve(t.amqp, config).Close)
	}
	return nil
}

func (t *tenure) serveHTTP() error {
	logger := t.config.Logger.Named("http")
	api := httpapi.New(httpapi.Config{
		QMgr: t.qm, Admin: t.admin, Channels: t.channels, Clusters: t.clusters, Topics: t.mesh, Auth: t.auth, Logger: logger, Version: Version(),
		Relay: &remote.Relay{QMgr: t.qm, Channels: t.channels, Clusters: t.clusters, Mux: t.mux}, NoRemoteAdmin: t.config.NoRemoteAdmin,
		AllowedHosts: t.config.allowedHosts(t.config.advertised(t.mux.Addr())), Drift: t.drift, Reload: t.Reload, Replica: t.replica,
		Resource: t.resource, Coordinator: t.coordinator, AMQP: t.amqpURL(), Trigger: t.triggers.Again,
	})
	relayed, err := remote.Listen(t.mux)
	if err != nil {
		return err
	}
	t.closers = append(t.closers, t.runHTTPServer(relayed, api.Relayed(), logger))
	if standby := t.standby.http; standby != nil {
		t.closers.add(standby.Yield(api, httpPatience))
		return nil
	}
	t.closers = append(t.closers, t.runHTTPServer(t.http, api, logger))
	t.closers.add(api.Close)
	return nil
}

func (b *Broker) runHTTPServer(listener net.Listener, handler http.Handler, logger hclog.Logger) (stop func() error) {
	server := &http.Server{
		Handler:           handler,
		ConnContext:       httpapi.ConnContext,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			b.failPort("HTTP", listener.Addr(), err)
		}
	})
	return func() error {
		defer serving.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), httpPatience)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	}
}

// Version is Ferry's, as the Go tools have recorded it in the program.
func Version() string {
	const module = "github.com/ferrymq/ferry"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				return m.Version
			}
		}
	}
	return "(devel)"
}

func (b *Broker) amqpURL() string {
	if b.AMQPAddr() == "" {
		return ""
	}
	return b.scheme("amqp") + b.AMQPAddr()
}
