package amqp

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

const soleConnection = "sole-connection-for-container"

var offeredCapabilities = []string{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", sharedSubs, soleConnection}

// greet exchanges protocol headers, with SASL between them if the peer asks for it.
func (c *connection) greet() error {
	if err := c.secure(); err != nil {
		return err
	}
	header, err := c.in.ReadProtocolHeader()
	if err == nil && header == amqpcodec.ProtocolSASL {
		if err = c.authenticate(); err == nil {
			header, err = c.in.ReadProtocolHeader()
		}
	}
	if err != nil {
		return err
	}
	c.writeToSocket([]byte(amqpcodec.ProtocolAMQP))
	switch {
	case header == amqpcodec.ProtocolAMQP:
		return nil
	case strings.HasPrefix(string(header), "AMQP") && header != amqpcodec.ProtocolTLS:
		return strangerError("the client speaks another version of AMQP, such as RabbitMQ's 0-9-1: use an AMQP 1.0 client")
	}
	what, cure := portmux.Identify([]byte(header))
	return strangerError(fmt.Sprintf("the client speaks %s: %s", what, cure))
}

// strangerError ends a connection that never got as far as AMQP frames.
type strangerError string

func (e strangerError) Error() string { return string(e) }

func (c *connection) sendSASL(prefix amqpcodec.ProtocolHeader, body performative) {
	out, frame := amqpcodec.BeginFrame([]byte(prefix), amqpcodec.FrameSASL, 0)
	c.writeToSocket(frame.End(body.Append(out)))
}

type decoder interface{ Decode(amqpcodec.Value) error }

// expect reads the next frame that is not empty, which must be of the given kind.
func (c *connection) expect(frameType amqpcodec.FrameType, want amqpcodec.Descriptor, into decoder) error {
	for {
		frame, err := c.in.next()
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

// open answers the peer's open, even one that it then refuses, and returns how often the peer must hear something.
func (c *connection) open() (keepAlive time.Duration, err error) {
	var peer amqpcodec.Open
	if err = c.expect(amqpcodec.FrameAMQP, amqpcodec.DescOpen, &peer); err == nil {
		err = c.admit(&peer)
	}
	properties := []symbolPair{
		{"product", amqpcodec.AppendString(nil, "Ferry")},
		{"version", amqpcodec.AppendString(nil, c.server.Version)},
	}
	if err != nil {
		properties = append(properties, symbolPair{"amqp:connection-establishment-failed", amqpcodec.AppendBool(nil, true)})
	} else {
		properties = append(properties, c.server.failoverList()...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.send(0, &amqpcodec.Open{
		ContainerID:         c.server.name(),
		MaxFrameSize:        maxFrameSize,
		ChannelMax:          maxChannel,
		IdleTimeout:         uint32(c.server.IdleTimeout.Milliseconds() / 2),
		OfferedCapabilities: offeredCapabilities,
		Properties:          symbolMap(properties...),
	})
	if err != nil {
		return 0, err
	}
	c.in.allowSilence(c.server.IdleTimeout)
	// The writer may let two of these pass in silence.
	return time.Duration(peer.IdleTimeout) * time.Millisecond / 4, nil
}

func (c *connection) admit(peer *amqpcodec.Open) error {
	if c.acting == nil { // It has skipped SASL.
		c.refusal = c.login("", "")
	}
	switch {
	case c.refusal != nil:
		return toAMQP(c.refusal)
	case c.admission.Ended():
		return toAMQP(auth.ErrEnded)
	case c.elsewhere != nil:
		return c.elsewhere
	}
	if peer.MaxFrameSize < amqpcodec.MinMaxFrameSize {
		return errorf(amqpcodec.CondInvalidField, "max-frame-size must be at least %d", amqpcodec.MinMaxFrameSize)
	}
	if idle := time.Duration(peer.IdleTimeout) * time.Millisecond; idle > 0 && idle < minPeerIdle {
		return errorf(amqpcodec.CondInvalidField, "idle-time-out must be at least %v", minPeerIdle)
	}
	c.peerFrameSize, c.peerChannelMax = min(peer.MaxFrameSize, 1<<20), peer.ChannelMax
	c.qpidJMS = isQpidJMS(peer)
	c.origin.JMS = c.qpidJMS
	c.origin.Application = strings.ToValidUTF8(peer.ContainerID[:min(len(peer.ContainerID), 256)], "")
	id := peer.ContainerID
	if id == "" {
		id = rand.Text()
	}
	if !c.server.registry.enter(c.scoped(id), slices.Contains(peer.DesiredCapabilities, soleConnection)) {
		refusal := errorf(amqpcodec.CondInvalidField, "client id %.100q is connected already: close that connection, or use another id", id)
		refusal.Info = symbolMap(symbolPair{"invalid-field", amqpcodec.AppendSymbol(nil, "container-id")})
		return refusal
	}
	c.container, c.publication = id, message.Publication{Publisher: id}
	return nil
}
