package amqp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

func (h *handshake) certificate() *certs.Identity {
	if socket, isTLS := h.socket.(*tls.Conn); isTLS {
		return certs.Peer(new(socket.ConnectionState()))
	}
	return nil
}

func (h *handshake) mechanisms() []string {
	switch {
	case !h.acceptor.Auth.HasUsers():
		return []string{"PLAIN", "ANONYMOUS"}
	case h.certificate() != nil:
		return []string{"EXTERNAL", "PLAIN"}
	}
	return []string{"PLAIN"}
}

// runSASL logs the peer in. Without users no password is checked, and a name only labels the connection's messages.
func (h *handshake) runSASL() error {
	h.sendSASL(amqpcodec.ProtocolSASL, &amqpcodec.SASLMechanisms{Mechanisms: h.mechanisms()})
	var choice amqpcodec.SASLInit
	if err := h.expect(amqpcodec.FrameSASL, amqpcodec.DescSASLInit, &choice); err != nil {
		return err
	}
	if choice.Mechanism == "PLAIN" && choice.InitialResponse == nil {
		h.sendSASL("", &amqpcodec.SASLChallenge{Challenge: []byte{}})
		var answer amqpcodec.SASLResponse
		if err := h.expect(amqpcodec.FrameSASL, amqpcodec.DescSASLResponse, &answer); err != nil {
			return err
		}
		choice.InitialResponse = answer.Response
	}
	var err error
	switch fields := strings.SplitN(string(choice.InitialResponse), "\x00", 4); {
	case choice.Mechanism == "ANONYMOUS" || choice.Mechanism == "EXTERNAL" && h.certificate() != nil:
		h.logIn("", "")
	case choice.Mechanism == "PLAIN" && len(fields) == 3 && len(fields[1]) <= auth.MaxNameLength && utf8.ValidString(fields[1]):
		h.logIn(fields[1], fields[2])
	default:
		err = handshakeError(fmt.Sprintf("SASL %.40q is not offered, or its response is malformed: use %s", choice.Mechanism, strings.Join(h.mechanisms(), " or ")))
	}
	if _, failed := errors.AsType[auth.LoginError](h.refusal); failed {
		err = h.refusal
	}
	if err != nil {
		h.sendSASL("", &amqpcodec.SASLOutcome{Code: amqpcodec.SASLBadCredentials})
		return err
	}
	h.sendSASL("", &amqpcodec.SASLOutcome{Code: amqpcodec.SASLOK})
	return nil
}

func (h *handshake) sendSASL(prefix amqpcodec.ProtocolHeader, body performative) {
	out, frame := amqpcodec.BeginFrame([]byte(prefix), amqpcodec.FrameSASL, 0)
	h.writeToSocket(frame.End(body.Append(out)))
}

func (h *handshake) logIn(user, secret string) {
	h.triedLogin, h.saslUser = true, user
	h.refusal = h.login.Authenticate(h.acceptor.Auth, auth.Caller{
		Door: auth.AMQP, Address: auth.AddressOf(h.socket.RemoteAddr().String()), Certificate: h.certificate(), User: user, Secret: secret,
	})
}
