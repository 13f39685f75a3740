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
	quietBuffer = 4 << 10
	busyBuffer  = 64 << 10
)

// intake reads frames, and ends the reading on silence or when it is told to.
type intake struct {
	*amqpcodec.FrameReader
	socket net.Conn
	buffer *bufio.Reader
	filled bool

	mu      sync.Mutex
	silence time.Duration // Zero leaves the deadline as it is.
	armed   time.Time
	cause   error
}

func newIntake(socket net.Conn) *intake {
	in := &intake{socket: socket}
	in.useBuffer(quietBuffer)
	_ = socket.SetReadDeadline(time.Now().Add(handshakeTimeout))
	return in
}

func (in *intake) useBuffer(size int) {
	in.buffer = bufio.NewReaderSize(socketReader{in}, size)
	in.FrameReader = amqpcodec.NewFrameReader(in.buffer, maxFrameSize)
}

func (in *intake) next() (amqpcodec.Frame, error) {
	if in.filled && in.buffer.Size() < busyBuffer && in.buffer.Buffered() == 0 {
		in.useBuffer(busyBuffer)
	}
	return in.Read()
}

type socketReader struct{ *intake }

func (r socketReader) Read(p []byte) (int, error) {
	if err := r.arm(); err != nil {
		return 0, err
	}
	n, err := r.socket.Read(p)
	r.filled = r.filled || n == len(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.interrupt(errSilent)
		err = r.arm()
	}
	return n, err
}

// arm moves the deadline only now and then, since that costs as much as a small read.
func (in *intake) arm() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.cause == nil && in.silence > 0 && time.Since(in.armed) > in.silence/16 {
		in.armed = time.Now()
		return in.socket.SetReadDeadline(in.armed.Add(in.silence + in.silence/16))
	}
	return in.cause
}

func (in *intake) allowSilence(silence time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.silence = silence
}

// interrupt makes reading fail with the first cause that it is given. Any goroutine may call it.
func (in *intake) interrupt(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.cause == nil {
		in.cause = cause
		_ = in.socket.SetReadDeadline(time.Now())
	}
}
