package broker

import (
	"net"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/amqp"
)

func (b *Broker) amqpConfig(authority *auth.Authority) amqp.Config {
	return amqp.Config{Auth: authority, Replica: b.replica, Logger: b.logger("amqp"), Version: Version()}
}

func newBalancer(b *Broker, a *activeQMgr) *balance.Balancer {
	config := balance.Config{
		QMgr: a.qm, Clusters: a.clusters, Shared: a.shared, Channels: a.channels, Auth: a.auth, Logger: b.logger("balance"),
		Door: amqp.Door, URL: b.doors.find("amqp").publicURL,
		IsClusterTopic: func(text string) bool { return a.topics.Tree.Settings(text).Clustered != nil },
	}
	if b.replica != nil {
		config.StandbyURLs = func() (all []string) {
			for _, other := range b.replica.OtherURLs() {
				all = append(all, other.AMQP)
			}
			return all
		}
	}
	return balance.New(config)
}

func newAMQPServer(b *Broker, a *activeQMgr) *amqp.Server {
	config := b.amqpConfig(a.auth)
	config.Balancer = a.balancer
	server := amqp.NewServer(a.sessions, config)
	a.closers.addErr(server.Close)
	return server
}

func serveAMQP(b *Broker, a *activeQMgr, listener net.Listener) error {
	newAMQPServer(b, a).Accept(listener)
	return nil
}

func standByAMQP(b *Broker, listener net.Listener) (activate func(*activeQMgr) error) {
	standby := amqp.NewStandby(listener, b.amqpConfig(b.standby.auth))
	b.closers.addErr(standby.Close)
	return func(a *activeQMgr) error {
		a.closers.add(standby.Yield(newAMQPServer(b, a)))
		return nil
	}
}
