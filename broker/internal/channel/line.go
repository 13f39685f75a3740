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

// networkError is a failure to reach the partner or to hear from it, as opposed to something that it has said.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

func isNetworkError(err error) bool { return errors.As(err, new(networkError)) }

// line carries frames. One goroutine may read while others write.
type line struct {
	conn     *portmux.Conn
	user     *auth.Principal // Whom its puts are checked as.
	in       *bufio.Reader
	finished bool // The partner has said goodbye. Only the reader uses it.

	writing     sync.Mutex
	out         *bufio.Writer
	flushed     time.Time // By the owner.
	saidGoodbye bool

	mu          sync.Mutex
	silence     time.Duration
	interrupted bool
}

func newLine(conn *portmux.Conn) *line {
	l := &line{conn: conn, out: bufio.NewWriterSize(conn, 64<<10), silence: handshakeTimeout}
	l.in = bufio.NewReaderSize(patientReader{l}, 64<<10)
	return l
}

func (l *line) partnerAddress() string { return object.FormatConnName(l.conn.RemoteAddr().String()) }

// closeWith closes the connection if ctx ends before the result is called.
func (l *line) closeWith(ctx context.Context) (detach func() bool) {
	return context.AfterFunc(ctx, func() { _ = l.conn.Close() })
}

// patientReader limits the time between bytes, not for a frame, so that a large message can cross a slow network.
type patientReader struct{ *line }

func (r patientReader) Read(p []byte) (int, error) {
	if err := r.armDeadline(); err != nil {
		return 0, err
	}
	n, err := r.conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if err = r.armDeadline(); err == nil {
			err = errors.New("the partner has gone silent: no data and no heartbeat")
		}
	}
	return n, err
}

func (l *line) armDeadline() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.interrupted {
		return errInterrupted
	}
	if l.silence == 0 {
		return l.conn.SetReadDeadline(time.Time{})
	}
	return l.conn.SetReadDeadline(time.Now().Add(l.silence))
}

func (l *line) allowSilence(silence time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.silence = silence
}

// parting is how long a line that is ending waits for the partner to take its last words.
const parting = 2 * time.Second

// interrupt ends reading at once, and writing soon.
func (l *line) interrupt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.interrupted = true
	_ = l.conn.SetReadDeadline(time.Now())
	_ = l.conn.SetWriteDeadline(time.Now().Add(parting))
}

// read returns the next frame that is not a heartbeat, in memory of its own. A goodbye is a farewell error.
func (l *line) read(want frameKind, limit int) ([]byte, error) {
	for {
		var head [5]byte
		if _, err := io.ReadFull(l.in, head[:]); err != nil {
			return nil, lost(err)
		}
		size, kind := binary.BigEndian.Uint32(head[:]), frameKind(head[4])
		if kind != want && kind != frameHeartbeat && kind != frameGoodbye {
			return nil, fmt.Errorf("protocol error: a frame of kind %d came where kind %d belongs", kind, want)
		}
		if int64(size) > int64(limit) {
			return nil, fmt.Errorf("protocol error: a frame of %d bytes is over the limit of %d", size, limit)
		}
		payload := make([]byte, size)
		if _, err := io.ReadFull(l.in, payload); err != nil {
			return nil, lost(err)
		}
		switch kind {
		case want:
			return payload, nil
		case frameGoodbye:
			l.finished = true
			var last farewell
			if err := json.Unmarshal(payload, &last.goodbye); err != nil {
				return nil, fmt.Errorf("protocol error: %w", err)
			}
			return nil, last
		}
	}
}

func lost(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errHungUp
	}
	return networkError{err}
}

func readJSON[T hello | welcome | numbering](l *line, kind frameKind) (value T, err error) {
	payload, err := l.read(kind, maxControlFrame)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(payload, &value); err != nil {
		return value, fmt.Errorf("protocol error: %w", err)
	}
	return value, nil
}

// write buffers a frame. A failure shows at the next flush.
func (l *line) write(kind frameKind, pieces ...[]byte) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.saidGoodbye = l.saidGoodbye || kind == frameGoodbye
	l.buffer(kind, pieces...)
}

func (l *line) buffer(kind frameKind, pieces ...[]byte) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	_, _ = l.out.Write(append(binary.BigEndian.AppendUint32(l.out.AvailableBuffer(), uint32(size)), byte(kind)))
	for _, piece := range pieces {
		_, _ = l.out.Write(piece)
	}
}

func (l *line) flush() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.out.Flush(); err != nil {
		return networkError{err}
	}
	l.flushed = time.Now()
	return nil
}

func sendJSON[T hello | welcome | numbering | goodbye](l *line, kind frameKind, value T) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	l.write(kind, payload)
	return l.flush()
}

// part says goodbye, and reads on until the partner hangs up: closing with unread input would reset the
// connection, and could destroy the goodbye.
func (l *line) part(last goodbye) {
	_ = l.conn.SetDeadline(time.Now().Add(parting))
	if sendJSON(l, frameGoodbye, last) == nil && !l.finished {
		_, _ = io.Copy(io.Discard, l.conn)
	}
}
