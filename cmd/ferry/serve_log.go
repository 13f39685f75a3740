package main

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// logWriteTimeout is how long a line may block its writer.
	logWriteTimeout = 250 * time.Millisecond
	// maxLogBacklog bounds the bytes that wait for a log that is blocked.
	maxLogBacklog = 1 << 20
)

// logWriter keeps a blocked log, on a hung disk or in a pipe that nobody reads, from stopping the queue manager.
// Normally a line has been written when Write returns. Once a write takes too long, later lines wait in memory, and are
// dropped if too many wait.
type logWriter struct {
	out io.Writer

	mu      sync.Mutex
	backlog []byte
	dropped int
	drained chan struct{} // Nil unless a write is under way.
}

func (w *logWriter) Write(line []byte) (int, error) {
	if w.add(line) {
		go w.drain()
		w.flush(logWriteTimeout)
	}
	return len(line), nil
}

// add reports whether the caller must start drain.
func (w *logWriter) add(line []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.backlog) < maxLogBacklog {
		w.backlog = append(w.backlog, line...)
	} else {
		w.dropped++
	}
	if w.drained != nil {
		return false
	}
	w.drained = make(chan struct{})
	return true
}

func (w *logWriter) drain() {
	for lines := w.take(); len(lines) > 0; lines = w.take() {
		_, _ = w.out.Write(lines) // There is nowhere to report it.
	}
}

// take returns and empties the backlog. If that is empty, it records that drain has ended.
func (w *logWriter) take() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	lines := w.backlog
	if w.dropped > 0 {
		lines = fmt.Appendf(lines, "[WARN]  %d lines were dropped here, since the log could not be written\n", w.dropped)
	}
	w.backlog, w.dropped = nil, 0
	if len(lines) == 0 {
		close(w.drained)
		w.drained = nil
	}
	return lines
}

// flush waits until everything is written, or until the timeout.
func (w *logWriter) flush(timeout time.Duration) {
	w.mu.Lock()
	drained := w.drained
	w.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(timeout):
	}
}
