package broker

import (
	"cmp"
	"net"
	"strconv"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/amqp"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/httpapi"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
)

// standby is what an instance of a replicated queue manager runs in every role. The doors yield to a tenure's.
type standby struct {
	auth     *auth.Authority
	http     *httpapi.Standby
	amqp     *amqp.Server // Nil if it serves none.
	clusters *cluster.Standby
}

func (b *Broker) runAsInstance() (err error) {
	settings, logger := *b.file.Replication, b.config.Logger
	config := replication.Config{
		Settings: settings, QMgr: b.qmgrConfig(), Mux: b.mux, Disk: b.disk, HTTP: b.publicURL("http", b.config.HTTP, b.http),
		Activate: b.activate, Fail: b.fail,
	}
	if b.amqp != nil {
		config.AMQP = b.publicURL("amqp", b.config.amqpAddress(), b.amqp)
	}
	if b.replica, err = replication.Open(config); err != nil {
		return err
	}
	b.replica.UseFile(b.file.Digest(b.config.Name))
	s := &b.standby
	s.auth = auth.ForStandby(b.authConfig())
	s.clusters = cluster.StandBy(b.site(), b.config.Name, b.replica.Storage)
	b.closers.add(s.clusters.Close)
	if b.amqp != nil {
		s.amqp = amqp.Serve(b.amqp, amqp.Config{Replica: b.replica, Auth: s.auth, Logger: logger.Named("amqp"), Version: Version()})
		b.closers = append(b.closers, s.amqp.Close)
	}
	s.http = httpapi.NewStandby(httpapi.Config{
		Replica: b.replica, Auth: s.auth, Reload: b.Reload, Logger: logger.Named("http"), Version: Version(),
		AllowedHosts: b.config.allowedHosts(b.config.advertised(b.mux.Addr())),
	})
	b.closers = append(b.closers, b.runHTTPServer(b.http, s.http, logger.Named("http")), b.replica.Close)
	logger.Info("instance is running", "name", b.config.Name, "instance", settings.Instance, "listen", b.Addr(), "http", config.HTTP,
		"amqp", cmp.Or(config.AMQP, off), "data", b.config.DataDir)
	b.replica.Start()
	return nil
}

func (b *Broker) activate(storage *qmgr.Storage) (func() error, error) {
	resume := b.standby.clusters.Yield()
	qm, err := storage.Activate()
	var stop func() error
	if err == nil {
		stop, err = b.beginTenure(qm)
	}
	if err != nil {
		resume()
		return nil, err
	}
	return func() error {
		defer resume()
		return stop()
	}, nil
}

// publicURL is where the other instances send clients. A door that is open on every interface goes by the instance's host.
func (b *Broker) publicURL(scheme, configured string, door net.Listener) string {
	host, _, _ := net.SplitHostPort(configured)
	bound := door.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		host, _, _ = net.SplitHostPort(b.config.advertised(b.mux.Addr()))
	}
	return b.scheme(scheme) + net.JoinHostPort(host, strconv.Itoa(bound.Port))
}
