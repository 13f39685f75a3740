package amqp

import (
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	// transferBacklog is how much may wait to be written before no more transfers are added.
	transferBacklog = 256 << 10
	// answerBacklog is how much may wait before the peer, which is not reading, is not read either.
	answerBacklog = 4 << 20
)

// performative is the body of a frame.
type performative interface{ Append(dst []byte) []byte }

// send queues a frame for the writer. The caller holds the lock.
func (c *connection) send(channel uint16, body performative) {
	start := len(c.out)
	out, frame := amqpcodec.BeginFrame(c.out, amqpcodec.FrameAMQP, channel)
	out = body.Append(out)
	if size := frame.Len(out); size > int(c.peerFrameSize) {
		c.out = out[:start]
		c.in.interrupt(errorf(amqpcodec.CondFrameSizeTooSmall, "an answer needs a frame of %d bytes: raise max-frame-size", size))
		return
	}
	c.out = frame.End(out)
	c.wakeWriter()
}

func (c *connection) wakeWriter() {
	if !c.writing {
		c.writing = true
		c.writable <- struct{}{}
	}
}

// buffers keeps idle connections from holding any.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// write runs until writable is closed. It sends an empty frame when the peer would otherwise hear nothing.
func (c *connection) write(keepAlive time.Duration) {
	var ticks <-chan time.Time
	if keepAlive > 0 {
		ticker := time.NewTicker(keepAlive)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for wrote := false; ; {
		select {
		case _, open := <-c.writable:
			if !open {
				return
			}
			c.drain()
			wrote = true
		case <-ticks:
			if !wrote {
				out, frame := amqpcodec.BeginFrame(nil, amqpcodec.FrameAMQP, 0)
				c.writeToSocket(frame.End(out))
			}
			wrote = false
		}
	}
}

// drain writes until nothing waits.
func (c *connection) drain() {
	spare := buffers.Get().(*[]byte)
	c.mu.Lock()
	for len(c.out) > 0 {
		*spare, c.out = c.out, (*spare)[:0]
		c.resumeTransfers()
		c.relieved.Broadcast()
		c.mu.Unlock()
		c.writeToSocket(*spare)
		c.mu.Lock()
	}
	// A small buffer stays for the next frames; a large one goes to whoever is busy.
	if cap(c.out) > busyBuffer {
		large := c.out
		c.out = nil
		buffers.Put(&large)
	}
	c.writing = false
	c.mu.Unlock()
	buffers.Put(spare)
}

func (c *connection) writeToSocket(frames []byte) {
	if _, err := c.socket.Write(frames); err != nil {
		c.in.interrupt(err)
	}
}
