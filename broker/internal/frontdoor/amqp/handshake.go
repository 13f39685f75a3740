package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

const soleConnection = "sole-connection-for-container"

var offeredCapabilities = []string{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", sharedSubs, soleConnection}

// handshake takes a socket through TLS, the protocol headers and SASL, up to the peer's open frame.
type handshake struct {
	*transport
	login      *session.Login
	triedLogin bool
	saslUser   string
	// refusal is why a user whose credentials were right may not connect. SASL cannot say that, so the open frame does.
	refusal error
}

// handshake calls opened with the open frame of a peer that has logged in. That either serves the connection to its
// end, or returns the error with which to refuse it. The socket is closed afterwards.
func (a *acceptor) handshake(socket net.Conn, opened func(*handshake, *amqpcodec.Open) (refusal error)) {
	h := &handshake{login: session.NewLogin(a.ctx), transport: &transport{
		acceptor: a, socket: socket, in: newFrameReader(socket), peerFrameSize: amqpcodec.MinMaxFrameSize,
		logger: a.Logger.With("client", socket.RemoteAddr().String()),
	}}
	defer h.hangUp()
	defer h.login.Close()
	defer context.AfterFunc(a.ctx, func() { h.abort(errStopping) })()
	if err := h.exchangeHeaders(); err != nil {
		h.logEnd(err)
		return
	}
	peer, err := h.readOpen()
	if err == nil {
		err = opened(h, peer)
	}
	if err != nil {
		h.refuse(err)
	}
}

// exchangeHeaders runs SASL between two pairs of protocol headers, if the peer asks for it.
func (h *handshake) exchangeHeaders() error {
	if err := h.finishTLS(); err != nil {
		return err
	}
	header, err := h.in.ReadProtocolHeader()
	if err == nil && header == amqpcodec.ProtocolSASL {
		if err = h.runSASL(); err == nil {
			header, err = h.in.ReadProtocolHeader()
		}
	}
	if err != nil {
		return err
	}
	h.writeToSocket([]byte(amqpcodec.ProtocolAMQP))
	switch {
	case header == amqpcodec.ProtocolAMQP:
		return nil
	case strings.HasPrefix(string(header), "AMQP") && header != amqpcodec.ProtocolTLS:
		return handshakeError("the client speaks another version of AMQP, such as RabbitMQ's 0-9-1: use an AMQP 1.0 client")
	}
	what, advice := portmux.Identify([]byte(header))
	return handshakeError(fmt.Sprintf("the client speaks %s: %s", what, advice))
}

// handshakeError ends a connection that never got as far as AMQP frames.
type handshakeError string

func (e handshakeError) Error() string { return string(e) }

// finishTLS completes any TLS handshake before the first read, so that its failure can be told from a peer that left.
func (h *handshake) finishTLS() error {
	socket, isTLS := h.socket.(*tls.Conn)
	if !isTLS {
		return nil
	}
	ctx, cancel := context.WithTimeout(h.acceptor.ctx, handshakeTimeout)
	defer cancel()
	err := socket.HandshakeContext(ctx)
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return handshakeError("the client does not use TLS: connect to amqps://")
	}
	return err
}

type decoder interface{ Decode(amqpcodec.Value) error }

// expect reads the next frame that is not empty, which must be of the given kind.
func (h *handshake) expect(frameType amqpcodec.FrameType, want amqpcodec.Descriptor, into decoder) error {
	for {
		frame, err := h.in.next()
		if err != nil {
			return err
		}
		if len(frame.Body) == 0 {
			continue
		}
		got, value, _, err := frame.Performative()
		if err != nil {
			return err
		}
		if got != want || frame.Type != frameType {
			return errorf(amqpcodec.CondIllegalState, "%s came where %s belongs", got, want)
		}
		return into.Decode(value)
	}
}

// readOpen fails unless the peer has a login that holds.
func (h *handshake) readOpen() (*amqpcodec.Open, error) {
	peer := new(amqpcodec.Open)
	if err := h.expect(amqpcodec.FrameAMQP, amqpcodec.DescOpen, peer); err != nil {
		return nil, err
	}
	if !h.triedLogin { // The peer has skipped SASL.
		h.logIn("", "")
	}
	if err := cmp.Or(h.refusal, h.login.Err()); err != nil {
		return nil, toAMQP(err)
	}
	return peer, nil
}

// refuse answers with an open frame and then a close frame, since AMQP has no other way to refuse a connection.
func (h *handshake) refuse(cause error) {
	h.abort(cause)
	h.logEnd(cause)
	open := h.acceptor.openFrame(symbolPair{"amqp:connection-establishment-failed", amqpcodec.AppendBool(nil, true)})
	h.writeToSocket(h.appendFrame(h.appendFrame(nil, 0, open), 0, h.closeFrame(cause)))
}

func (a *acceptor) openFrame(extra ...symbolPair) *amqpcodec.Open {
	properties := []symbolPair{
		{"product", amqpcodec.AppendString(nil, "Ferry")},
		{"version", amqpcodec.AppendString(nil, a.Version)},
	}
	return &amqpcodec.Open{
		ContainerID:         a.qmgrName,
		MaxFrameSize:        maxFrameSize,
		ChannelMax:          maxChannel,
		IdleTimeout:         uint32(a.IdleTimeout.Milliseconds() / 2),
		OfferedCapabilities: offeredCapabilities,
		Properties:          symbolMap(append(properties, extra...)...),
	}
}
