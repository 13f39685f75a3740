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

// Ping is PING CHANNEL. It checks that a sending channel's partner would accept it, and echoes dataLength bytes; zero means
// 16. It moves no message and changes nothing at either end. The error is ChannelInUse while the channel runs.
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
	case s.status.read().State == Running:
		return reason.Errorf(reason.ChannelInUse, "channel %s is running, so it has reached its partner: only a channel that is not can be pinged", name)
	}
	p := m.plan(name)
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	defer context.AfterFunc(m.tasks.Context(), cancel)()
	greeting := m.helloOf(&p)
	greeting.Purpose = toPing
	conn, err := m.dialer.dial(ctx, p.def, func(conn *frameConn) error { return ping(conn, greeting, dataLength) })
	if err == nil {
		_ = conn.socket.Close()
		return nil
	}
	code := reason.HostNotAvailable
	if refusal, answered := errors.AsType[remoteCloseError](err); answered {
		code = reason.CommandFailed
		if refusal.Reason == reason.UnknownChannelName {
			code = refusal.Reason
		}
	}
	return reason.Errorf(code, "channel %s: %v", name, errors.Join(p.unknown, err))
}

func ping(conn *frameConn, greeting hello, dataLength int) error {
	if _, err := exchangeHello(conn, greeting); err != nil {
		return err
	}
	data := make([]byte, dataLength)
	_, _ = rand.Read(data) // It never fails.
	conn.write(frameEcho, data)
	if err := conn.flush(); err != nil {
		return err
	}
	echo, err := conn.read(frameEcho, maxControlFrame)
	if err == nil && !bytes.Equal(echo, data) {
		return errors.New("the data came back changed")
	}
	return err
}

// answerPing does not disturb any connection that the channel has.
func (rs *responder) answerPing(greeting hello, conn *frameConn) error {
	m := rs.manager
	if _, err := m.calledChannel(greeting); err != nil {
		return err
	}
	if err := sendJSON(conn, frameWelcome, welcome{QMgr: m.qm.Name(), QMID: m.qm.QMID()}); err != nil {
		return err
	}
	data, err := conn.read(frameEcho, longestPing)
	if err != nil {
		return err
	}
	_ = conn.socket.SetWriteDeadline(time.Now().Add(handshakeTimeout))
	conn.write(frameEcho, data)
	return conn.flush()
}
