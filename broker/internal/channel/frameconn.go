package channel

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

var (
	errInterrupted = errors.New("the channel was told to stop")
	errHungUp      = errors.New("the partner closed the connection")
)

// networkError is a failure to reach the partner or to read from it, as opposed to an error that the partner has sent.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

func isNetworkError(err error) bool { return errors.As(err, new(networkError)) }

// frameConn reads and writes the frames of one connection. One goroutine may read while others write.
type frameConn struct {
	socket     *portmux.Conn
	user       *auth.Principal // The user whose authority its puts need.
	attempt    auth.Attempt    // What its partner was admitted as.
	checkedAt  uint64          // The authority's generation before a call was admitted.
	called     bool            // The partner made the call.
	in         *bufio.Reader
	gotGoodbye bool // The partner has said goodbye. Only the reading goroutine uses it.
	// onRefusal, unless nil, is given each refusal that comes between the frames that are read.
	onRefusal func(payload []byte) error

	writing     sync.Mutex
	out         *bufio.Writer
	flushed     time.Time // The last flush, not counting those of keepAlive.
	saidGoodbye bool

	mu           sync.Mutex
	silenceLimit time.Duration
	interrupted  bool
}

func newFrameConn(socket *portmux.Conn) *frameConn {
	conn := &frameConn{socket: socket, out: bufio.NewWriterSize(socket, 64<<10), silenceLimit: handshakeTimeout}
	conn.in = bufio.NewReaderSize(idleTimeoutReader{conn}, 64<<10)
	return conn
}

func (conn *frameConn) partnerAddress() string {
	return object.FormatConnName(conn.socket.RemoteAddr().String())
}

// closeWith closes the connection if ctx ends before detach is called.
func (conn *frameConn) closeWith(ctx context.Context) (detach func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.socket.Close() })
}

// idleTimeoutReader limits the time between bytes, not the time for a frame, so that a large message can cross a slow network.
type idleTimeoutReader struct{ *frameConn }

func (r idleTimeoutReader) Read(p []byte) (int, error) {
	if err := r.armDeadline(); err != nil {
		return 0, err
	}
	n, err := r.socket.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if err = r.armDeadline(); err == nil {
			err = errors.New("the partner has gone silent: no data and no heartbeat")
		}
	}
	return n, err
}

func (conn *frameConn) armDeadline() error {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	if conn.interrupted {
		return errInterrupted
	}
	if conn.silenceLimit == 0 {
		return conn.socket.SetReadDeadline(time.Time{})
	}
	return conn.socket.SetReadDeadline(time.Now().Add(conn.silenceLimit))
}

// goodbyeTimeout is how long a connection that is ending waits for the partner to read its last frames.
const goodbyeTimeout = 2 * time.Second

// interrupt ends reading at once, and writing soon.
func (conn *frameConn) interrupt() {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	conn.interrupted = true
	_ = conn.socket.SetReadDeadline(time.Now())
	_ = conn.socket.SetWriteDeadline(time.Now().Add(goodbyeTimeout))
}

// read returns the payload of the next frame that is not a heartbeat or a refusal, newly allocated. A goodbye is a remoteCloseError.
func (conn *frameConn) read(want frameKind, limit int) ([]byte, error) {
	for {
		var head [5]byte
		if _, err := io.ReadFull(conn.in, head[:]); err != nil {
			return nil, readError(err)
		}
		size, kind := binary.BigEndian.Uint32(head[:]), frameKind(head[4])
		unasked := kind == frameHeartbeat || kind == frameGoodbye || kind == frameRefusal && conn.onRefusal != nil
		if kind != want && !unasked {
			return nil, fmt.Errorf("protocol error: a frame of kind %d came where kind %d belongs", kind, want)
		}
		if int64(size) > int64(limit) {
			return nil, fmt.Errorf("protocol error: a frame of %d bytes is over the limit of %d", size, limit)
		}
		payload := make([]byte, size)
		if _, err := io.ReadFull(conn.in, payload); err != nil {
			return nil, readError(err)
		}
		switch kind {
		case want:
			return payload, nil
		case frameGoodbye:
			conn.gotGoodbye = true
			var last remoteCloseError
			if err := json.Unmarshal(payload, &last.goodbye); err != nil {
				return nil, fmt.Errorf("protocol error: %w", err)
			}
			return nil, last
		case frameRefusal:
			if err := conn.onRefusal(payload); err != nil {
				return nil, fmt.Errorf("protocol error: %w", err)
			}
		}
	}
}

func readError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errHungUp
	}
	return networkError{err}
}

func readJSON[T hello | welcome | numbering](conn *frameConn, kind frameKind) (value T, err error) {
	payload, err := conn.read(kind, maxControlFrame)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(payload, &value); err != nil {
		return value, fmt.Errorf("protocol error: %w", err)
	}
	return value, nil
}

// write buffers a frame. A failure shows at the next flush.
func (conn *frameConn) write(kind frameKind, pieces ...[]byte) {
	conn.writing.Lock()
	defer conn.writing.Unlock()
	conn.saidGoodbye = conn.saidGoodbye || kind == frameGoodbye
	conn.buffer(kind, pieces...)
}

func (conn *frameConn) buffer(kind frameKind, pieces ...[]byte) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	_, _ = conn.out.Write(append(binary.BigEndian.AppendUint32(conn.out.AvailableBuffer(), uint32(size)), byte(kind)))
	for _, piece := range pieces {
		_, _ = conn.out.Write(piece)
	}
}

func (conn *frameConn) flush() error {
	conn.writing.Lock()
	defer conn.writing.Unlock()
	if err := conn.out.Flush(); err != nil {
		return networkError{err}
	}
	conn.flushed = time.Now()
	return nil
}

func sendJSON[T hello | welcome | numbering | goodbye | refusal](conn *frameConn, kind frameKind, value T) error {
	payload, _ := json.Marshal(value) // It cannot fail for these types.
	conn.write(kind, payload)
	return conn.flush()
}

// sayGoodbye sends a goodbye, and reads on until the partner hangs up: closing with unread input would reset the connection,
// and could destroy the goodbye.
func (conn *frameConn) sayGoodbye(last goodbye) {
	_ = conn.socket.SetDeadline(time.Now().Add(goodbyeTimeout))
	if sendJSON(conn, frameGoodbye, last) == nil && !conn.gotGoodbye {
		_, _ = io.Copy(io.Discard, conn.socket)
	}
}

func (conn *frameConn) callerInfo(channel, partner string) auth.Attempt {
	return auth.Attempt{Channel: channel, QMgr: partner, Address: auth.AddressOf(conn.socket.RemoteAddr().String()), Certificate: conn.socket.Peer}
}

// HBINT is too long for detecting a partition. TCP also takes minutes, and backs off for minutes after the network has healed.
// So both ends also send heartbeats from a timer, which a slow disk or a full queue does not delay.
const (
	keepAliveInterval = 2 * time.Second
	// keepAliveSilence lets several heartbeats be lost or late. It also limits how far TCP backs off on a connection that survives.
	keepAliveSilence = 8 * time.Second
)

// startHeartbeats applies the negotiated limit on silence, and starts the timed heartbeats if both ends want them.
func (conn *frameConn) startHeartbeats(agreed parameters) {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	conn.silenceLimit = agreed.silenceLimit()
	if agreed.KeepAlive {
		conn.silenceLimit = keepAliveSilence
		conn.keepAlive(agreed.silenceLimit())
	}
}

// keepAlive sends heartbeats until a goodbye, or until the connection is closed. It stops once the channel itself has
// written nothing for longer than stuck, so that HBINT still ends a connection to a queue manager that hangs.
func (conn *frameConn) keepAlive(stuck time.Duration) {
	time.AfterFunc(keepAliveInterval, func() {
		conn.writing.Lock()
		defer conn.writing.Unlock()
		if conn.saidGoodbye || time.Since(conn.flushed) > stuck {
			return
		}
		conn.buffer(frameHeartbeat)
		if conn.out.Flush() == nil {
			conn.keepAlive(stuck)
		}
	})
}
