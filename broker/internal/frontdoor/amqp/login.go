package amqp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// secure finishes the handshake of TLS, if there is one, so that its failure can be told from a peer that left.
func (c *connection) secure() error {
	socket, isTLS := c.socket.(*tls.Conn)
	if !isTLS {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.server.ctx, handshakeTimeout)
	defer cancel()
	err := socket.HandshakeContext(ctx)
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return strangerError("the client does not use TLS: connect to amqps://")
	}
	return err
}

func (c *connection) certificate() *certs.Identity {
	if socket, isTLS := c.socket.(*tls.Conn); isTLS {
		return certs.Peer(new(socket.ConnectionState()))
	}
	return nil
}

func (c *connection) mechanisms() []string {
	switch {
	case !c.server.Auth.HasUsers():
		return []string{"PLAIN", "ANONYMOUS"}
	case c.certificate() != nil:
		return []string{"EXTERNAL", "PLAIN"}
	}
	return []string{"PLAIN"}
}

// authenticate runs SASL. Without users no password is checked, and a name only labels the connection's messages.
func (c *connection) authenticate() error {
	c.sendSASL(amqpcodec.ProtocolSASL, &amqpcodec.SASLMechanisms{Mechanisms: c.mechanisms()})
	var choice amqpcodec.SASLInit
	if err := c.expect(amqpcodec.FrameSASL, amqpcodec.DescSASLInit, &choice); err != nil {
		return err
	}
	if choice.Mechanism == "PLAIN" && choice.InitialResponse == nil {
		c.sendSASL("", &amqpcodec.SASLChallenge{Challenge: []byte{}})
		var answer amqpcodec.SASLResponse
		if err := c.expect(amqpcodec.FrameSASL, amqpcodec.DescSASLResponse, &answer); err != nil {
			return err
		}
		choice.InitialResponse = answer.Response
	}
	var err error
	switch fields := strings.SplitN(string(choice.InitialResponse), "\x00", 4); {
	case choice.Mechanism == "ANONYMOUS" || choice.Mechanism == "EXTERNAL" && c.certificate() != nil:
		c.refusal = c.login("", "")
	case choice.Mechanism == "PLAIN" && len(fields) == 3 && len(fields[1]) <= auth.MaxNameLength && utf8.ValidString(fields[1]):
		c.refusal = c.login(fields[1], fields[2])
	default:
		err = strangerError(fmt.Sprintf("SASL %.40q is not offered, or its response is malformed: use %s", choice.Mechanism, strings.Join(c.mechanisms(), " or ")))
	}
	if _, failed := errors.AsType[auth.LoginError](c.refusal); failed {
		err = c.refusal
	}
	if err != nil {
		c.sendSASL("", &amqpcodec.SASLOutcome{Code: amqpcodec.SASLBadCredentials})
		return err
	}
	c.sendSASL("", &amqpcodec.SASLOutcome{Code: amqpcodec.SASLOK})
	return nil
}

func (c *connection) login(user, secret string) (err error) {
	c.admission, err = c.server.Auth.Login(c.server.ctx, auth.Caller{
		Door: auth.AMQP, Address: auth.AddressOf(c.socket.RemoteAddr().String()), Certificate: c.certificate(), User: user, Secret: secret,
	})
	c.user = c.admission.Principal
	c.acting, c.origin.User = auth.With(c.server.ctx, c.user), user
	if c.user != nil && c.user != auth.System {
		c.origin.User, c.origin.TakesClaims = c.user.User(), true
	}
	return err
}

// scoped keeps one user from taking over another's client id, or stealing its links.
func (c *connection) scoped(container string) string { return c.user.User() + ":" + container }
