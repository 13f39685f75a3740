package amqp

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"sync"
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
		t.in.interrupt(amqpcodec.CondFrameSizeTooSmall.Errorf("an answer needs a frame of %d bytes: raise max-frame-size", size))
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

func (t *transport) closeFrame(cause error) *amqpcodec.Close {
	amqpErr, _ := errors.AsType[*amqpcodec.Error](cause)
	return &amqpcodec.Close{Error: truncated(amqpErr, t.peerFrameSize)}
}

// logEnd warns only of what somebody can correct.
func (t *transport) logEnd(cause error) {
	_, inHandshake := errors.AsType[handshakeError](cause)
	_, isAMQPError := errors.AsType[*amqpcodec.Error](cause)
	isNewRefusal := inHandshake && t.acceptor.refusals.Due(t.socket.RemoteAddr().String()+" "+cause.Error())
	if isNewRefusal || isAMQPError && !t.acceptor.isStandby && !errors.Is(cause, errStopping) && !isRedirect(cause) {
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

// A connection reads through a small buffer until it has filled that once, so that idle ones are cheap.
const (
	smallBuffer = 4 << 10
	largeBuffer = 64 << 10
)

// frameReader reads frames until the idle time-out passes, or it is interrupted.
type frameReader struct {
	*amqpcodec.FrameReader
	socket      net.Conn
	buffer      *bufio.Reader
	filled      bool          // A read has filled the buffer.
	idleTimeout time.Duration // Zero leaves the deadline as it is.
	renewed     time.Time

	mu    sync.Mutex // Keeps a renewal of the deadline from undoing an interruption.
	cause error
}

func newFrameReader(socket net.Conn) *frameReader {
	in := &frameReader{socket: socket}
	in.useBuffer(smallBuffer)
	_ = socket.SetReadDeadline(time.Now().Add(handshakeTimeout))
	return in
}

func (in *frameReader) useBuffer(size int) {
	in.buffer = bufio.NewReaderSize(socketReader{in}, size)
	in.FrameReader = amqpcodec.NewFrameReader(in.buffer, maxFrameSize)
}

func (in *frameReader) next() (amqpcodec.Frame, error) {
	if in.filled && in.buffer.Size() < largeBuffer && in.buffer.Buffered() == 0 {
		in.useBuffer(largeBuffer)
	}
	return in.Read()
}

type socketReader struct{ *frameReader }

func (r socketReader) Read(p []byte) (int, error) {
	if err := r.renewDeadline(); err != nil {
		return 0, err
	}
	n, err := r.socket.Read(p)
	r.filled = r.filled || n == len(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.interrupt(errIdle)
		err = r.renewDeadline()
	}
	return n, err
}

// renewDeadline moves the deadline only from time to time, since that costs as much as a small read.
// It returns the cause of any interruption.
func (in *frameReader) renewDeadline() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.cause == nil && in.idleTimeout > 0 && time.Since(in.renewed) > in.idleTimeout/16 {
		in.renewed = time.Now()
		return in.socket.SetReadDeadline(in.renewed.Add(in.idleTimeout + in.idleTimeout/16))
	}
	return in.cause
}

// interrupt makes reading fail with the first cause that it is given. Any goroutine may call it.
func (in *frameReader) interrupt(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.cause == nil {
		in.cause = cause
		_ = in.socket.SetReadDeadline(time.Now())
	}
}
