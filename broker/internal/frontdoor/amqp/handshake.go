package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/osuser"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

const soleConnection = "sole-connection-for-container"

var offeredCapabilities = []string{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", sharedSubs, soleConnection}

// handshake takes a socket through TLS, the protocol headers and SASL, up to the peer's open frame.
type handshake struct {
	*transport
	login    *session.Login
	saslUser string
	// refusal is why a user whose credentials were right may not connect. SASL cannot say that, so the open frame does.
	refusal error
	// failoverList, if set, goes with a refusal.
	failoverList []symbolPair
}

// handshake calls opened with the open frame of a peer that has logged in. That either serves the connection to its
// end, or returns the error with which to refuse it. The socket is closed afterwards.
func (a *acceptor) handshake(socket net.Conn, opened func(*handshake, *amqpcodec.Open) (refusal error)) {
	h := &handshake{login: session.NewLogin(a.running.Context()), transport: &transport{
		acceptor: a, socket: socket, in: newFrameReader(socket), peerFrameSize: amqpcodec.MinMaxFrameSize,
		logger: a.Logger.With("client", socket.RemoteAddr().String()),
	}}
	defer h.hangUp()
	defer h.login.Close()
	defer context.AfterFunc(a.running.Context(), func() { h.abort(errStopping) })()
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
	ctx, cancel := context.WithTimeout(h.acceptor.running.Context(), handshakeTimeout)
	defer cancel()
	err := socket.HandshakeContext(ctx)
	if err != nil {
		h.acceptor.Auth.Events().EmitTLSFailure("AMQP", socket.RemoteAddr().String(), err.Error())
	}
	if record, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		portmux.RefuseHTTP(socket.NetConn(), record.RecordHeader[:], "AMQP clients")
		return handshakeError("the client does not use TLS: connect to amqps://")
	}
	if certs.IsRefusal(err) {
		return handshakeError("TLS failed: " + err.Error())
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
			return amqpcodec.CondIllegalState.Errorf("%s came where %s belongs", got, want)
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
	if h.refusal == nil && h.login.Principal() == nil { // The peer has skipped SASL.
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
	if h.failoverList != nil {
		open = h.acceptor.openFrame(h.failoverList...) // Qpid JMS ignores the list of an open frame that has failed.
	}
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

func (h *handshake) certificate() *certs.Identity { return certs.Peer(new(h.tlsState())) }

// tlsState is zero without TLS.
func (h *handshake) tlsState() tls.ConnectionState {
	if socket, isTLS := h.socket.(*tls.Conn); isTLS {
		return socket.ConnectionState()
	}
	return tls.ConnectionState{}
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

// Door describes AMQP to the checks of a login.
var Door = auth.Door{Name: "AMQP", Channel: "SYSTEM.DEF.AMQP", ConfiguredChannel: func(p auth.Policy) string { return p.AMQPChannel }}

func (h *handshake) logIn(user, secret string) {
	h.saslUser = user
	secured := h.tlsState()
	h.refusal = h.login.Authenticate(h.acceptor.Auth, auth.Caller{
		Door: Door, Address: auth.AddressOf(h.socket.RemoteAddr().String()), Certificate: h.certificate(), User: user, Secret: secret,
		Peer: osuser.PeerOf(h.socket), TLSVersion: secured.Version, CipherSuite: secured.CipherSuite,
	})
}
