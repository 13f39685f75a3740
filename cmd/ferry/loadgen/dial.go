package loadgen

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	maxFrameSize = 128 << 10
	// sessionWindow leaves all flow control to the link's credit.
	sessionWindow = math.MaxInt32
)

// ErrUnreachable reports that no connection could be made.
var ErrUnreachable = errors.New("no broker answers")

// dial connects, logs in and attaches one link in the given role.
func dial(ctx context.Context, end Endpoint, role amqpcodec.Role, timeout time.Duration) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	connect := new(net.Dialer).DialContext
	if end.URL.Scheme == "amqps" {
		connect = (&tls.Dialer{Config: end.TLS}).DialContext
	}
	conn, err := connect(ctx, "tcp", end.URL.Host)
	if errors.As(err, new(tls.RecordHeaderError)) {
		return nil, fmt.Errorf("%s has no TLS: give the broker a certificate, or write its address with amqp://, which sends any password in the clear", end.URL.Host)
	} else if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, end.URL.Host, err)
	}
	bufferSize := 2 * maxFrameSize
	if role == amqpcodec.RoleSender {
		bufferSize = 16 << 10
	}
	l := &link{conn: conn, end: end, ended: make(chan struct{})}
	l.frames = amqpcodec.NewFrameReader(bufio.NewReaderSize(conn, bufferSize), maxFrameSize)

	keep := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	err = l.handshake(role)
	if !keep() && (err == nil || errors.Is(err, os.ErrDeadlineExceeded)) {
		err = fmt.Errorf("the handshake did not finish, so check that this is the AMQP port: %w", ctx.Err())
	}
	if err != nil {
		_ = conn.Close()
		return nil, l.describe(err)
	}
	return l, nil
}

func (l *link) handshake(role amqpcodec.Role) error {
	if err := l.logIn(l.end.URL.User); err != nil {
		return err
	}
	if err := l.exchangeHeaders(amqpcodec.ProtocolAMQP); err != nil {
		return err
	}
	open := amqpcodec.Open{ContainerID: "ferry-bench-" + rand.Text(), Hostname: l.end.URL.Hostname(), MaxFrameSize: maxFrameSize}
	if err := l.exchange(amqpcodec.FrameAMQP, &open, amqpcodec.DescOpen, &open); err != nil {
		return err
	}
	l.maxFrameSize, l.idleTimeout = int(min(open.MaxFrameSize, maxFrameSize)), time.Duration(open.IdleTimeout)*time.Millisecond

	begin := amqpcodec.Begin{IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow}
	if err := l.exchange(amqpcodec.FrameAMQP, &begin, amqpcodec.DescBegin, &begin); err != nil {
		return err
	}
	l.nextIncomingID, l.outgoingLimit = begin.NextOutgoingID, begin.IncomingWindow
	return l.attach(role)
}

func (l *link) exchangeHeaders(header amqpcodec.ProtocolHeader) error {
	if _, err := l.conn.Write([]byte(header)); err != nil {
		return err
	}
	answer, err := l.frames.ReadProtocolHeader()
	if answer != "" && answer != header {
		return fmt.Errorf("this is no AMQP 1.0 listener with SASL: it answered %q; check the port, and amqp:// against amqps://", answer)
	}
	return err
}

func (l *link) logIn(user *url.Userinfo) error {
	if err := l.exchangeHeaders(amqpcodec.ProtocolSASL); err != nil {
		return err
	}
	var offer amqpcodec.SASLMechanisms
	if err := l.expect(amqpcodec.DescSASLMechanisms, &offer); err != nil {
		return err
	}
	const advice = "give a user and password as amqp://USER:PASSWORD@HOST"
	choice := amqpcodec.SASLInit{Mechanism: "ANONYMOUS", InitialResponse: []byte("anonymous")}
	if user != nil {
		password, _ := user.Password()
		choice = amqpcodec.SASLInit{Mechanism: "PLAIN", InitialResponse: []byte("\x00" + user.Username() + "\x00" + password)}
	}
	if !slices.Contains(offer.Mechanisms, choice.Mechanism) {
		return fmt.Errorf("the broker offers SASL %s, not %s; for PLAIN, %s", strings.Join(offer.Mechanisms, " and "), choice.Mechanism, advice)
	}
	var outcome amqpcodec.SASLOutcome
	if err := l.exchange(amqpcodec.FrameSASL, &choice, amqpcodec.DescSASLOutcome, &outcome); err != nil {
		return err
	}
	if outcome.Code != amqpcodec.SASLOK {
		return fmt.Errorf("the broker refused the login (SASL %s, code %d); %s that it knows", choice.Mechanism, outcome.Code, advice)
	}
	return nil
}

func (l *link) attach(role amqpcodec.Role) error {
	// Some brokers take an address for a topic unless the link asks for a queue.
	node, queue := amqpcodec.Terminus{Address: l.end.Address}, []string{"queue"}
	attach := amqpcodec.Attach{Name: "ferry-bench-" + rand.Text(), Role: role, Source: new(amqpcodec.Source), Target: new(amqpcodec.Target)}
	if role == amqpcodec.RoleSender {
		attach.Target = &amqpcodec.Target{Terminus: node, Capabilities: queue}
	} else {
		attach.Source = &amqpcodec.Source{Terminus: node, Capabilities: queue, DefaultOutcome: released}
	}
	if err := l.exchange(amqpcodec.FrameAMQP, &attach, amqpcodec.DescAttach, &attach); err != nil {
		return err
	}
	switch receiving := role == amqpcodec.RoleReceiver; {
	case receiving && attach.Source == nil, !receiving && attach.Target == nil:
		// The cause follows in a detach, which expect turns into its error.
		return l.expect(amqpcodec.DescDetach, new(amqpcodec.Detach))
	case receiving && attach.SenderSettleMode == amqpcodec.SenderSettled:
		return errors.New("the broker would remove messages before they are acknowledged")
	case receiving:
		l.deliveryCount = attach.InitialDeliveryCount
	}
	return nil
}

type decoder interface{ Decode(amqpcodec.Value) error }

func (l *link) exchange(frameType amqpcodec.FrameType, request performative, want amqpcodec.Descriptor, answer decoder) error {
	if err := l.write(appendFrame(nil, frameType, request)); err != nil {
		return err
	}
	return l.expect(want, answer)
}

// expect reads one step of the handshake. It also accepts a flow, which before the link is attached can only change the
// session's window.
func (l *link) expect(want amqpcodec.Descriptor, into decoder) error {
	for {
		d, v, _, err := l.next()
		switch {
		case err != nil:
			return err
		case d == want:
			return into.Decode(v)
		case d == amqpcodec.DescFlow:
			if _, err := l.readFlow(v); err != nil {
				return err
			}
		case d != 0:
			return fmt.Errorf("the broker sent %s in place of %s", d, want)
		}
	}
}
