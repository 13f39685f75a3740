package amqp

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// transport is a peer's socket. The handshake uses it first, and then the connection.
type transport struct {
	acceptor *acceptor
	socket   net.Conn
	in       *frameReader
	logger   hclog.Logger
	// peerFrameSize is the protocol's minimum until the peer's open frame has been accepted, and then stays fixed.
	peerFrameSize uint32
}

// performative is the body of a frame.
type performative interface{ Append(dst []byte) []byte }

// appendFrame leaves out a frame that is too large for the peer, and ends the connection instead.
func (t *transport) appendFrame(dst []byte, channel uint16, body performative) []byte {
	out, frame := amqpcodec.BeginFrame(dst, amqpcodec.FrameAMQP, channel)
	out = body.Append(out)
	if size := frame.Len(out); size > int(t.peerFrameSize) {
		t.in.interrupt(errorf(amqpcodec.CondFrameSizeTooSmall, "an answer needs a frame of %d bytes: raise max-frame-size", size))
		return out[:len(dst)]
	}
	return frame.End(out)
}

func (t *transport) writeToSocket(frames []byte) {
	if _, err := t.socket.Write(frames); err != nil {
		t.in.interrupt(err)
	}
}

// abort ends the reading at once, and the writing after closeTimeout. Any goroutine may call it.
func (t *transport) abort(cause error) {
	t.in.interrupt(cause)
	_ = t.socket.SetWriteDeadline(time.Now().Add(closeTimeout))
}

// closeFrame tells the peer the cause of the end, if that is an AMQP error.
func (t *transport) closeFrame(cause error) *amqpcodec.Close {
	amqpErr, _ := errors.AsType[*amqpcodec.Error](cause)
	return &amqpcodec.Close{Error: truncated(amqpErr, t.peerFrameSize)}
}

// logEnd warns only of what somebody can correct.
func (t *transport) logEnd(cause error) {
	_, inHandshake := errors.AsType[handshakeError](cause)
	_, isAMQPError := errors.AsType[*amqpcodec.Error](cause)
	if inHandshake || isAMQPError && !t.acceptor.isStandby && !errors.Is(cause, errStopping) {
		t.logger.Warn("connection ended", "error", cause)
	} else {
		t.logger.Debug("connection ended", "cause", cause)
	}
}

// hangUp reads on until the peer has gone: closing with unread input would reset the connection, and could
// destroy the last frames.
func (t *transport) hangUp() {
	if tcp, ok := t.socket.(interface{ CloseWrite() error }); ok && tcp.CloseWrite() == nil {
		_ = t.socket.SetReadDeadline(time.Now().Add(closeTimeout))
		_, _ = io.Copy(io.Discard, t.socket)
	}
	_ = t.socket.Close()
}
