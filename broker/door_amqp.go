package broker

import (
	"net"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/amqp"
)

func (b *Broker) amqpConfig(authority *auth.Authority) amqp.Config {
	return amqp.Config{Auth: authority, Replica: b.replica, Logger: b.logger("amqp"), Version: Version()}
}

func newAMQPServer(b *Broker, a *activeQMgr) *amqp.Server {
	server := amqp.NewServer(a.sessions, b.amqpConfig(a.auth))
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
