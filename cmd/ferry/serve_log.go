package main

import (
	"fmt"
	"io"
	"strings"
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

// Write takes one entry of the log.
func (w *logWriter) Write(entry []byte) (int, error) {
	if w.add(escapeEntry(string(entry))) {
		go w.drain()
		w.flush(logWriteTimeout)
	}
	return len(entry), nil
}

// escapeEntry keeps another machine's text from passing for an entry of its own. hclog escapes the values, and indents
// their further lines, but writes the message as it is.
func escapeEntry(entry string) string {
	lines := strings.Split(printableLines(strings.TrimSuffix(entry, "\n")), "\n")
	for i, line := range lines {
		if i > 0 && !strings.HasPrefix(line, "  ") {
			lines[i] = "  | " + line
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// add reports whether the caller must start drain.
func (w *logWriter) add(line string) bool {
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
