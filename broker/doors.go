package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/amqp"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/httpapi"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/replication"
)

// Limits of HTTP. Further connections wait to be accepted.
const (
	maxHTTPConnections = 20_000
	maxHeaderBytes     = 256 << 10
)

// httpPatience is how long the requests under way may hold up a stop.
const httpPatience = 3 * time.Second

// doors are the ports for clients.
type doors struct {
	http net.Listener
	amqp net.Listener // Nil if it serves none.

	standbyHTTP *httpapi.Standby
	standbyAMQP *amqp.Server
}

func bindDoors(b *Broker) (d *doors, err error) {
	d = new(doors)
	s := b.settings
	if d.http, err = b.listen("HTTP", "--http", s.HTTP); err != nil || s.AMQP == off {
		return d, err
	}
	d.amqp, err = b.listen("AMQP", "--amqp", s.amqpAddress())
	if err != nil && s.AMQP == "" && s.Listen != DefaultListen {
		s.Logger.Warn("this queue manager takes no AMQP clients", "error", err)
		return d, nil
	}
	return d, err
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

// standBy answers clients on an instance that is not the active one.
func (d *doors) standBy(b *Broker) {
	node := b.standby.replication
	if d.amqp != nil {
		d.standbyAMQP = amqp.Serve(d.amqp, amqp.Config{Replica: node, Auth: b.standby.auth, Logger: b.logger("amqp"), Version: Version()})
		b.closers.addErr(d.standbyAMQP.Close)
	}
	d.standbyHTTP = httpapi.NewStandby(httpapi.Config{
		Replica: node, Auth: b.standby.auth, Reload: b.Reload, Logger: b.logger("http"), Version: Version(), AllowedHosts: b.settings.allowedHosts,
	})
	b.closers.addErr(b.runHTTPServer(d.http, d.standbyHTTP, b.logger("http")))
}

// serve lets clients reach the active queue manager.
func (d *doors) serve(b *Broker, a *activeQMgr) error {
	var node *replication.Node
	if b.standby != nil {
		node = b.standby.replication
	}
	config := amqp.Config{QMgr: a.qm, Topics: a.topics, Auth: a.auth, Replica: node, Logger: b.logger("amqp"), Version: Version()}
	if d.standbyAMQP != nil {
		server := amqp.Serve(nil, config)
		a.closers.addErr(server.Close)
		a.closers.add(d.standbyAMQP.Yield(server))
	} else if d.amqp != nil {
		a.closers.addErr(amqp.Serve(d.amqp, config).Close)
	}

	logger := b.logger("http")
	api := httpapi.New(httpapi.Config{
		QMgr: a.qm, Admin: a.admin, Channels: a.channels, Clusters: a.clusters, Topics: a.federation, Auth: a.auth, Logger: logger, Version: Version(),
		Relay: &remote.Relay{QMgr: a.qm, Channels: a.channels, Clusters: a.clusters, Mux: b.mux}, NoRemoteAdmin: b.settings.NoRemoteAdmin,
		AllowedHosts: b.settings.allowedHosts, Drift: func() []string { return b.drift(a) }, Reload: b.Reload, Replica: node,
		Resource: a.resource, Coordinator: a.coordinator, AMQP: b.amqpURL(), Trigger: a.triggers.Again,
	})
	relayed, err := remote.Listen(b.mux)
	if err != nil {
		return err
	}
	a.closers.addErr(b.runHTTPServer(relayed, api.Relayed(), logger))
	if d.standbyHTTP != nil {
		a.closers.add(d.standbyHTTP.Yield(api, httpPatience))
		return nil
	}
	a.closers.addErr(b.runHTTPServer(d.http, api, logger))
	a.closers.add(api.Close)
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

func (b *Broker) amqpURL() string {
	if b.AMQPAddr() == "" {
		return ""
	}
	return b.scheme("amqp") + b.AMQPAddr()
}

// publicURLs are where the other instances send clients. A door that is open on every interface goes by the instance's host.
func (d *doors) publicURLs(b *Broker) (httpURL, amqpURL string) {
	url := func(scheme, configured string, door net.Listener) string {
		if door == nil {
			return ""
		}
		host, _, _ := net.SplitHostPort(configured)
		bound := door.Addr().(*net.TCPAddr)
		if bound.IP.IsUnspecified() {
			host, _, _ = net.SplitHostPort(b.settings.Advertise)
		}
		return b.scheme(scheme) + net.JoinHostPort(host, strconv.Itoa(bound.Port))
	}
	return url("http", b.settings.HTTP, d.http), url("amqp", b.settings.amqpAddress(), d.amqp)
}
