package channel

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	shortestPing = 16
	longestPing  = 32768
	pingTimeout  = 25 * time.Second // Time for two addresses that never answer, and a third.
)

// Ping checks that a sending channel's partner would accept it, and returns dataLength bytes unchanged.
// Zero means 16. It moves no message and changes nothing at either end. It is ChannelInUse while the channel runs.
func (m *Manager) Ping(ctx context.Context, name string, dataLength int) error {
	dataLength = cmp.Or(dataLength, shortestPing)
	if dataLength < shortestPing || dataLength > longestPing {
		return reason.Errorf(reason.AttributeValueError, "DATALEN must be from %d to %d", shortestPing, longestPing)
	}
	s, err := m.find(name)
	switch {
	case err != nil:
		return err
	case s == nil:
		return reason.Errorf(reason.ObjectTypeError, "channel %s receives: ping it at the sending end", name)
	case s.gauge.read().State == Running:
		return reason.Errorf(reason.ChannelInUse, "channel %s is running, so it has reached its partner: only a channel that is not can be pinged", name)
	}
	p := m.plan(name)
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	defer context.AfterFunc(m.ctx, cancel)()
	greeting := m.helloOf(&p)
	greeting.Purpose = toPing
	l, err := m.dial(ctx, p.def, func(l *line) error { return ping(l, greeting, dataLength) })
	if err == nil {
		_ = l.conn.Close()
		return nil
	}
	code := reason.HostNotAvailable
	if refusal, answered := errors.AsType[farewell](err); answered {
		code = reason.CommandFailed
		if refusal.Reason == reason.UnknownChannelName {
			code = refusal.Reason
		}
	}
	return reason.Errorf(code, "channel %s: %v", name, errors.Join(p.unknown, err))
}

func ping(l *line, greeting hello, dataLength int) error {
	if _, err := introduce(l, greeting); err != nil {
		return err
	}
	data := make([]byte, dataLength)
	_, _ = rand.Read(data) // It never fails.
	l.write(frameEcho, data)
	if err := l.flush(); err != nil {
		return err
	}
	echo, err := l.read(frameEcho, maxControlFrame)
	if err == nil && !bytes.Equal(echo, data) {
		return errors.New("the data came back changed")
	}
	return err
}

// answerPing leaves alone any connection that the channel has.
func (m *Manager) answerPing(greeting hello, l *line) error {
	if _, err := m.calledChannel(greeting); err != nil {
		return err
	}
	if err := sendJSON(l, frameWelcome, welcome{QMgr: m.qm.Name(), QMID: m.qm.QMID()}); err != nil {
		return err
	}
	data, err := l.read(frameEcho, longestPing)
	if err != nil {
		return err
	}
	_ = l.conn.SetWriteDeadline(time.Now().Add(handshakeTimeout))
	l.write(frameEcho, data)
	return l.flush()
}
