package amqp

import (
	"bufio"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// A connection reads through a small buffer until it has filled that once, so that idle ones are cheap.
const (
	smallBuffer = 4 << 10
	largeBuffer = 64 << 10
)

// frameReader reads frames until the idle time-out passes, or it is interrupted.
type frameReader struct {
	*amqpcodec.FrameReader
	socket net.Conn
	buffer *bufio.Reader
	filled bool // A read has filled the buffer.

	mu          sync.Mutex
	idleTimeout time.Duration // Zero leaves the deadline as it is.
	renewed     time.Time
	cause       error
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

// socketReader reads the socket for the buffer, within the deadline.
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

func (in *frameReader) setIdleTimeout(timeout time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.idleTimeout = timeout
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
