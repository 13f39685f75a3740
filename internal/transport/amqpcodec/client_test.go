package amqpcodec

import (
	"bufio"
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

// peer plays a server's part, frame by frame.
type peer struct {
	t      *testing.T
	conn   net.Conn
	frames *FrameReader
}

func (p *peer) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *peer) greet(want ProtocolHeader) {
	p.t.Helper()
	if header, err := p.frames.ReadProtocolHeader(); header != want {
		p.t.Fatalf("got %q, %v", header, err)
	}
	_, err := p.conn.Write([]byte(want))
	p.must(err)
}

func (p *peer) send(frameType FrameType, c composite, payload ...byte) {
	p.t.Helper()
	_, err := p.conn.Write(frameOf(frameType, 0, append(c.Append(nil), payload...)))
	p.must(err)
}

func (p *peer) expect(c composite) []byte {
	p.t.Helper()
	frame, err := p.frames.Read()
	p.must(err)
	_, v, payload, err := frame.Performative()
	p.must(err)
	p.must(c.Decode(v))
	return payload
}

// runClient sends a message that is refused, then receives one and hands it back.
func runClient(ctx context.Context, pipe net.Conn) error {
	defer pipe.Close()
	conn, err := amqp.NewConn(ctx, pipe, &amqp.ConnOptions{ContainerID: "app", SASLType: amqp.SASLTypePlain("ann", "pw")})
	if err != nil {
		return err
	}
	defer conn.Close() // Over a pipe it reports its own hanging up as an error.
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	sender, err := session.NewSender(ctx, "IN", nil)
	if err != nil {
		return err
	}
	err = sender.Send(ctx, amqp.NewMessage([]byte("ping")), nil)
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Condition != amqp.ErrCondResourceLimitExceeded || refusal.Description != "full" {
		return errors.Join(errors.New("the refusal did not arrive"), err)
	}
	receiver, err := session.NewReceiver(ctx, "OUT", &amqp.ReceiverOptions{
		Credit: 9, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("a = 1")}, SourceCapabilities: []string{"queue"},
	})
	if err != nil {
		return err
	}
	message, err := receiver.Receive(ctx, nil)
	if err != nil || message.Value != "pong" {
		return errors.Join(errors.New("the message did not arrive"), err)
	}
	if err := receiver.ModifyMessage(ctx, message, &amqp.ModifyMessageOptions{DeliveryFailed: true}); err != nil {
		return err
	}
	return errors.Join(sender.Close(ctx), session.Close(ctx))
}

func TestConversationWithGoAMQP(t *testing.T) {
	server, client := net.Pipe()
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- runClient(ctx, client) }()
	p := &peer{t, server, NewFrameReader(bufio.NewReader(server), 4096)}

	var (
		login              SASLInit
		open               Open
		sending, receiving Attach
		flow               Flow
		transfer           Transfer
		disposition        Disposition
		detach             Detach
	)
	p.greet(ProtocolSASL)
	p.send(FrameSASL, &SASLMechanisms{[]string{"ANONYMOUS", "PLAIN"}})
	p.expect(&login)
	p.send(FrameSASL, &SASLOutcome{Code: SASLOK})
	p.greet(ProtocolAMQP)
	p.expect(&open)
	p.send(FrameAMQP, &Open{ContainerID: "QM1", MaxFrameSize: 4096, ChannelMax: 7, Properties: someMap})
	p.expect(new(Begin))
	p.send(FrameAMQP, &Begin{RemoteChannel: Some[uint16](0), IncomingWindow: 100, OutgoingWindow: 100, HandleMax: 7})
	if string(login.InitialResponse) != "\x00ann\x00pw" || open.ContainerID != "app" {
		t.Errorf("got %+v and %+v", login, open)
	}

	p.expect(&sending)
	sending.Role = RoleReceiver
	p.send(FrameAMQP, &sending)
	zero := Some[uint32](0)
	p.send(FrameAMQP, &Flow{NextIncomingID: zero, IncomingWindow: 100, Handle: Some(sending.Handle), DeliveryCount: zero, LinkCredit: one})
	if payload := p.expect(&transfer); sending.Target.Address != "IN" || !slices.Equal(payload, unhex("005375 a004'ping'")) {
		t.Errorf("got % x for %+v", payload, sending.Target)
	}
	refusal := Rejected(&Error{Condition: CondResourceLimitExceeded, Description: "full"})
	p.send(FrameAMQP, &Disposition{Role: RoleReceiver, First: transfer.DeliveryID.Value, Settled: true, State: refusal})

	p.expect(&receiving)
	receiving.Role = RoleSender
	p.send(FrameAMQP, &receiving)
	p.expect(&flow)
	filter, _ := receiving.Source.Filter.Lookup(DescSelectorFilter.String())
	if d, selector := filter.Descriptor(); d != DescSelectorFilter || show(selector) != "string:a = 1" ||
		flow.LinkCredit.Value != 9 || !slices.Equal(receiving.Source.Capabilities, []string{"queue"}) {
		t.Errorf("got %+v and %+v", receiving.Source, flow)
	}
	p.send(FrameAMQP, &Transfer{Handle: receiving.Handle, DeliveryID: zero, DeliveryTag: []byte{1}, MessageFormat: zero, More: true}, unhex("005377 a104'po'")...)
	p.send(FrameAMQP, &Transfer{Handle: receiving.Handle}, 'n', 'g')
	p.expect(&disposition)
	if state := disposition.State; state.Type != DescModified || !state.DeliveryFailed || state.UndeliverableHere {
		t.Errorf("got %+v", disposition)
	}

	// The client may top up its credit before it detaches.
	for {
		frame, err := p.frames.Read()
		p.must(err)
		if d, v, _, _ := frame.Performative(); d != DescFlow {
			p.must(detach.Decode(v))
			break
		}
	}
	p.send(FrameAMQP, &detach)
	p.expect(new(End))
	p.send(FrameAMQP, new(End))
	p.expect(new(Close)) // This client hangs up without waiting for an answer.
	p.must(<-done)
}
