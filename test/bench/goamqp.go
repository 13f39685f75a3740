package main

import (
	"context"
	"fmt"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
)

// goAMQP drives Ferry and RabbitMQ through go-amqp, with the same code and settings.
type goAMQP struct{ d *deployment }

// openSession connects, and disconnects again if attach fails.
func openSession(ctx context.Context, end loadgen.Endpoint, attach func(*amqp.Session) error) (*amqp.Conn, error) {
	var settings amqp.ConnOptions
	if end.URL.User == nil {
		settings.SASLType = amqp.SASLTypeAnonymous()
	}
	conn, err := amqp.Dial(ctx, end.URL.String(), &settings)
	if err != nil {
		return nil, err
	}
	session, err := conn.NewSession(ctx, nil)
	if err == nil {
		err = attach(session)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

type amqpSender struct {
	*amqp.Conn
	link    *amqp.Sender
	message amqp.Message
}

func (g goAMQP) newSender(ctx context.Context) (_ sender, err error) {
	s := &amqpSender{message: amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: make([][]byte, 1)}}
	s.Conn, err = openSession(ctx, g.d.to, func(session *amqp.Session) (err error) {
		s.link, err = session.NewSender(ctx, g.d.to.Address, &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
		return err
	})
	return s, err
}

func (s *amqpSender) send(ctx context.Context, body []byte) (confirmation, error) {
	s.message.Data[0] = body
	pending, err := s.link.SendWithReceipt(ctx, &s.message, nil)
	return func(ctx context.Context) error {
		state, err := pending.Wait(ctx)
		if err != nil {
			return err
		}
		switch state := state.(type) {
		case *amqp.StateAccepted:
			return nil
		case *amqp.StateRejected:
			return fmt.Errorf("a message was rejected: %+v", *state)
		default:
			return fmt.Errorf("a message was not accepted: %T", state)
		}
	}, err
}

type amqpReceiver struct {
	*amqp.Conn
	link *amqp.Receiver
}

func (g goAMQP) newReceiver(ctx context.Context) (receiver, error) {
	return newAMQPReceiver(ctx, g.d.from)
}

func newAMQPReceiver(ctx context.Context, end loadgen.Endpoint) (r amqpReceiver, err error) {
	r.Conn, err = openSession(ctx, end, func(session *amqp.Session) (err error) {
		r.link, err = session.NewReceiver(ctx, end.Address,
			&amqp.ReceiverOptions{Credit: prefetch, RequestedSenderSettleMode: amqp.SenderSettleModeUnsettled.Ptr()})
		return err
	})
	return r, err
}

func (r amqpReceiver) receive(ctx context.Context) ([]byte, error) {
	message, err := r.link.Receive(ctx, nil)
	if err != nil {
		return nil, err
	}
	return message.GetData(), r.link.AcceptMessage(ctx, message)
}

func (g goAMQP) checkEmpty(ctx context.Context, tracker *loadgen.Tracker) error {
	return g.d.collect(ctx, tracker, 1)
}
