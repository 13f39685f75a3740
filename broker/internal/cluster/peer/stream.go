package peer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	heartbeatInterval = 2 * time.Second
	// silenceLimit lets several heartbeats be late.
	silenceLimit = 8 * time.Second
	// idleLimit is how long the caller keeps a stream that has no call.
	idleLimit = 30 * time.Second
	maxCalls  = 100_000
	// maxBuffered bounds the bytes that wait to be written, and those that wait to be received. More end the stream.
	maxBuffered = 2 * maxReply
	// writeChunk is how much must be written within silenceLimit.
	writeChunk = 256 << 10
)

var (
	errIdle    = errors.New("the stream was idle")
	errOverrun = errors.New("too much waits on the stream between the members")
)

// stream is either end of a connection. One goroutine reads it, and one writes.
type stream struct {
	conn                 net.Conn
	sendLimit, readLimit int
	serve                func(call *Call, kind string) // It is nil at the caller's end.
	review               func()                        // So is this, which ends the stream unless it would be admitted now.
	ctx                  context.Context               // Its cause says why the stream has ended.
	end                  context.CancelCauseFunc
	queued               wake.Signal

	mu        sync.Mutex
	calls     map[uint32]*Call
	lastCall  uint32
	idleSince time.Time
	outgoing  []byte
	unread    int // The bytes in the calls' unread values.
}

func newStream(ctx context.Context, conn net.Conn, sendLimit, readLimit int) *stream {
	s := &stream{conn: conn, sendLimit: sendLimit, readLimit: readLimit, queued: wake.NewSignal(), calls: make(map[uint32]*Call), idleSince: time.Now()}
	s.ctx, s.end = context.WithCancelCause(ctx)
	return s
}

// run returns when the stream has ended, with all its calls.
func (s *stream) run() {
	var writing sync.WaitGroup
	writing.Go(func() {
		s.end(lost(s.writeFrames()))
		_ = s.conn.Close()
	})
	s.end(lost(s.readFrames()))
	_ = s.conn.Close()
	writing.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range s.calls {
		call.end(context.Cause(s.ctx))
	}
}

// lost words the end of a stream so that nobody takes it for the clean end of a call.
func lost(err error) error {
	if Refused(err) {
		return err
	}
	return errors.New("the stream between the members has ended: " + err.Error())
}

// Read fails once the other end has been silent for too long.
func (s *stream) Read(p []byte) (int, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(silenceLimit)) // If it fails, so does the read.
	return s.conn.Read(p)
}

func (s *stream) readFrames() error {
	reader := bufio.NewReader(s)
	for {
		f, err := readFrame(reader, s.readLimit)
		if err == nil {
			err = s.dispatch(f)
		}
		if err != nil {
			return err
		}
	}
}

func (s *stream) dispatch(f frame) error {
	switch {
	case f.kind == frameHeartbeat:
	case f.kind == frameValue:
		return s.addValue(f)
	case f.kind == frameEnd && f.call == 0:
		return decodeRefusal(f.payload)
	case f.kind == frameEnd:
		s.mu.Lock()
		defer s.mu.Unlock()
		if call := s.calls[f.call]; call != nil {
			s.remove(call)
			call.end(decodeRefusal(f.payload))
		}
	case f.kind == frameOpen && s.serve != nil:
		call, err := s.newCall(f.call)
		if err == nil {
			s.serve(call, string(f.payload))
		}
		return err
	default:
		return fmt.Errorf("protocol error: a frame of type %q", f.kind)
	}
	return nil
}

func (s *stream) writeFrames() error {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	var batch []byte
	for {
		select {
		case <-s.queued:
		case <-ticker.C:
			s.endIfIdle()
			s.send(frame{kind: frameHeartbeat})
		case <-s.ctx.Done():
		}
		ended := context.Cause(s.ctx) // What was queued before the end, such as a refusal, is still written.
		if cap(batch) > writeChunk {
			batch = nil
		}
		s.mu.Lock()
		batch, s.outgoing = s.outgoing, batch[:0]
		s.mu.Unlock()
		for chunk := range slices.Chunk(batch, writeChunk) {
			_ = s.conn.SetWriteDeadline(time.Now().Add(silenceLimit)) // If it fails, so does the write.
			if _, err := s.conn.Write(chunk); err != nil {
				return err
			}
		}
		if ended != nil {
			return ended
		}
	}
}

func (s *stream) endIfIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serve == nil && len(s.calls) == 0 && time.Since(s.idleSince) > idleLimit {
		s.end(errIdle)
	}
}

func (s *stream) send(f frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.outgoing)+len(f.payload) > maxBuffered {
		s.end(errOverrun)
		return
	}
	s.outgoing = f.appendTo(s.outgoing)
	s.queued.Notify()
}

// refuse ends the stream, and tells the caller why.
func (s *stream) refuse(cause error) {
	s.send(frame{kind: frameEnd, payload: encodeRefusal(cause)})
	s.end(cause)
}

// newCall lists a call. The caller's end gives no id, and the next free one is chosen.
func (s *stream) newCall(id uint32) (*Call, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.serve == nil && (id == 0 || s.calls[id] != nil) {
		s.lastCall++
		id = s.lastCall
	}
	switch {
	case s.ctx.Err() != nil:
		return nil, context.Cause(s.ctx)
	case id == 0 || s.calls[id] != nil:
		return nil, fmt.Errorf("protocol error: call %d is in use", id)
	case len(s.calls) >= maxCalls:
		return nil, reason.Errorf(reason.ResourceProblem, "%d requests to one member are open already: close some consumers", maxCalls)
	}
	call := &Call{stream: s, id: id, arrived: wake.NewSignal()}
	call.ctx, call.cancel = context.WithCancelCause(s.ctx)
	s.calls[id] = call
	return call, nil
}

// forget drops a call's unread values, and reports whether the call was still listed.
func (s *stream) forget(call *Call) (listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if listed = s.calls[call.id] == call; listed {
		s.remove(call)
	}
	call.unread = nil
	return listed
}

// remove takes a call off the list, after which its unread values do not count. The caller holds mu.
func (s *stream) remove(call *Call) {
	delete(s.calls, call.id)
	for _, value := range call.unread {
		s.unread -= len(value)
	}
	s.idleSince = time.Now()
}

func (s *stream) addValue(f frame) error {
	s.mu.Lock()
	call := s.calls[f.call]
	if call == nil { // It has just been closed here.
		s.mu.Unlock()
		return nil
	}
	call.unread, s.unread = append(call.unread, f.payload), s.unread+len(f.payload)
	callOverrun, streamOverrun := len(call.unread) > maxUnread, s.unread > maxBuffered
	s.mu.Unlock()
	call.notify()
	if streamOverrun {
		return errOverrun
	}
	if callOverrun {
		call.finish(errOverrun)
	}
	return nil
}

func (s *stream) nextValue(call *Call) (value []byte, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(call.unread) == 0 {
		return nil, false
	}
	value = call.unread[0]
	call.unread = slices.Delete(call.unread, 0, 1)
	if s.calls[call.id] == call {
		s.unread -= len(value)
	}
	return value, true
}
